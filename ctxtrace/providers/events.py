"""Cuts a reply's bytes into events: server-sent events, AWS's binary stream, or JSON chunks."""

import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from ctxtrace.model import Json
from ctxtrace.providers.formats import bedrock
from ctxtrace.values.encode import decode

DONE = object()
"""The `[DONE]` that ends a stream of Chat chunks."""


class Framing(Protocol):
    """One way of laying events out in bytes."""

    def feed(self, data: bytes) -> list[Json]:
        """The events that these bytes complete."""

    def finish(self) -> tuple[list[Json], Json]:
        """The events still held, and the whole body if it is JSON."""


def framing_of(start: bytes) -> Framing:
    """The framing of a reply that starts so. Proxies get the content type wrong, and logs leave it out."""
    if start[0] <= 1:  # the high byte of a message's length
        return _AwsEvents()
    return _Document() if start[0] in b"{[" else _ServerSentEvents()


def _parsed(data: bytes) -> Json:
    try:
        return decode(data)
    except (ValueError, RecursionError):
        return None


def _event(name: str, data: bytes) -> Json:
    """One event as the SDKs give it: its parsed data, under its name if the data does not carry that."""
    value = _parsed(data)
    if name in bedrock.EVENTS or name == "chunk":
        return {name: value}
    if name.endswith("Exception") or name == "error":
        if isinstance(value, dict):
            return value if "error" in value else {"error": {"type": name, **value}}
        return {"error": {"type": name, "message": data.decode(errors="replace")}}
    return value


class _ServerSentEvents:
    """Lines of `event:` and `data:`, with a blank line after each event."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, data: bytes) -> list[Json]:
        lines = (data.removeprefix(b"\n") if self._after_cr else data).splitlines(keepends=True)
        if data:
            self._after_cr = data.endswith(b"\r")
        events = []
        for line in lines:
            if line[-1] not in b"\r\n":
                self._unfinished.append(line)
                break
            if self._unfinished:
                line = b"".join((*self._unfinished, line))
                self._unfinished.clear()
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
            elif line.isspace():
                if payload := b"".join(self._data).strip():
                    name = self._name.decode("latin-1")
                    events.append(DONE if payload == b"[DONE]" else _event(name, payload))
                self._name, self._data = b"", []
        return events

    def finish(self) -> tuple[list[Json], Json]:
        return self.feed(b"\n\n\n"), None


class _AwsEvents:
    """AWS's binary messages: total length, headers' length, checksum, headers, payload and checksum."""

    _LENGTHS = struct.Struct(">II")
    _FIXED_SIZES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)  # of a header's value, by its type

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Json]:
        self._buffer += data
        events = []
        while len(self._buffer) >= 16:
            total, headers = self._LENGTHS.unpack_from(self._buffer)
            if not 16 + headers <= total <= len(self._buffer):
                break
            message = bytes(self._buffer[:total])
            del self._buffer[:total]
            with suppress(IndexError):
                events.append(self._read(message[12 : 12 + headers], message[12 + headers : -4]))
        return events

    def finish(self) -> tuple[list[Json], Json]:
        return [], None

    def _read(self, block: bytes, payload: bytes) -> Json:
        """The event of one message. A header is its name's length, its name, its type and its value."""
        headers, at = {}, 0
        while at < len(block):
            kind_at = at + 1 + block[at]
            name, start, size = block[at + 1 : kind_at], kind_at + 1, self._FIXED_SIZES[block[kind_at]]
            if size is None:
                start, size = start + 2, int.from_bytes(block[start : start + 2])
            at = start + size
            headers[name] = block[start:at].decode(errors="replace")
        if b":error-code" in headers:
            return {"error": {"type": headers[b":error-code"], "message": headers.get(b":error-message")}}
        return _event(headers.get(b":event-type") or headers.get(b":exception-type", ""), payload)


class _Document:
    """A plain JSON body, Gemini's array of chunks, or a chunk on each line as Ollama and Cohere send them."""

    _BETWEEN_ITEMS = re.compile(r"\s*,?\s*")

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def feed(self, data: bytes) -> list[Json]:
        self._chunks.append(data)
        return []

    def finish(self) -> tuple[list[Json], Json]:
        data = b"".join(self._chunks)
        body = _parsed(data)
        match body:
            case None:
                return list(self._whole_items(data.decode(errors="replace"))), None
            case {"done": False} | {"event_type": _}:  # lines that broke off after the first
                return [body], body
        return body if isinstance(body, list) else [], body

    def _whole_items(self, text: str) -> Iterator[Json]:
        """The complete lines, or the complete items of an array that was cut short."""
        decoder, at = json.JSONDecoder(), 1 if text.startswith("[") else 0
        with suppress(ValueError, RecursionError):
            while gap := self._BETWEEN_ITEMS.match(text, at):
                item, at = decoder.raw_decode(text, gap.end())
                yield item

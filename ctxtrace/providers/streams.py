"""Folds a streamed reply: turns it into the body that a call without streaming would have returned."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ctxtrace.model import Call, Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers import PROVIDERS
from ctxtrace.providers.deltas import MALFORMED, StreamReader, joined_up
from ctxtrace.providers.events import DONE, Framing, framing_of
from ctxtrace.providers.formats import bedrock_invoke
from ctxtrace.providers.formats.gemini import code_assist

_READERS = [reader for provider in PROVIDERS for reader in provider.streams]
_BOM = b"\xef\xbb\xbf"
_STREAM_TEXT = lazy_pattern(r"""(?:id:.*\s+)?(?:data|event):|\{.*"(?:done|event_type)":.*\}\s*\n\{""")
"""The start of server-sent events, or of Ollama's or Cohere's lines."""


class Folded(NamedTuple):
    """The body that a stream amounts to."""

    body: Json
    partial: bool = False
    """The stream broke off before the model had finished."""


class Folder:
    """Folds one reply, from its bytes as they arrive or from its events. It tells the format by its shape."""

    def __init__(self) -> None:
        self.over = False
        """The last event has come."""
        self._head = b""
        self._framing: Framing | None = None
        self._reader: StreamReader | None = None
        self._error: Json = None

    def feed(self, data: bytes) -> None:
        """Takes the next bytes, which may end anywhere."""
        if self._framing is None:
            data = (self._head + data).removeprefix(_BOM).lstrip()
            if _BOM.startswith(data):
                self._head = data
                return
            self._framing = framing_of(data)
        for event in self._framing.feed(data):
            self.add(event)

    def add(self, event: Json) -> None:
        """Takes the next event."""
        if event is DONE:
            self.over = True
        elif isinstance(event, dict):
            with suppress(*MALFORMED):
                self._add(_unwrapped(event))

    def _add(self, event: dict[str, Json]) -> None:
        if str(event.get("type")).endswith("error"):
            self._error, self.over = event.get("error") or event, True
        elif event.get("error") and not ("type" in event or "role" in event):  # not a tool's error
            self._error, self.over = event["error"], True
        if self._reader is None:
            self._reader = next((reader() for reader in _READERS if reader.claims(event)), None)
        if self._reader:
            self._reader.add(event)
            self.over |= self._reader.over

    def result(self) -> Folded | None:
        """The body, or None if nothing could be read. Call it once, when no more will come."""
        if self._framing:
            events, plain = self._framing.finish()
            for event in events:
                self.add(event)
            if plain is not None and not (self._reader or self._error):
                return Folded(code_assist.opened_reply(plain))
        failure = {"error": self._error} if self._error else {}
        if self._reader is None:
            return Folded(failure) if failure else None
        whole = self._reader.stopped or (self.over and not failure)
        return Folded(joined_up(self._reader.body()) | failure, not whole)


def _unwrapped(event: dict[str, Json]) -> Json:
    """An event without the envelope that Bedrock, Mistral's SDK or Code Assist puts around it."""
    if "chunk" in event:
        return bedrock_invoke.unwrapped(event)
    if isinstance(event.get("data"), dict) and event.keys() <= {"event", "data"}:
        return event["data"]
    return code_assist.opened_reply(event)


def fold_events(events: Iterable[Json]) -> Folded | None:
    """Folds a list of chunks or events. None if they are not from a stream."""
    folder = Folder()
    for event in events:
        folder.add(event)
    return folder.result()


def fold_bytes(data: bytes) -> Folded | None:
    """Folds server-sent events, an AWS event stream, or JSON chunks. A plain body is kept."""
    folder = Folder()
    folder.feed(data)
    return folder.result()


def folded_stream(response: Json) -> Folded | None:
    """Folds the response given to a dump, if that is a stream's chunks or its text. None if it is not."""
    if isinstance(response, str) and _STREAM_TEXT.match(response):
        return fold_bytes(response.encode("utf-8", "backslashreplace"))
    return fold_events(response) if isinstance(response, list) else None


def reply_body(call: Call) -> Json:
    """The body of a call's reply, folded if it was stored as a stream. None if there is no reply."""
    response = call.outcome.response if call.outcome else None
    folded = folded_stream(response)
    return folded.body if folded else response

"""Reads the bodies of requests and replies for the two libraries that send through urllib3."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from ctxtrace.record.exchange import Exchange, unzipper
from ctxtrace.record.guard import harmless


def body_bytes(body: Any) -> bytes:
    """The bytes that a request will send. Empty if reading its body would use it up."""
    if hasattr(body, "seekable") and body.seekable():
        file, position = body, body.tell()
        body = file.read()
        file.seek(position)
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else b""


def follow_stream(raw: Any, status: int, exchange: Exchange) -> None:
    """Record a urllib3 response, `raw`, as the application reads it.

    The application can get hold of the response, so it is not replaced: its class is, by a subclass.
    Wrapping its methods would make a reference cycle, which keeps a dropped stream's connection open.
    """
    exchange.streaming(status, raw)
    raw._ctxtrace_tap = _Tap(exchange, getattr(raw, "headers", {}).get("content-encoding", ""))
    raw.__class__ = _tapped_class(raw.__class__)


@cache
def _tapped_class(base: Any) -> type:
    """A subclass of a response's class whose reads and `close` also go to the response's `_Tap`."""

    class Tapped(base):  # type: ignore[misc]
        def read(self, *args: Any, **kwargs: Any) -> Any:
            return self._ctxtrace_tap.read(self, super().read, *args, **kwargs)

        def read1(self, *args: Any, **kwargs: Any) -> Any:
            return self._ctxtrace_tap.read(self, super().read1, *args, **kwargs)

        def read_chunked(self, amt: int | None = None, decode_content: bool | None = None) -> Iterator[bytes]:
            tap, chunks = self._ctxtrace_tap, super().read_chunked(amt, decode_content)
            with tap.exchange:  # which ends it if the application leaves its loop
                while chunk := tap.read(self, lambda *_: next(chunks, b""), amt, bool(decode_content)):
                    yield chunk

        def close(self) -> None:
            if not self._ctxtrace_tap.is_reading:  # a read that fails closes first, with its error to come
                self._ctxtrace_tap.exchange.end()
            super().close()

    return Tapped


class _Tap:
    """Feeds an exchange what is read from one response."""

    def __init__(self, exchange: Exchange, encoding: str) -> None:
        self.exchange, self.is_reading, self._unzip = exchange, False, unzipper(encoding)

    def read(self, raw: Any, read: Callable[..., bytes], /, *args: Any, **kwargs: Any) -> bytes:
        """Call `read(amt, decode_content)` and record its bytes. An error or the last byte ends the reply."""
        was_reading, self.is_reading = self.is_reading, True
        try:
            with self.exchange:
                data = read(*args, **kwargs)
        finally:
            self.is_reading = was_reading
        if not was_reading:  # one way to read may be built on another
            self._record(raw, data or b"", args[1] if len(args) > 1 else kwargs.get("decode_content"))
        return data

    @harmless
    def _record(self, raw: Any, data: bytes, is_decoded: bool | None) -> None:
        if is_decoded is None:
            is_decoded = getattr(raw, "decode_content", False)
        self.exchange.feed(data, None if is_decoded else self._unzip)
        # The connection closes when the last compressed byte has come, which may be many reads from the end.
        has_tail = getattr(getattr(raw, "_decoder", None), "has_unconsumed_tail", False)
        if raw.closed and not (has_tail or len(getattr(raw, "_decoded_buffer", ""))):
            self.exchange.end(exhausted=True)

"""The hook on botocore, which sends every attempt through its urllib3 session."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any
from urllib.parse import urlsplit

from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.record.exchange import Exchange
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import Within, begin_attempt, sending


def patch(httpsession: Any) -> None:
    """Wrap `URLLib3Session.send` in the module `botocore.httpsession`."""
    send = httpsession.URLLib3Session.send

    @wraps(send)
    def watched(self: Any, request: Any) -> Any:
        if not (exchange := _begin(request)):
            return send(self, request)
        with exchange, Within(sending):
            response = send(self, request)
        _follow(response, exchange, request.stream_output)
        return response

    httpsession.URLLib3Session.send = watched


@harmless
def _begin(request: Any) -> Exchange | None:
    """Record a request if it is a model call. None for any other."""
    if request.method != "POST" or not (endpoint := endpoint_at(urlsplit(request.url).path)):
        return None
    body = request.body
    if hasattr(body, "seek"):  # InvokeModel takes a file, which botocore too reads and rewinds to sign
        position, body = body.tell(), body.read()
        request.body.seek(position)
    body = body.encode() if isinstance(body, str) else bytes(body or b"")
    return begin_attempt(endpoint, body, request.headers)


@harmless
def _follow(response: Any, exchange: Exchange, is_streamed: bool) -> None:
    """Record a reply: a streamed one as the application reads it, and any other at once."""
    if is_streamed:
        exchange.streaming(response.status_code, response.raw)
        _Tap(response.raw, exchange)
    else:
        exchange.answered(response.status_code, response.content)


class _Tap:
    """Wraps the `read` and `close` methods of one urllib3 response, so that they feed and end an exchange.

    The response itself is not replaced, because the application can get hold of it.
    """

    def __init__(self, raw: Any, exchange: Exchange) -> None:
        self._raw, self._exchange, self._is_reading = raw, exchange, False
        for name in ("read", "read1"):
            if hasattr(raw, name):
                setattr(raw, name, partial(self._read, getattr(raw, name)))
        raw.read_chunked = partial(self._read_chunked, raw.read_chunked)
        raw.close = partial(self._close, raw.close)

    def _read(self, read: Callable[..., bytes], *args: Any, **kwargs: Any) -> bytes:
        """Call `read`, and feed the exchange what it returns. An error or the last byte ends the exchange."""
        self._is_reading = True
        try:
            with self._exchange:
                data = read(*args, **kwargs)
        finally:
            self._is_reading = False
        self._exchange.feed(data or b"")
        if self._raw.closed:
            self._exchange.end(exhausted=True)
        return data

    def _read_chunked(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks = read(*args, **kwargs)
        while chunk := self._read(next, chunks, b""):
            yield chunk

    def _close(self, close: Callable[[], None]) -> None:
        if not self._is_reading:  # a read that fails closes first, and its error is still to come
            self._exchange.end()
        close()

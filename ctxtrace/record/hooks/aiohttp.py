"""The hook on aiohttp. Every request goes through `_request`, and every reply through a reader's buffer."""

from collections import deque
from functools import partial, wraps
from typing import Any

from ctxtrace.record.exchange import Exchange, unzipper
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import Within, begin_request, sending


class _Buffer(deque[bytes]):
    """A reader's buffer that also feeds each chunk to an exchange. The reader's slots rule out a patch."""

    exchange: Exchange

    def append(self, chunk: bytes) -> None:
        super().append(chunk)
        self.exchange.feed(chunk)


def patch(aiohttp: Any) -> None:
    """Wrap a session's `_request`, and a reader's `set_exception`, by which a reply breaks off."""
    request, set_exception = aiohttp.ClientSession._request, aiohttp.StreamReader.set_exception

    @wraps(request)
    async def watched(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        if not (exchange := _begin(self, method, str_or_url, options)):
            return await request(self, method, str_or_url, **options)
        with exchange, Within(sending):
            response = await request(self, method, str_or_url, **options)
        _follow(self, options, response, exchange)
        return response

    @wraps(set_exception)
    def interrupted(self: Any, exc: BaseException, *args: Any, **kwargs: Any) -> Any:
        if type(buffer := getattr(self, "_buffer", None)) is _Buffer:
            # Closing or releasing a response comes this way too, as the base class itself.
            buffer.exchange.end(None if type(exc) is aiohttp.ClientConnectionError else exc)
        return set_exception(self, exc, *args, **kwargs)

    aiohttp.ClientSession._request, aiohttp.StreamReader.set_exception = watched, interrupted


@harmless
def _begin(session: Any, method: str, url: Any, options: dict[str, Any]) -> Exchange | None:
    """Record a request if it is a model call. None for any other."""
    headers: Any = options.get("headers")
    if not hasattr(headers, "items"):
        headers = {}
    body = options.get("json") or getattr(options.get("data"), "_value", options.get("data"))
    try:
        path = session._build_url(url).raw_path
        return begin_request(method.upper(), path, headers, body, partial(_body, session, options))
    except (TypeError, ValueError):  # a bad URL or body, which aiohttp will refuse with its own error
        return None


def _body(session: Any, options: dict[str, Any]) -> bytes:
    """The bytes that a request will send. Empty if it has no body, or one such as a form or a stream."""
    if (value := options.get("json")) is not None:
        body = (getattr(session, "_json_serialize_bytes", None) or session.json_serialize)(value)
    else:
        body = getattr(options.get("data"), "_value", options.get("data"))  # a Payload, or what it would hold
    if isinstance(body, str):
        return body.encode()
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else b""


@harmless
def _follow(session: Any, options: dict[str, Any], response: Any, exchange: Exchange) -> None:
    """Record what has arrived of a reply, and swap its reader's buffer for one that records the rest."""
    if response._body is not None:  # a middleware has read it
        exchange.answered(response.status, response._body)
        return
    is_decoded = options.get("auto_decompress")
    if is_decoded is None:
        is_decoded = session.auto_decompress
    unzip = None if is_decoded else unzipper(response.headers.get("content-encoding", ""))
    exchange.streaming(response.status, response, unzip)
    reader = response.content
    arrived = getattr(reader, "_buffer", ())  # an empty body's reader has none
    for chunk in arrived:
        exchange.feed(chunk)
    if reader.is_eof() or reader.exception():
        exchange.end(reader.exception(), exhausted=reader.is_eof())
    else:
        buffer = _Buffer(arrived)
        buffer.exchange, reader._buffer = exchange, buffer
        reader.on_eof(partial(exchange.end, exhausted=True))

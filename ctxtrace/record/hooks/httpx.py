"""The hook on httpx and httpx2. A client's `send` sees the body as it goes out, under any transport."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any

from ctxtrace.record.exchange import Decompress, Exchange
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import Within, begin_request, sending


def patch(httpx: Any) -> None:
    """Wrap `send` of the sync and the async client in the given module, httpx or httpx2."""
    send, send_async = httpx.Client.send, httpx.AsyncClient.send
    # A response tells a sync stream from an async one by its class.
    tap = type("Tap", (_SyncTap, httpx.SyncByteStream), {})
    async_tap = type("AsyncTap", (_AsyncTap, httpx.AsyncByteStream), {})

    @wraps(send)
    def watched(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _begin(self, request)):
            return send(self, request, *args, **kwargs)
        with exchange, Within(sending):
            response = send(self, request, *args, **kwargs)
        _follow(httpx, response, exchange, tap)
        return response

    @wraps(send_async)
    async def watched_async(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _begin(self, request)):
            return await send_async(self, request, *args, **kwargs)
        with exchange, Within(sending):
            response = await send_async(self, request, *args, **kwargs)
        _follow(httpx, response, exchange, async_tap)
        return response

    httpx.Client.send, httpx.AsyncClient.send = watched, watched_async


@harmless
def _begin(client: Any, request: Any) -> Exchange | None:
    """Record a request if it is a model call. None for any other, and for one whose body is a stream."""
    body = getattr(request, "_content", b"")
    # A transport with an `app` (ASGI, WSGI, Starlette's test client) calls the application, not a model.
    if body and hasattr(client._transport_for_url(request.url), "app"):
        return None
    return begin_request(request.method, request.url.path, request.headers, body, lambda: body)


@harmless
def _follow(httpx: Any, response: Any, exchange: Exchange, tap: type) -> None:
    """Record a reply that has been read, or else put a `tap` on its stream to record it as it is read."""
    if hasattr(response, "_content"):
        exchange.answered(response.status_code, response.content)
    else:
        response.stream = tap(response.stream, exchange)
        encoding = response.headers.get("content-encoding")
        decompress = _decompressor(httpx, encoding) if encoding else None
        exchange.streaming(response.status_code, response.stream, decompress)


def _decompressor(httpx: Any, encoding: str) -> Decompress:
    """Decompresses a reply with a separate decoder from httpx, since the application may read raw bytes."""
    spare = httpx.Response(200, headers={"content-encoding": encoding}, stream=httpx.ByteStream(b""))
    decoder = spare._get_content_decoder()

    def decompress(chunk: bytes) -> Iterable[bytes]:
        with suppress(httpx.DecodingError):  # the application gets this from its own decoder
            decoded = decoder.decode(chunk)
            yield from (decoded,) if isinstance(decoded, bytes) else decoded

    return decompress


class _Tap:
    """Stands in for a response's raw stream, which every read goes through, and feeds the exchange too."""

    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._tapped, self._exchange = stream, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_tapped"), name)


class _SyncTap(_Tap):
    """The tap for a `Client`."""

    def __iter__(self) -> Iterator[bytes]:
        with self._exchange:
            for chunk in self._tapped:
                self._exchange.feed(chunk)
                yield chunk
        self._exchange.end(exhausted=True)

    def close(self) -> None:
        self._exchange.end()
        self._tapped.close()


class _AsyncTap(_Tap):
    """The tap for an `AsyncClient`."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._tapped)
        try:
            async for chunk in chunks:
                self._exchange.feed(chunk)
                yield chunk
        except BaseException as error:
            self._exchange.end(error)
            # At shutdown the event loop may be closing it already.
            if isinstance(chunks, AsyncGenerator) and not getattr(chunks, "ag_running", False):
                await chunks.aclose()
            raise
        self._exchange.end(exhausted=True)

    async def aclose(self) -> None:
        self._exchange.end()
        await self._tapped.aclose()

"""Passes one HTTP request to the upstream, and its reply back, with the bytes of both unchanged."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.record.hooks.attempts import Within, sending
from ctxtrace.record.proxy import headers, websocket
from ctxtrace.record.proxy.codings import MAX_REQUEST_BYTES
from ctxtrace.record.proxy.misdirected import CallChecker
from ctxtrace.record.proxy.recording import Recorder, Request, Watch
from ctxtrace.record.proxy.upstream import Upstream
from ctxtrace.warn import warn_once

_NETWORK_ERRORS = (aiohttp.ClientError, OSError)


@dataclass
class Relay:
    """Answers the requests that come to one port, by asking one upstream."""

    upstream: Upstream
    port: int
    session: aiohttp.ClientSession
    recorder: Recorder

    def __post_init__(self) -> None:
        self._checker = CallChecker(self.upstream.host)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        """The server's handler. Gives 403 for a request that is refused, and 502 if the upstream fails."""
        if reason := headers.refusal(request, self.port):
            return _failure(403, f"ctxtrace's proxy refused this request: {reason}.")
        url = URL(self.upstream.origin + self.upstream.target(request.raw_path), encoded=True)
        try:
            with Within(sending):  # or the hook on aiohttp would record the call again
                if request.headers.get("upgrade", "").lower() == "websocket":
                    proxy = self.upstream.network_proxy
                    return await websocket.relay(request, self.session, url, proxy, self.recorder)
                return await self._relay(request, url)
        except _NETWORK_ERRORS as error:
            message = f"could not reach {self.upstream.origin}: {_cause(error)}."
            warn_once(self.upstream.origin, f"the proxy {message}")
            return _failure(502, f"ctxtrace's proxy {message}")

    async def _relay(self, request: web.BaseRequest, url: URL) -> web.StreamResponse:
        """Send the request and pass the reply back. Raises if the upstream fails before its reply begins."""
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        may_be_call = endpoint_at(url.raw_path) or request.content_type == "application/json"
        head = await _read_to_limit(request.content) if may_be_call else b""
        if self._checker.is_misdirected(request.headers, head):
            message = (
                f"did not send a call to {self.upstream.origin}: it has another provider's key or model. "
                "Give that provider's address in OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or as --upstream."
            )
            warn_once("misdirected", f"the proxy {message}")
            return _failure(421, f"ctxtrace's proxy {message}")
        body = (head or None) if request.content.at_eof() else _rest_after(head, request.content)
        watch = self.recorder.watch(Request(request.method, url.raw_path, request.headers, head))
        try:
            reply = await self.session.request(
                request.method,
                url,
                headers=headers.for_upstream(request.headers),
                data=body,
                allow_redirects=False,
                proxy=self.upstream.network_proxy,
            )
        except BaseException as error:
            watch.end(error)
            raise
        _explain_signature(request, reply.status)
        async with reply:
            return await _pass_back(reply, request, watch)


async def _pass_back(
    reply: aiohttp.ClientResponse, request: web.BaseRequest, watch: Watch
) -> web.StreamResponse:
    """Send each chunk of a reply to the client as it comes. If either side breaks off, so does the other."""
    answer = web.StreamResponse(
        status=reply.status, reason=reply.reason, headers=headers.end_to_end(reply.headers)
    )
    watch.reply_begins(reply.status, reply.headers.get("content-encoding", ""))
    try:
        await answer.prepare(request)
        async for chunk in reply.content.iter_any():
            watch.feed(chunk)
            await answer.write(chunk)
    except Exception as error:
        client = request.transport
        if client and not client.is_closing():
            watch.end(error)
            client.close()  # with no last chunk, so that the client does not take the reply for whole
        else:
            watch.end(GeneratorExit())  # the client stopped reading, which is no fault of the call
    except BaseException as cancelled:
        watch.end(cancelled)
        raise
    else:
        watch.end()
    return answer


async def _read_to_limit(content: aiohttp.StreamReader) -> bytes:
    """A request's body, or only its start if it is too long to record."""
    chunks, size = [], 0
    while size <= MAX_REQUEST_BYTES and (chunk := await content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


async def _rest_after(head: bytes, content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """A body as it arrives, so that an upload of any size takes little memory."""
    if head:
        yield head
    async for chunk in content.iter_any():
        yield chunk


def _explain_signature(request: web.BaseRequest, status: int) -> None:
    """Warn if AWS has refused a signature, which covers the host that the client believed it was calling."""
    is_signed = request.headers.get("authorization", "").startswith("AWS4")
    if is_signed and status == web.HTTPForbidden.status_code:
        warn_once(
            "SigV4",
            "AWS refused a request that was signed for the proxy's address. The proxy holds no key, so it "
            "cannot sign again. Use a Bedrock API key (AWS_BEARER_TOKEN_BEDROCK).",
        )


def _cause(error: BaseException) -> str:
    """What went wrong, without the URL that some of aiohttp's errors quote."""
    if isinstance(error, aiohttp.ClientConnectorError):
        return str(error.os_error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the network's proxy answered {error.status}"
    return type(error).__name__


def _failure(status: int, message: str) -> web.Response:
    """An answer of the proxy's own, in the shape that providers' SDKs show as an error's message."""
    return web.json_response({"error": {"type": "proxy_error", "message": message}}, status=status)

"""Relays a WebSocket, and records the calls that the Responses API takes over one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp
import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from yarl import URL

from ctxtrace.record.guard import harmless
from ctxtrace.record.proxy import headers
from ctxtrace.record.proxy.recording import Recorder, Request, Watch

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")
_NO_LIMIT = 0


async def relay(
    request: web.BaseRequest, session: aiohttp.ClientSession, url: URL, proxy: str | None, recorder: Recorder
) -> web.StreamResponse:
    """Open the same WebSocket to the upstream, and pass messages both ways until either side closes it."""
    is_responses = url.raw_path.endswith("/responses")
    if is_responses and "originator" in request.headers:
        # This is Codex. Over a WebSocket it sends only what is new, and on a 426 whole contexts by HTTP.
        return web.Response(status=web.HTTPUpgradeRequired.status_code)
    passed = headers.for_upstream(request.headers)
    offered = [name.strip() for name in passed.get("sec-websocket-protocol", "").split(",") if name.strip()]
    for name in [name for name in passed if name.lower().startswith("sec-websocket-")]:
        passed.popall(name, None)  # each side has a handshake of its own
    try:
        upstream = await session.ws_connect(
            url, headers=passed, protocols=offered, proxy=proxy, max_msg_size=_NO_LIMIT
        )
    except aiohttp.WSServerHandshakeError as refused:
        if refused.status < web.HTTPBadRequest.status_code:
            raise
        return web.Response(status=refused.status)
    chosen = [upstream.protocol] if upstream.protocol else []
    client = web.WebSocketResponse(protocols=chosen, max_msg_size=_NO_LIMIT, compress=False)
    calls = _Calls(recorder, Request("POST", url.raw_path, request.headers, b""))
    try:
        await client.prepare(request)
        await asyncio.gather(
            _pass_on(client, upstream, calls.sent if is_responses else None),
            _pass_on(upstream, client, calls.received if is_responses else None),
        )
    finally:
        calls.break_off()
        await upstream.close()
    return client


async def _pass_on(source: _Socket, sink: _Socket, on_text: Callable[[str], object] | None) -> None:
    """Pass messages in one direction, and then the reason for closing."""
    with suppress(ConnectionError):
        while (message := await source.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            if message.type is WSMsgType.BINARY:
                await sink.send_bytes(message.data)
                continue
            if on_text:
                on_text(message.data)
            await sink.send_str(message.data)
        if message.type is WSMsgType.CLOSE:
            await sink.close(code=message.data or WSCloseCode.OK, message=(message.extra or "").encode())
    await sink.close(code=WSCloseCode.INTERNAL_ERROR)  # does nothing if it is closed already


class _Event(msgspec.Struct):
    """What tells one message from another. Decoding skips the rest."""

    type: str = ""
    stream_id: str | None = None


class _Calls:
    """Records each `response.create` as if it had been posted, and its events as a streamed reply."""

    def __init__(self, recorder: Recorder, request: Request) -> None:
        self._recorder, self._request = recorder, request
        self._waiting: dict[str | None, list[Watch]] = {}
        """The unanswered calls by their `stream_id`, oldest first. Each stream answers in order."""

    @harmless
    def sent(self, text: str) -> None:
        event = msgspec.json.decode(text, type=_Event)
        if event.type == "response.create":
            members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            body = {key: value for key, value in members.items() if key not in _Event.__struct_fields__}
            watch = self._recorder.watch(self._request._replace(body=msgspec.json.encode(body)))
            watch.reply_begins(web.HTTPOk.status_code)
            self._waiting.setdefault(event.stream_id, []).append(watch)

    @harmless
    def received(self, text: str) -> None:
        event = msgspec.json.decode(text, type=_Event)
        if waiting := self._waiting.get(event.stream_id):
            waiting[0].feed(b"data: %b\n\n" % text.replace("\n", " ").encode())
            if event.type in _LAST_EVENTS:
                waiting.pop(0).end()

    def break_off(self) -> None:
        """End the calls that the closed socket has left unanswered."""
        for waiting in self._waiting.values():
            for watch in waiting:
                watch.end(GeneratorExit())

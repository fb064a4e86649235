import aiohttp
import pytest
from aiohttp import web
from fake_provider import REPLIES

from ctxtrace.pieces.rebuild import request_of

pytestmark = pytest.mark.asyncio


def completed(stream):
    response = REPLIES["/responses"] | {"id": f"resp_{stream}", "status": "completed"}
    return {"type": "response.completed", "stream_id": stream, "response": response}


async def test_messages_the_protocol_and_the_reason_for_closing_pass(rig):
    async def handle(request):
        socket = web.WebSocketResponse(protocols=["b"], max_msg_size=0)
        await socket.prepare(request)
        await socket.send_bytes(await socket.receive_bytes())
        await socket.send_str(request.headers["authorization"])
        await socket.close(code=4001, message=b"Done")
        return socket

    rig.handle, audio = handle, bytes(5 * 2**20)
    options = {"protocols": ["a", "b"], "headers": {"authorization": "k"}, "max_msg_size": 0}
    async with rig.client.ws_connect(rig.address + "/realtime", **options) as socket:
        await socket.send_bytes(audio)
        assert (socket.protocol, await socket.receive_bytes(), await socket.receive_str()) == (
            "b",
            audio,
            "k",
        )
        assert (await socket.receive())[1:] == (4001, "Done")
    assert await rig.runs() == {}


async def test_responses_are_recorded_with_the_calls_that_asked_for_them(rig):
    async def handle(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        asked = [await socket.receive_json() for _ in range(3)]
        for request in (asked[1], asked[0]):
            await socket.send_json(completed(request["stream_id"]))
        await socket.receive()
        return socket

    rig.handle = handle
    async with rig.client.ws_connect(rig.address + "/responses") as socket:
        for stream in "abc":
            await socket.send_json(
                {"type": "response.create", "stream_id": stream, "model": "m", "input": stream}
            )
        assert [await socket.receive_json() for _ in range(2)] == [completed("b"), completed("a")]
    first, second, unanswered = await rig.calls()
    assert request_of(first) == {"model": "m", "input": "a"}
    assert (first.outcome.response["id"], second.outcome.response["id"]) == ("resp_a", "resp_b")
    assert unanswered.outcome.partial


@pytest.mark.parametrize(("headers", "status"), [({}, 401), ({"originator": "codex_cli_rs"}, 426)])
async def test_a_refusal_keeps_its_status_and_codex_is_sent_back_to_http(rig, headers, status):
    async def handle(request):
        return web.Response(status=401)

    rig.handle = handle
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await rig.client.ws_connect(rig.address + "/responses", headers=headers)
    assert refusal.value.status == status

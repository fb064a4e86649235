"""What passes through the proxy, and what it refuses."""

import asyncio
import gzip
import json
import socket

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from ctxtrace import CtxtraceError
from ctxtrace.record.proxy.upstream import Upstream

pytestmark = pytest.mark.asyncio


def event(text):
    delta = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": text}}]}
    return b"data: %b\n\n" % json.dumps(delta).encode()


async def stream_to(request):
    reply = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await reply.prepare(request)
    return reply


async def raw_answer(address, head):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(address).port)
    writer.write(head.format(host=address.removeprefix("http://")).encode() + b"\r\n\r\n")
    line = await reader.readline()
    writer.close()
    return line


async def test_the_path_query_body_and_headers_arrive_as_sent(rig):
    body = b'{ "model":"m",\n "messages": [{"role":"user","content":"\\u4f60"}] }'
    kept = [("Authorization", "Bearer " + "k" * 20_000), ("anthropic-beta", "a"), ("anthropic-beta", "b")]
    dropped = [
        ("Connection", "x-hop"),
        ("x-hop", "1"),
        ("x-ctxtrace-trace", "t"),
        ("Proxy-Authorization", "p"),
    ]
    url = URL(rig.address + "/a%2Fb/../chat/completions?beta=true&q=%20+", encoded=True)
    await rig.client.post(url, data=body, headers=kept + dropped, skip_auto_headers=["content-type"])
    ((request, received),) = rig.received
    assert (request.raw_path, received) == ("/v1/a%2Fb/../chat/completions?beta=true&q=%20+", body)
    assert request.headers["host"] == rig.upstream.removeprefix("http://")
    assert [pair for pair in request.headers.items() if pair[0] not in ("Host", "Content-Length")] == kept


@pytest.mark.parametrize("status", [200, 307, 400, 529])
async def test_a_reply_comes_back_as_sent_and_no_redirect_or_cookie_is_acted_on(rig, status):
    body = gzip.compress(b'{"error": {"message": "Overloaded"}}')
    headers = {"content-encoding": "gzip", "location": "/v1/else", "set-cookie": "a=b", "retry-after": "3"}

    async def handle(request):
        return web.Response(status=status, body=body, headers=headers)

    rig.handle = handle
    for _ in range(2):
        reply = await rig.post(allow_redirects=False)
        assert (reply.status, await reply.read()) == (status, body)
        assert {name: reply.headers[name] for name in headers} == headers
    assert ["cookie" in request.headers for request, _ in rig.received] == [False, False]


@pytest.mark.parametrize(
    ("offered", "passed"),
    [("gzip, deflate", "gzip, deflate"), ("br, gzip;q=0.5, zstd", "gzip;q=0.5"), ("br", "identity")],
)
async def test_the_upstream_is_offered_only_codings_that_can_be_read(rig, offered, passed):
    await rig.post(headers={"accept-encoding": offered})
    assert rig.received[0][0].headers["accept-encoding"] == passed


async def test_other_requests_and_long_uploads_pass_unrecorded(rig):
    async def upload():
        for _ in range(40):
            yield b"x" * 2**17

    await rig.client.get(rig.address + "/models?limit=1")
    await rig.client.head(rig.address + "/")
    await rig.post("/files", data=upload())
    await rig.post("/files", data=b"y" * 2**19, expect100=True)
    assert [(request.method, len(body)) for request, body in rig.received] == [
        ("GET", 0),
        ("HEAD", 0),
        ("POST", 5 * 2**20),
        ("POST", 2**19),
    ]
    assert await rig.runs() == {}
    assert rig.proxy.why_nothing() == "requests were relayed, but none was a model call"


async def test_no_chunk_waits_for_the_next_or_for_the_end_of_its_line(rig):
    chunks, heard = [b": ping\n\n", event("a")[:9], event("a")[9:], event("b" * 2**21)], asyncio.Queue()

    async def handle(request):
        reply = await stream_to(request)
        for chunk in chunks:
            await heard.get()
            await reply.write(chunk)
        return reply

    rig.handle = handle
    reply = await rig.post()
    for chunk in chunks:
        heard.put_nowait(None)
        assert await reply.content.readexactly(len(chunk)) == chunk
    await reply.read()
    (call,) = await rig.calls()
    assert call.outcome.response["choices"][0]["message"]["content"] == "a" + "b" * 2**21


async def test_an_upstream_that_breaks_off_breaks_the_reply_off(rig):
    async def handle(request):
        reply = await stream_to(request)
        await reply.write(event("half"))
        await begun.wait()
        request.transport.close()
        return reply

    rig.handle, begun = handle, asyncio.Event()
    reply = await rig.post()
    await reply.content.readany()
    begun.set()
    with pytest.raises(aiohttp.ClientPayloadError):
        await reply.read()
    (call,) = await rig.calls()
    assert call.outcome.partial and call.outcome.error
    assert call.outcome.response["choices"][0]["message"]["content"] == "half"


async def test_a_client_that_hangs_up_stops_the_model_and_keeps_what_came(rig):
    async def handle(request):
        await (await stream_to(request)).write(event("half"))
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    rig.handle, stopped = handle, asyncio.Event()
    reply = await rig.post()
    await reply.content.readany()
    reply.close()
    await asyncio.wait_for(stopped.wait(), 20)
    (call,) = await rig.calls()
    assert (call.outcome.partial, call.outcome.error) == (True, None)


async def test_concurrent_streams_are_neither_lost_nor_mixed(rig):
    async def handle(request):
        reply = await stream_to(request)
        await all_open.wait()
        for _ in range(3):
            await reply.write(event(request.query["n"] + " "))
            await asyncio.sleep(0)
        return reply

    async def call(n):
        body = {"model": "m", "messages": [{"role": "user", "content": str(n)}]}
        return await (await rig.post(f"/chat/completions?n={n}", json=body)).read()

    rig.handle, all_open = handle, asyncio.Barrier(120)  # more than a client's usual limit of 100
    assert await asyncio.gather(*map(call, range(120))) == [event(f"{n} ") * 3 for n in range(120)]
    pairs = {
        c.pieces[0].value["content"]: c.outcome.response["choices"][0]["message"]["content"]
        for c in await rig.calls()
    }
    assert pairs == {str(n): f"{n} " * 3 for n in range(120)}


async def test_an_unreachable_upstream_gives_a_502_that_names_it_but_not_its_path(rig):
    with socket.socket() as unused, pytest.warns(RuntimeWarning, match="could not reach"):
        unused.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{unused.getsockname()[1]}"
        rig.address = rig.proxy.relay_to(origin + "/private-key")
        reply = await rig.post()
    message = (await reply.json())["error"]["message"]
    assert (reply.status, origin in message, "private-key" in message) == (502, True, False)
    (call,) = await rig.calls()
    assert "ClientConnectorError" in call.outcome.error


@pytest.mark.parametrize(
    "head",
    [
        "GET /models HTTP/1.1\r\nHost: shop.example",
        "GET /models HTTP/1.1\r\nHost: {host}.shop.example",
        "GET /models HTTP/1.1\r\nHost: 127.0.0.1",
        "GET /models HTTP/1.0",
        "GET /models HTTP/1.1\r\nHost: {host}\r\nOrigin: https://shop.example",
        "GET /models HTTP/1.1\r\nHost: {host}\r\nOrigin: null",
        "GET /models HTTP/1.1\r\nHost: {host}\r\nSec-Fetch-Site: cross-site",
        "GET http://{host}/models HTTP/1.1\r\nHost: {host}",
        "CONNECT {host} HTTP/1.1\r\nHost: {host}",
    ],
)
async def test_a_foreign_host_a_web_page_and_a_forward_request_are_refused(rig, head):
    assert b" 403 " in await raw_answer(rig.address, head)
    assert rig.received == []


async def test_a_path_cannot_choose_the_host(rig):
    rig.address = rig.proxy.relay_to(rig.upstream)
    await raw_answer(rig.address, "GET //{host}/x HTTP/1.1\r\nHost: {host}")
    assert rig.received[0][0].raw_path == f"/{rig.address.removeprefix('http:/')}/x"


async def test_a_malformed_request_prints_nothing(rig, caplog):
    assert b" 400 " in await raw_answer(rig.address, "\x16\x03\x01 no HTTP")
    assert caplog.text == ""


async def test_the_networks_proxy_is_used_for_other_hosts_alone_and_netrc_for_none(
    rig, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", rig.upstream)
    monkeypatch.setenv("NO_PROXY", "inside.example")
    assert Upstream("http://inside.example").network_proxy is None
    for upstream in ("http://models.example", rig.upstream):
        await rig.client.get(rig.proxy.relay_to(upstream) + "/models")
    assert [request.raw_path for request, _ in rig.received] == ["http://models.example/models", "/models"]
    assert not any("authorization" in request.headers for request, _ in rig.received)


async def test_a_refused_aws_signature_is_explained(rig):
    async def handle(request):
        return web.json_response({"message": "The signature does not match"}, status=403)

    rig.handle = handle
    with pytest.warns(RuntimeWarning, match="signed for the proxy's address"):
        assert (await rig.post(headers={"authorization": "AWS4-HMAC-SHA256 Credential=x"})).status == 403


async def test_a_port_in_use_is_a_clear_error(rig):
    with pytest.raises(CtxtraceError, match=r"cannot listen on port \d+: .*in use"):
        rig.proxy.relay_to(rig.upstream, URL(rig.address).port)

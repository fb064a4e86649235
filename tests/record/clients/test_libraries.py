"""The HTTP libraries used directly: every way to read a reply, and to leave it."""

import asyncio
import gc
import gzip
import json
import tracemalloc
import zlib
from contextlib import suppress

import httpx2
import pytest
from stored import python, requests_in, run_in
from streams import EVENTS, Stream, chunk, sse
from support import command, user

from ctxtrace import dump_context

ASK = {"messages": [user("你好")], "stream": True}
PATH = "/v1/chat/completions"
WHOLE, BEGUN = ("你好", 125, False, None), ("你", None, True, None)
ENCODINGS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": lambda data: pytest.importorskip("zstandard").compress(data),
}


@pytest.fixture(params=["httpx2", "httpx"])
def httpx(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def aiohttp():
    return pytest.importorskip("aiohttp")


def encoded(encoding):
    stream = Stream("chat")
    data = ENCODINGS[encoding](b"".join(stream.chunks))
    stream.chunks = [data[at : at + 50] for at in range(0, len(data), 50)]
    stream.headers["content-encoding"] = encoding
    return stream


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("way", ["read", "iter_bytes", "iter_text", "iter_lines", "iter_raw"])
def test_every_way_to_read(httpx, way, encoding, provider, replies):
    if encoding not in httpx._decoders.SUPPORTED_DECODERS:
        pytest.skip(f"{httpx.__name__} lacks its {encoding} package")
    provider.script = [(200, encoded(encoding))] * 2

    def read():
        with (
            httpx.Client(verify=False) as http,
            http.stream("POST", provider.url + PATH, json=ASK) as response,
        ):
            got = list(getattr(response, way)())
        assert response.elapsed.total_seconds() > 0
        return got

    with dump_context() as run:
        got = read()
    assert (got, replies(run)) == (read(), [WHOLE])


@pytest.mark.parametrize("options", [{}, {"auto_decompress": False}])
@pytest.mark.parametrize("body", [{"json": ASK}, {"data": json.dumps(ASK)}])
def test_aiohttp(aiohttp, body, options, provider, replies):
    async def main():
        async with (
            aiohttp.ClientSession(provider.url, **options) as http,
            http.post(PATH, **body) as response,
        ):
            return type(response.content), await response.read()

    provider.script = [(200, encoded("gzip"))] * 2
    with dump_context() as run:
        got = asyncio.run(main())
    assert (got, requests_in(run.path), replies(run)) == (asyncio.run(main()), [ASK], [WHOLE])


def test_aiohttp_keeps_the_query_out_of_its_error(aiohttp, provider):
    async def main():
        async with aiohttp.ClientSession(raise_for_status=True) as http:
            await http.post(provider.url + PATH, params={"key": "hush"}, json=ASK)

    provider.script = [(403, {})]
    with dump_context() as run, pytest.raises(aiohttp.ClientResponseError, match="hush"):
        asyncio.run(main())
    assert run_in(run.path).calls[0].outcome.error.endswith(f"{PATH}'")


@pytest.mark.parametrize("library", ["httpx2", "httpx", "aiohttp"])
def test_a_cancelled_stream_is_partial_and_no_failure(library, provider, replies):
    module = pytest.importorskip(library)

    async def read(started):
        if library == "aiohttp":
            async with module.ClientSession() as http, http.post(provider.url + PATH, json=ASK) as response:
                async for _ in response.content:
                    started.set()
        else:
            async with (
                module.AsyncClient() as http,
                http.stream("POST", provider.url + PATH, json=ASK) as response,
            ):
                async for _ in response.aiter_raw():
                    started.set()

    async def main():
        task = asyncio.create_task(read(started := asyncio.Event()))
        await started.wait()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        return task.cancelled()

    provider.script = [(200, Stream("chat", held=True))]
    with dump_context() as run:
        assert asyncio.run(main())
    assert replies(run) == [BEGUN]


@pytest.mark.parametrize(("chunks_read", "reply"), [(0, ("", None, True, None)), (1, BEGUN)])
def test_a_dropped_stream_is_partial(httpx, chunks_read, reply, provider, replies):
    provider.script = [(200, Stream("chat", held=True))]
    with httpx.Client() as http:
        with dump_context("dropped") as run:
            chunks = http.send(
                http.build_request("POST", provider.url + PATH, json=ASK), stream=True
            ).iter_raw()
        for _ in range(chunks_read):
            next(chunks)
        del chunks
        gc.collect()
        assert replies(run) == [reply]
    shown = command("show", "dropped").out
    assert "The reply is partial" in shown
    assert "s · partial" in shown


def test_a_stream_left_open_ends_with_the_process_and_not_with_its_fork(provider, traces):
    provider.script = [(200, Stream("chat", held=True))]
    python(f"""
        import os, sys, httpx2, ctxtrace
        http = httpx2.Client()
        with ctxtrace.dump_context():
            request = http.build_request("POST", "{provider.url + PATH}", json={ASK!a})
            chunks = http.send(request, stream=True).iter_raw()
        next(chunks)
        if hasattr(os, "fork") and os.fork():
            os.wait()
    """)
    assert run_in(traces).calls[0].outcome.partial
    assert sum(path.read_bytes().count(b'"outcome"') for path in traces.glob("*.jsonl")) == 1


def test_geminis_array_that_breaks_off(provider, replies):
    stream = Stream("gemini")
    stream.chunks = [json.dumps(EVENTS["gemini"], indent=1).encode()[:-30]]
    provider.script = [(200, stream)]
    with dump_context() as run:
        httpx2.post(f"{provider.url}/v1/models/m:streamGenerateContent", json={"contents": []})
    assert replies(run) == [BEGUN]


def streamed_through(chunks):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=chunks)))
    with dump_context() as run, http.stream("POST", f"http://127.0.0.1{PATH}", json=ASK) as response:
        return run, sum(map(len, response.iter_raw()))


def test_memory_follows_the_reply_and_not_the_stream():
    streamed_through(iter([b" "]))
    tracemalloc.start()
    _, size = streamed_through(sse(chunk({"content": "a"}, obfuscation="x" * 2000)) for _ in range(2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10


def test_a_reply_past_the_limit_is_partial(replies, monkeypatch):
    chunks = Stream("chat").chunks
    monkeypatch.setattr("ctxtrace.record.exchange.MAX_REPLY_BYTES", len(chunks[0]))
    run, size = streamed_through(iter(chunks))
    assert (size, replies(run)) == (sum(map(len, chunks)), [BEGUN])


def test_a_fault_of_ours_does_not_stop_the_stream(monkeypatch):
    chunks = Stream("chat").chunks
    monkeypatch.setattr("ctxtrace.providers.streams.Folder.feed", None)
    with pytest.warns(RuntimeWarning, match="the application goes on"):
        assert streamed_through(iter(chunks))[1] == sum(map(len, chunks))


def test_starlettes_test_client_is_no_model(provider):
    app = pytest.importorskip("fastapi").FastAPI()
    app.post(PATH)(lambda: httpx2.post(provider.url + PATH, json={"messages": []}).json())
    with dump_context() as run:
        pytest.importorskip("fastapi.testclient").TestClient(app).post(PATH, json=ASK)
    assert requests_in(run.path) == [{"messages": []}]


@pytest.mark.parametrize("is_first", [True, False], ids=["library first", "ctxtrace first"])
def test_either_import_order(is_first, aiohttp, provider, traces):
    pytest.importorskip("botocore")
    pytest.importorskip("httpx")
    imports = "import aiohttp, botocore.awsrequest, botocore.httpsession, httpx"
    python(f"""
        {imports * is_first}
        import asyncio, ctxtrace
        url, body = "{provider.url + PATH}", b'{{"messages": []}}'
        async def post():
            async with aiohttp.ClientSession() as http, http.post(url, data=body) as response:
                await response.read()
        with ctxtrace.dump_context():
            {imports}
            httpx.post(url, content=body)
            botocore.httpsession.URLLib3Session().send(botocore.awsrequest.AWSRequest("POST", url, data=body).prepare())
            asyncio.run(post())
    """)
    assert [call.outcome.response["id"] for call in run_in(traces).calls] == ["chatcmpl-1"] * 3

"""The requests library: every way to give a body, to read a reply and to leave it."""

import gc
import gzip
import io
import json
import sys
import weakref
from functools import partial

import httpx2
import pytest
from stored import requests_in, run_in
from streams import Stream
from support import command, user

from ctxtrace import dump_context
from ctxtrace.record.hooks.attempts import Within, sdk_call

requests = pytest.importorskip("requests")
urllib3 = pytest.importorskip("urllib3")

ASK = {"model": "m", "messages": [user("你好")], "stream": True}
TEXT = json.dumps(ASK, ensure_ascii=False)
PATH = "/v1/chat/completions"
WHOLE, BEGUN = ("你好", 125, False, None), ("你", None, True, None)
WAYS = {
    "content": lambda response: [response.content],
    "iter_content": lambda response: response.iter_content(7),
    "iter_lines": lambda response: response.iter_lines(),
    "raw.read": lambda response: [response.raw.read()],
    "raw.read1": lambda response: iter(partial(response.raw.read1, 9, True), b""),
    "raw.readinto": lambda response: [io.BufferedReader(response.raw).read(10**6)],
    "raw.stream": lambda response: response.raw.stream(20),
    "raw lines": lambda response: response.raw,
}


def session_that_gets(body, headers):
    """A session whose adapter answers with a body of a known length, where the server's is chunked."""

    class Adapter(requests.adapters.HTTPAdapter):
        def send(self, request, **_):
            sized = headers | {"content-length": str(len(body))}
            raw = urllib3.HTTPResponse(
                io.BytesIO(body), sized, 200, preload_content=False, decode_content=False
            )
            return self.build_response(request, raw)

    session = requests.Session()
    session.mount("http://", Adapter())
    return session


@pytest.mark.parametrize("is_zipped", [False, True], ids=["identity", "gzip"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_read(way, is_zipped, provider, replies):
    stream = Stream("chat")
    if is_zipped:
        stream.chunks, stream.headers["content-encoding"] = [gzip.compress(b"".join(stream.chunks))], "gzip"
    provider.script = [(200, stream)] * 2

    def read():
        for http in (requests.Session(), session_that_gets(b"".join(stream.chunks), stream.headers)):
            with http, http.post(provider.url + PATH, json=ASK, stream=True) as response:
                yield b"".join(WAYS[way](response))

    with dump_context() as run:
        got = list(read())
    assert (got, replies(run)) == (list(read()), [WHOLE] * 2)


def test_every_way_to_give_a_body(provider, replies):
    data = TEXT.encode()
    bodies = [TEXT, data, io.BytesIO(data), iter([TEXT[:9], TEXT[9:].encode()])]
    with dump_context() as run:
        for body in bodies:
            assert requests.post(provider.url + PATH, data=body).request.body is body
    assert (provider.received, requests_in(run.path), replies(run)) == ([data] * 4, [ASK] * 4, [WHOLE] * 4)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_redirect_is_one_call(is_streamed, provider, replies):
    moved = Stream("chat")
    moved.headers["location"] = "/elsewhere" + PATH
    provider.script = [(307, moved)]
    with dump_context() as run:
        assert requests.post(provider.url + PATH, json=ASK, stream=is_streamed).content
    assert (len(provider.received), replies(run)) == (2, [WHOLE])


def test_a_refusal_and_a_lost_connection(provider):
    provider.script = [(429, {"error": {"message": "slow down"}}), (200, None), (200, None)]
    with dump_context() as run:
        assert requests.post(provider.url + PATH, json=ASK, stream=True).json()
        for body in (TEXT, iter([TEXT])):
            with pytest.raises(requests.ConnectionError):
                requests.post(provider.url + PATH, data=body)
    refused, *lost = (call.outcome for call in run_in(run.path).calls)
    assert (refused.status, refused.response["error"]["message"]) == (429, "slow down")
    assert [outcome.error.partition(":")[0] for outcome in lost] == ["ConnectionError"] * 2


@pytest.mark.parametrize("how", ["close", "break", "drop"])
def test_an_abandoned_stream_ends_at_once(how, provider, replies):
    provider.script = [(200, Stream("chat", held=True))]  # so a hook that waited for more would hang
    with dump_context() as run:
        response = requests.post(provider.url + PATH, json=ASK, stream=True)
    chunks = response.iter_content(None)
    next(chunks)
    if how == "close":
        response.close()
    elif how == "break":
        chunks.close()
    else:
        raw = weakref.ref(response.raw)
        gc.disable()
        del response, chunks
        is_freed = raw() is None
        gc.enable()
        assert is_freed
    assert replies(run) == [BEGUN]


def test_an_adapter_that_sends_through_httpx_is_one_call(provider, replies):

    class Adapter(requests.adapters.BaseAdapter):
        def send(self, request, **_):
            response = requests.Response()
            response.status_code = 200
            response.raw = io.BytesIO(httpx2.post(request.url, content=request.body).content)
            return response

    http = requests.Session()
    http.mount("http://", Adapter())
    with dump_context() as run:
        assert http.post(provider.url + PATH, json=ASK, stream=True).content
    assert replies(run) == [WHOLE]


def test_googles_session_refreshes_its_token_within_one_call(provider):
    pytest.importorskip("google.genai")
    from google.auth.credentials import Credentials
    from google.auth.transport.requests import AuthorizedSession

    class Dummy(Credentials):
        def refresh(self, _):
            self.token = "dummy"

    provider.script = [(401, {})]
    with dump_context() as run, Within(sdk_call):
        AuthorizedSession(Dummy()).post(f"{provider.url}/v1/models/m:generateContent", json={"contents": []})
    assert (len(provider.received), [call.outcome.status for call in run_in(run.path).calls]) == (2, [200])


def test_a_cassette_is_recorded_as_it_is_made_and_as_it_is_played(provider, replies):
    vcr = pytest.importorskip("vcr")
    with dump_context() as run:
        for _ in range(2):
            with vcr.use_cassette("calls.yaml"):
                assert list(requests.post(provider.url + PATH, json=ASK, stream=True).iter_lines())
    assert (len(provider.received), replies(run)) == (1, [WHOLE] * 2)


def test_under_ctxtrace_run(provider, traces):

    program = f"import requests; requests.post({provider.url + PATH!r}, json={ASK!a})"
    assert command("run", "--", sys.executable, "-c", program).status == 0
    assert requests_in(traces) == [ASK]

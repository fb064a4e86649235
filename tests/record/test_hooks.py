import asyncio
import json
from copy import deepcopy
from operator import attrgetter

import anthropic
import httpx2
import openai
import pytest
from fake_provider import REPLIES, Provider
from stored import python, requests_in, run_in
from support import assistant, user

from ctxtrace import dump_context

TURNS = [user("你好")]
APIS = {
    "/chat/completions": (openai.OpenAI, openai.AsyncOpenAI, "chat.completions", {"messages": TURNS}),
    "/responses": (
        openai.OpenAI,
        openai.AsyncOpenAI,
        "responses",
        {"input": TURNS, "instructions": "Be brief."},
    ),
    "/messages": (
        anthropic.Anthropic,
        anthropic.AsyncAnthropic,
        "messages",
        {"messages": TURNS, "max_tokens": 9},
    ),
}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Provider()


@pytest.fixture
def http(provider):
    return httpx2.Client(transport=provider.transport(), base_url="http://127.0.0.1")


@pytest.fixture
def client(http):
    return openai.OpenAI(api_key="sk-test", base_url="http://127.0.0.1/v1", http_client=http, max_retries=0)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("path", APIS)
def test_the_real_sdks(path, is_async, provider):
    plain, asynchronous, resource, arguments = APIS[path]
    arguments = {"model": "m", **arguments}

    def create(client):
        return attrgetter(resource)(client).create(**arguments)

    async def ask_async(**options):
        async with asynchronous(**options) as client:
            return await create(client)

    def ask(**options):
        if is_async:
            return asyncio.run(ask_async(**options))
        with plain(**options) as client:
            return create(client)

    with provider.serving() as url:
        options = {"api_key": "sk-test", "base_url": url if path == "/messages" else f"{url}/v1"}
        with dump_context() as run:
            reply = ask(**options, default_query={"key": "sk-test"})
        assert ask(**options) == reply
    (call,) = run_in(run.path).calls
    assert provider.received[0] == provider.received[1]
    assert json.dumps(requests_in(run.path)) == json.dumps([json.loads(provider.received[0])])
    assert (call.outcome.status, call.outcome.response) == (200, REPLIES[path])
    assert call.fingerprint == dump_context(parts=arguments).fingerprint
    assert b"sk-test" not in run.path.read_bytes()


def test_a_reply_passed_back_as_an_object_is_alike_sent_and_dumped(client, provider):
    call = {"id": "a", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    provider.script = [
        (200, {"choices": [{"message": assistant(None) | {"refusal": None, "tool_calls": [call]}}]})
    ]
    message = client.chat.completions.create(model="m", messages=TURNS).choices[0].message
    arguments = {"model": "m", "messages": [*TURNS, message], "tools": openai.omit}
    with dump_context() as run:
        client.chat.completions.create(**arguments)
        dump_context(parts=arguments)
    sent, dumped = run_in(run.path).calls
    assert sent.fingerprint == dumped.fingerprint


def test_what_is_recorded_is_what_was_sent(client):
    create = client.chat.completions.with_raw_response.create
    with dump_context() as run:
        assert create(model="m", messages=iter(TURNS)).parse().id == "chatcmpl-1"
        create(model="m", messages=TURNS, extra_body={"messages": [user("instead")]})
    assert [request["messages"] for request in requests_in(run.path)] == [TURNS, [user("instead")]]


def test_an_anthropic_refusal_is_recorded_and_raised(provider):
    provider.script = [(400, {"type": "error"})]
    with provider.serving() as url, dump_context() as run, pytest.raises(anthropic.BadRequestError):
        anthropic.Anthropic(api_key="sk-test", base_url=url).messages.create(
            model="m", messages=TURNS, max_tokens=9
        )
    assert run_in(run.path).calls[0].outcome.response == {"type": "error"}


def test_a_refusal_is_recorded_and_raised(client, provider):
    provider.script = [(400, {"error": {"message": "too long"}})]
    with dump_context() as run, pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="m", messages=TURNS)
    outcome = run_in(run.path).calls[0].outcome
    assert (outcome.status, outcome.response) == (400, {"error": {"message": "too long"}})


@pytest.mark.parametrize("kind", [httpx2.Client, httpx2.AsyncClient])
def test_the_request_is_on_disk_before_it_is_sent(kind):
    def time_out(_):
        assert requests_in(run.path) == [{"messages": TURNS}]
        raise httpx2.ReadTimeout("late")

    http = kind(transport=httpx2.MockTransport(time_out))
    with dump_context() as run, pytest.raises(httpx2.ReadTimeout):
        asyncio.run(http.post("http://127.0.0.1/v1/chat/completions", json={"messages": TURNS}))
    assert run_in(run.path).calls[0].outcome.error == "ReadTimeout: late"


@pytest.mark.parametrize(("content", "streamed"), [(b"<html>\xff", False), (iter([b"<html>\xff"]), True)])
def test_a_reply_that_is_not_json_or_is_a_stream_reaches_the_application(content, streamed):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(502, content=content)))
    request = http.build_request("POST", "http://127.0.0.1/v1/responses", json={"input": "a"})
    with dump_context() as run:
        response = http.send(request, stream=streamed)
    assert b"".join(response.iter_bytes()) == b"<html>\xff"
    assert run_in(run.path).calls[0].outcome.status == 502


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/openai/deployments/d/chat/completions?api-version=1", "d"),
        ("/compatible-mode/v1/chat/completions/", None),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:rawPredict", "claude@1"),
        ("/v1/projects/p/locations/l/endpoints/7:generateContent", "7"),
        ("/model/arn%3Aaws%3Abedrock%3A%3A%3Aprofile%2Fx/invoke", "arn:aws:bedrock:::profile/x"),
        ("/v1beta/models/gemini-2.5-flash:generateContent", "gemini-2.5-flash"),
        ("/model/us.amazon.nova-pro-v1%3A0/converse", "us.amazon.nova-pro-v1:0"),
    ],
)
def test_model_endpoints(path, model, http):
    with dump_context() as run:
        http.post(path, json={"messages": TURNS})
    assert [call.model for call in run_in(run.path).calls] == [model]


def test_other_traffic_is_left_alone(http, provider):
    with pytest.warns(RuntimeWarning, match="no model call") as warned, dump_context() as run:
        http.post("/v1/responses/input_tokens", json={"model": "m", "input": "a"})
        http.post("/v1beta/models/m:countTokens", json={"contents": []})
        http.post("/v1/publishers/anthropic/models/count-tokens:rawPredict", json={"messages": TURNS})
        http.post("/model/titan/invoke", json={"inputText": '{"messages": []}'})
        http.post("/model/stability/invoke", json={"prompt": "a cat"})
        http.post("/v1/embeddings", json={"model": "m", "input": "a"})
        http.post("/v1/messages/count_tokens", json={"model": "m", "messages": TURNS})
        http.post("/survey/responses", json={"answer": 1})
        http.post("/v1/messages", data={"to": "someone"})
        http.post("/v1/responses", content=iter([b"{}"]))
        http.get("/v1/chat/completions")
    assert (run.path, len(provider.received), len(warned)) == (None, 11, 1)


def test_the_applications_own_routes_are_not_steps_but_its_calls_are(client):
    def wsgi(_, start_response):
        start_response("200 OK", [])
        return [client.chat.completions.create(model="inner", messages=TURNS).id.encode()]

    async def asgi(_scope, _receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": wsgi(None, lambda *_: None)[0]})

    route = {"url": "http://127.0.0.1/v1/chat/completions", "json": {"model": "outer", "messages": TURNS}}
    with dump_context() as run:
        httpx2.Client(transport=httpx2.WSGITransport(wsgi)).post(**route)
        asyncio.run(httpx2.AsyncClient(transport=httpx2.ASGITransport(asgi)).post(**route))
    assert [request["model"] for request in requests_in(run.path)] == ["inner", "inner"]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("400 for url 'http://me:hush@h/v1/x?key=hush&a=b'. Why?", "400 for url 'http://h/v1/x'. Why?"),
        (
            "Max retries exceeded with url: /v1/x?hush (timed out)",
            "Max retries exceeded with url: /v1/x (timed out)",
        ),
        ("Illegal header value b'Bearer hush\\n'", "Illegal header value"),
    ],
)
def test_an_exception_keeps_no_query_or_header(said, kept):
    def refuse(_):
        raise httpx2.TransportError(said)

    with dump_context() as run, pytest.raises(httpx2.TransportError, match="hush"):
        httpx2.Client(transport=httpx2.MockTransport(refuse)).post(
            "http://127.0.0.1/responses", json={"input": "a"}
        )
    assert run_in(run.path).calls[0].outcome.error == f"TransportError: {kept}"


def test_the_callers_objects_are_neither_changed_nor_kept(client, provider):
    arguments = {"model": "m", "messages": [user([{"type": "text", "text": "a"}])], "stream": True}
    before = deepcopy(arguments)
    with dump_context() as run:
        stream = client.chat.completions.create(**arguments)
        assert arguments == before == json.loads(provider.received[0])
        arguments["messages"][0]["content"][0]["text"] = "b"
        arguments["messages"].append(user("later"))
        list(stream)
    assert requests_in(run.path) == [before]


def test_a_fault_of_ours_does_not_stop_the_call(client, monkeypatch):
    monkeypatch.setattr("ctxtrace.store.write.Writer.write_step", None)
    with dump_context(), pytest.warns(RuntimeWarning, match="the application goes on"):
        assert client.chat.completions.create(model="m", messages=TURNS).id == "chatcmpl-1"


@pytest.mark.parametrize("first", ["import httpx2", "pass", "import httpx2; httpx2.alias_httpx()"])
def test_either_import_order(first, traces):
    loader = python(f"""
        {first}
        from ctxtrace import dump_context
        with dump_context():
            import httpx2
            http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200)))
            with dump_context():
                http.post("http://127.0.0.1/v1/responses", json=dict(input="a"))
        import sys
        print(type(httpx2.__loader__).__name__, *sys.modules.keys() & ("aiohttp", "botocore", "google.genai"))
    """)
    assert (requests_in(traces), loader) == ([{"input": "a"}], "SourceFileLoader")

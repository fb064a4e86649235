"""Each provider's own SDK, over each library that it can send through."""

import asyncio
import inspect
import io
import json
from functools import partial

import anthropic
import openai
import pytest
from stored import requests_in, run_in
from streams import EVENTS, FIRST_WORD, Stream
from support import user

from ctxtrace import dump_context, load

KEY = "dummy-credential"
TURNS = [user("你好")]
ASK = {"model": "m", "messages": TURNS}
PLAIN, STREAMED = ("好", 12, False, None), ("你好", 125, False, None)


def openai_chat(kind, url, stream, **options):
    return kind(api_key=KEY, base_url=url, **options).chat.completions.create(**ASK, stream=stream)


def over_aiohttp(url, stream):
    pytest.importorskip("aiohttp")
    _clients.append(http := openai.DefaultAioHttpClient())
    return openai_chat(openai.AsyncOpenAI, url, stream, http_client=http)


def azure(url, stream):
    client = openai.AzureOpenAI(api_key=KEY, azure_endpoint=url, api_version=KEY)
    return client.chat.completions.create(**ASK, stream=stream)


def responses(kind, url, stream):
    return kind(api_key=KEY, base_url=url).responses.create(model="m", input=TURNS, stream=stream)


def messages(kind, url, stream, **options):
    return kind(base_url=url, **options or {"api_key": KEY}).messages.create(
        **ASK, max_tokens=9, stream=stream
    )


def anthropic_bedrock(url, stream):
    pytest.importorskip("boto3")
    options = {"aws_access_key": KEY, "aws_secret_key": KEY, "aws_region": "us-east-1"}
    return messages(anthropic.AnthropicBedrock, url, stream, **options)


def gemini(is_async, url, stream):
    genai = pytest.importorskip("google.genai")
    retries = {"attempts": 3, "initial_delay": 0.001, "max_delay": 0.001}
    client = genai.Client(
        api_key=KEY, vertexai=False, http_options={"base_url": url, "retry_options": retries}
    )
    _clients.append(client)  # it closes itself when it is dropped
    models = client.aio.models if is_async else client.models
    config = {"automatic_function_calling": {"disable": True}}
    return (models.generate_content_stream if stream else models.generate_content)(
        model="m", contents="你好", config=config
    )


def bedrock(url):
    return pytest.importorskip("boto3").client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, aws_access_key_id=KEY, aws_secret_access_key=KEY
    )


def converse(url, stream):
    ask = {"modelId": "m", "messages": [user([{"text": "你好"}])]}
    return bedrock(url).converse_stream(**ask)["stream"] if stream else bedrock(url).converse(**ask)["output"]


def invoke(url, stream):
    ask = {"modelId": "m", "body": io.BytesIO(json.dumps({"messages": TURNS}).encode())}
    if stream:
        return bedrock(url).invoke_model_with_response_stream(**ask)["body"]
    return bedrock(url).invoke_model(**ask)["body"].read()


_clients = []
CLIENTS = {
    "chat": ("chat", partial(openai_chat, openai.OpenAI)),
    "chat async": ("chat", partial(openai_chat, openai.AsyncOpenAI)),
    "chat over aiohttp": ("chat", over_aiohttp),
    "azure": ("chat", azure),
    "responses": ("responses", partial(responses, openai.OpenAI)),
    "responses async": ("responses", partial(responses, openai.AsyncOpenAI)),
    "anthropic": ("anthropic", partial(messages, anthropic.Anthropic)),
    "anthropic async": ("anthropic", partial(messages, anthropic.AsyncAnthropic)),
    "vertex": (
        "anthropic",
        partial(messages, anthropic.AnthropicVertex, region="r", project_id="p", access_token=KEY),
    ),
    "anthropic bedrock": ("invoke", anthropic_bedrock),
    "gemini": ("gemini", partial(gemini, False)),
    "gemini async": ("gemini", partial(gemini, True)),
    "converse": ("bedrock", converse),
    "invoke": ("invoke", invoke),
}
ERRORS = {
    "chat": {"error": {"message": "busy"}},
    "responses": {"type": "error", "code": "server_error", "message": "busy"},
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}},
    "gemini": {"error": {"code": 503, "message": "busy"}},
    "bedrock": {"throttlingException": {"message": "busy"}},
    "invoke": {"modelStreamErrorException": {"message": "busy"}},
}
every_client = pytest.mark.parametrize(("api", "create"), CLIENTS.values(), ids=CLIENTS)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def call(create, provider, stream, each=lambda _: False):
    """What the application gets. It stops reading a stream once `each(events so far)` is true."""

    async def main():
        try:
            reply, events = await settled(create(provider.url, stream)), []
            if not stream:
                return type(reply)
            if hasattr(reply, "__aiter__"):
                async for event in reply:
                    if each(events := [*events, event]):
                        break
            else:
                for event in reply:
                    if each(events := [*events, event]):
                        break
            await settled(getattr(reply, "aclose", None)() if inspect.isasyncgen(reply) else reply.close())
            return type(reply), [getattr(event, "text", event) for event in events]
        finally:
            while _clients:
                client = _clients.pop()
                await getattr(client, "aio", client).aclose()

    return asyncio.run(main())


@pytest.mark.parametrize("stream", [False, True])
@every_client
def test_a_call_is_one_step_and_is_not_changed(api, create, stream, provider, replies):
    with dump_context() as run:
        got = call(create, provider, stream)
    assert got == call(create, provider, stream)
    assert provider.received[0] == provider.received[1]
    assert requests_in(run.path) == [json.loads(provider.received[0])]
    assert replies(run) == [STREAMED if stream else PLAIN]
    (recorded,) = run_in(run.path).calls
    assert (recorded.model or recorded.frame["model"], recorded.outcome.status) == ("m", 200)
    assert KEY.encode() not in run.path.read_bytes()


@every_client
def test_a_chunk_reaches_the_application_before_the_next_is_sent(api, create, provider, replies):
    provider.script = [(200, held := Stream(api, held=True))]
    with dump_context() as run:
        call(create, provider, True, lambda events: len(events) == FIRST_WORD[api] and held.go_on.set())
    assert replies(run) == [STREAMED]


@every_client
def test_an_abandoned_stream_is_partial(api, create, provider, replies):
    provider.script = [(200, held := Stream(api, held=True))]
    with dump_context() as run:
        call(create, provider, True, lambda events: len(events) == FIRST_WORD[api])
    held.go_on.set()
    # Only Anthropic reports the input at the start.
    assert replies(run) == [("你", 125 if api in ("anthropic", "invoke") else None, True, None)]
    assert run.path.read_bytes().count(b'"outcome"') == 1


@pytest.mark.parametrize("is_cut", [False, True], ids=["error event", "connection lost"])
@every_client
def test_a_stream_that_fails_keeps_its_start_and_its_error(api, create, is_cut, provider, replies):
    provider.script = [(200, Stream(api, [*EVENTS[api][: FIRST_WORD[api]], ERRORS[api]], broken=is_cut))]

    def outcome():
        try:
            return call(create, provider, True)
        except Exception as error:
            return type(error)

    provider.script *= 2
    with dump_context() as run:
        got = outcome()
    assert got == outcome()
    ((text, _, is_partial, error),) = replies(run)
    assert (text, is_partial) == ("你", True)
    assert "Error: " in error if is_cut else error == "busy"


@pytest.mark.parametrize("stream", [False, True])
@every_client
def test_retries_are_one_step_and_a_repeat_is_another(api, create, stream, provider, replies, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    refusal = {"error": {"message": "no"}}
    provider.script = [(400, refusal), (503, refusal), (500, refusal)]
    with dump_context() as run:
        with pytest.raises(Exception, match=r"400|no"):
            call(create, provider, stream)
        call(create, provider, stream)
        call(create, provider, stream)
    assert len(provider.received) == 5
    assert replies(run) == [("", None, False, "no"), *[STREAMED if stream else PLAIN] * 2]


@pytest.mark.parametrize("name", ["chat", "gemini async", "converse"])
def test_a_retry_after_a_lost_connection_is_the_same_step(name, provider, replies, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    provider.script = [(200, None)]
    with dump_context() as run:
        call(CLIENTS[name][1], provider, False)
    assert (len(provider.received), replies(run)) == (2, [PLAIN])


def test_concurrent_retries_keep_to_their_own_steps(provider, replies):
    async def main():
        async with openai.AsyncOpenAI(api_key=KEY, base_url=provider.url, max_retries=4) as client:
            await asyncio.gather(*(client.chat.completions.create(**ASK) for _ in range(4)))

    provider.script = [(429, {})] * 4
    with dump_context() as run:
        asyncio.run(main())
    assert replies(run) == [PLAIN] * 4


def test_a_stream_keeps_its_type_and_every_way_of_reading_it(provider, replies):
    chat = openai.OpenAI(api_key=KEY, base_url=provider.url).chat.completions

    async def with_async():
        client = openai.AsyncOpenAI(api_key=KEY, base_url=provider.url)
        async with client, await client.chat.completions.create(**ASK, stream=True) as stream:
            return type(stream), len([chunk async for chunk in stream])

    with dump_context() as run:
        with chat.create(**ASK, stream=True) as stream:
            assert (type(stream), len(list(stream))) == (openai.Stream, 4)
        stream = chat.create(**ASK, stream=True)
        assert len(list(iter(lambda: next(stream, None), None))) == 4
        raw = chat.with_raw_response.create(**ASK, stream=True)
        assert not raw.http_response.is_stream_consumed
        assert len(list(raw.parse())) == 4
        assert asyncio.run(with_async()) == (openai.AsyncStream, 4)
        with anthropic.Anthropic(api_key=KEY, base_url=provider.url).messages.stream(
            **ASK, max_tokens=9
        ) as helper:
            assert helper.get_final_text() == "你好"
    assert replies(run) == [STREAMED] * 5


@every_client
def test_a_dump_takes_the_sdks_own_chunks(api, create, provider, replies):
    got = []
    call(create, provider, True, lambda events: got.append(events[-1]))
    assert replies(dump_context(parts=ASK, response=got)) == [STREAMED]


REFUSALS = {
    "chat": {"error": {"message": "no", "type": "invalid_request_error", "code": "invalid_value"}},
    "anthropic": {"type": "error", "error": {"type": "invalid_request_error", "message": "no"}},
    "gemini": {"error": {"code": 400, "message": "no", "status": "INVALID_ARGUMENT"}},
    "bedrock": {"__type": "ValidationException", "message": "no"},
}


@pytest.mark.parametrize(("content", "stream"), [(True, True), (False, False)])
@pytest.mark.parametrize("client", ["chat", "anthropic", "gemini", "converse"])
def test_a_refusal_is_known_from_the_wrapper_and_from_the_exception(
    client, content, stream, provider, monkeypatch
):
    monkeypatch.setenv("CTXTRACE_CONTENT", str(content))
    api, create = CLIENTS[client]
    provider.script = [(400, REFUSALS[api])]
    with dump_context("wrapped") as run, pytest.raises(Exception, match="no") as raised:
        call(create, provider, stream)
    for path in (run.path, dump_context("dumped", ASK, response=raised.value).path):
        assert [step.answer.refused for step in load(path).steps] == [True]


@pytest.mark.parametrize("client", ["chat", "chat over aiohttp", "azure", "anthropic", "gemini"])
def test_a_key_that_an_error_repeats_is_not_stored(client, provider):
    provider.script = [(401, {"error": {"message": f"{KEY} is unknown"}})]
    with dump_context() as run, pytest.raises(Exception, match=KEY):
        call(CLIENTS[client][1], provider, stream=False)
    assert run_in(run.path).calls[0].outcome.response == {"error": {"message": "[masked:key] is unknown"}}

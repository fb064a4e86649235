import _thread
import os
import socket
import threading

import pytest
from loopback_model import completion, serving
from resending import ANSWERS, PATHS, REQUESTS, original_in
from support import recorded, user

import ctxtrace
from ctxtrace.client.address import address_for
from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.rates import Rate
from ctxtrace.client.sender import Sender
from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Outcome
from ctxtrace.providers.read import read_reply

KEY = "plainwordsforakey"
BUSY = 429, {"error": {"message": "Rate limit reached"}}, {"retry-after": "0"}


@pytest.fixture(autouse=True)
def no_keys_or_addresses(monkeypatch):
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "CO_", "COHERE_", "OLLAMA_")
        ):
            monkeypatch.delenv(name)


def asking(model="gpt-4o"):
    return Original(recorded({"model": model, "messages": [user("Hello")]}).steps[0])


def numbered(original, count):
    return [[Part(original.parts[0].block, str(number))] for number in range(count)]


def echo(call):
    return completion(call.body["messages"][0]["content"])


@pytest.mark.parametrize(("format", "variable", "header"), [
    ("OpenAI Chat", "OPENAI_API_KEY", "authorization"), ("OpenAI Responses", "OPENAI_API_KEY", "authorization"),
    ("Anthropic Messages", "ANTHROPIC_API_KEY", "x-api-key"), ("Gemini generateContent", "GEMINI_API_KEY", "x-goog-api-key"),
    ("Bedrock Converse", "AWS_BEARER_TOKEN_BEDROCK", "authorization"), ("Ollama chat", "OLLAMA_API_KEY", "authorization"),
    ("Cohere v2", "CO_API_KEY", "authorization"),
])  # fmt: skip
def test_each_format_is_sent_and_recorded(format, variable, header, monkeypatch):
    monkeypatch.setenv(variable, KEY)
    original = original_in(format)
    with serving(
        lambda call: next(body for end, body in ANSWERS.items() if call.path.endswith(end))
    ) as model:
        sender = Sender(original, model.url + "/")
        (reply,) = sender.send([original.parts])
    (call,) = model.calls
    assert (call.path, call.body, call.headers[header].removeprefix("Bearer ")) == (
        PATHS[format],
        REQUESTS[format],
        KEY,
    )
    assert not reply.error and any("好" in block.text for block in reply.blocks)
    trace = ctxtrace.load(sender.trace_id)
    assert trace.meta["origin"] == original.ref
    assert (trace.steps[0].sections[-1].text, trace.steps[0].model) == (
        original.parts[-1].text,
        original.model,
    )


def test_calls_run_eight_at_once_in_order_and_are_priced():
    original, together = asking(), threading.Barrier(8, timeout=20)

    def answer(call):
        if len(model.calls) > 1:
            together.wait()
        return echo(call)

    with serving(answer) as model:
        sender = Sender(original, model.url, max_calls=9)
        replies = sender.send(numbered(original, 12))
        assert sender.send([original.parts]) == []
    assert [reply.blocks[0].text for reply in replies] == list(map(str, range(9)))
    assert (sender.calls, len(model.calls), sender.cost) == (9, 9, pytest.approx(9 * 0.0035))
    assert "authorization" not in model.calls[0].headers


@pytest.mark.parametrize(("max_calls", "calls", "errors"), [(10, 4, 0), (3, 3, 1), (2, 2, 2)])
def test_retries_count_against_the_limit(max_calls, calls, errors):
    original = asking()
    with serving(lambda call: BUSY if len(model.calls) < 3 else echo(call)) as model:
        sender = Sender(original, model.url, max_calls)
        replies = sender.send(numbered(original, 2))
    assert (len(model.calls), sender.errors, sum(bool(reply.error) for reply in replies)) == (
        calls,
        errors,
        errors,
    )


@pytest.mark.parametrize(
    "answer", [(429, BUSY[1], {"retry-after": "3600"}), (400, {"error": {"message": "Too long."}}, {})]
)
def test_a_call_that_waiting_will_not_mend_is_one_error(answer):
    original = asking()
    with serving(lambda call: answer) as model:
        (reply,) = Sender(original, model.url).send([original.parts])
    assert (reply.error, len(model.calls)) == (answer[1]["error"]["message"], 1)


@pytest.mark.parametrize(("answer", "words"), [
    ((401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}, {}), "Check OPENAI_API_KEY"),
    ((400, [{"error": {"message": "API key not valid."}}], {}), "API key not valid"),
    ((404, {"error": {"message": "The model does not exist"}}, {}), "does not exist"),
    ((429, {"error": {"message": "No more.", "code": "insufficient_quota"}}, {}), "No more"),
    ((307, b"", {"location": "/elsewhere"}), "never followed"),
    ((200, f"<html>{KEY}</html>".encode(), {}), "not a model's reply"),
])  # fmt: skip
def test_a_hopeless_call_is_the_last_and_never_shows_the_key(answer, words, monkeypatch, traces):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    original = asking()
    with serving(lambda call: answer) as model, pytest.raises(CtxtraceError, match=words) as raised:
        Sender(original, model.url).send([original.parts] * 20)
    assert len(model.calls) == 1
    assert not any(
        KEY in text for text in (str(raised.value), *(file.read_text() for file in traces.rglob("*.jsonl")))
    )


@pytest.mark.parametrize(("body", "is_failure"), [
    ({"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 0}}, True),
    ({"candidates": [], "usageMetadata": {"promptTokenCount": 900}}, True),
    ({"object": "response", "output": [], "usage": {"input_tokens": 900}}, True),
    ({"choices": [{"message": {"content": ""}}], "usage": {"prompt_tokens": 900}}, False),
])  # fmt: skip
def test_a_reply_with_no_message_is_a_failed_call_that_is_still_paid_for(body, is_failure):
    original = asking()
    with serving(lambda call: body) as model:
        sender = Sender(original, model.url)
        (reply,) = sender.send([original.parts])
    assert ("holds no message" in (reply.error or ""), sender.errors) == (is_failure, is_failure)
    assert ctxtrace.load(sender.trace_id).steps[0].answer.error == reply.error and sender.cost > 0


def test_a_chat_request_for_a_model_of_the_responses_api_goes_only_to_a_gateway():
    original = Original(asking().step, "gpt-5-codex", may_change_format=True)
    with pytest.raises(CtxtraceError, match="'gpt-5-codex' only through its Responses API"):
        address_for(original.writer, None)
    assert address_for(original.writer, "http://127.0.0.1:9/v1").url.endswith(":9/v1/chat/completions")


def test_an_address_that_does_not_answer():
    original = asking()
    with socket.socket() as closed, pytest.raises(CtxtraceError, match="cannot be reached"):
        closed.bind(("127.0.0.1", 0))
        Sender(original, f"http://127.0.0.1:{closed.getsockname()[1]}").send([original.parts])


def test_ctrl_c_keeps_the_replies_that_have_come():
    original, over = asking(), threading.Event()

    def answer(call):
        if len(model.calls) > 1:
            _thread.interrupt_main()
            over.wait(20)
        return echo(call)

    with serving(answer) as model:
        sender = Sender(original, model.url)
        first, second = sender.send(numbered(original, 2))
        over.set()
        assert sender.send([original.parts]) == [None]
    assert (first.blocks[0].text, second, sender.interrupted, len(model.calls)) == ("0", None, True, 2)


def test_only_the_user_chooses_the_address(monkeypatch):
    """Making a sender sends nothing."""
    with pytest.raises(CtxtraceError, match="OPENAI_API_KEY"):
        Sender(asking())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Sender(asking()).address == "https://api.openai.com/v1/chat/completions"
    for model in ("deepseek-chat", "gpt-oss-20b", "openai/gpt-4o"):
        with pytest.raises(CtxtraceError, match="--base-url"):
            Sender(asking(model))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert Sender(asking("deepseek-chat")).address == "http://127.0.0.1:1/v1/chat/completions"
    assert Sender(asking(), "http://localhost:2").address == "http://localhost:2/chat/completions"
    monkeypatch.setenv("OLLAMA_HOST", "localhost")
    assert Sender(original_in("Ollama chat")).address == "http://localhost:11434/api/chat"


@pytest.mark.parametrize("url", ["", "localhost:80", "ftp://localhost", "http://me:word@localhost", "http://localhost?key=word", "http://[::1", "http://localhost:x"])  # fmt: skip
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(CtxtraceError, match="--base-url") as raised:
        Sender(asking(), url)
    assert "localhost" not in str(raised.value)


@pytest.mark.parametrize(("format", "name", "path"), [
    ("Gemini generateContent", "../x?y#z", "/v1beta/models/..%2Fx%3Fy%23z:generateContent"),
    ("Bedrock Converse", "..", "/model/%2E%2E/converse"),
])  # fmt: skip
def test_a_models_name_stays_one_segment_of_the_path(format, name, path):
    original = Original(original_in(format).step, name)
    with serving(lambda call: completion("Hi")) as model:
        Sender(original, model.url).send([original.parts])
    assert model.calls[0].path == path


def test_the_calls_are_recorded_apart_and_under_the_privacy_settings(traces):
    original = asking()
    with serving(lambda call: completion("Ticket T-1234")) as model:
        ctxtrace.configure(redact=[r"T-\d+"])
        sender = Sender(original, model.url)
        assert "T-1234" not in sender.send([original.parts])[0].blocks[0].text
        assert "T-1234" not in ctxtrace.load(sender.trace_id).steps[0].reply[0].text
        assert ctxtrace.load().id == original.step.trace.id
        ctxtrace.configure(disable=True)
        unrecorded = Sender(original, model.url)
        assert unrecorded.send([original.parts]) and unrecorded.trace_id is None


def test_a_behaviour_is_looked_for_in_words_and_calls_but_not_in_thoughts():
    call = {"id": "c", "function": {"name": "refund", "arguments": '{"why": "\\u9000\\u6b3e"}'}}
    reply = read_reply(
        Outcome(
            {"role": "assistant", "content": "Sure.", "reasoning_content": "Never.", "tool_calls": [call]}
        )
    )
    flags = [
        ("Sure", None),
        (None, "refund"),
        (None, "refund:退款"),
        ("Never", None),
        ("why", None),
        (None, "refun"),
        (None, "refund:x"),
    ]
    assert [Behaviour.from_flags(*each).shown_in(reply) for each in flags] == [True] * 3 + [False] * 4
    for bad in ((None, None), ("a", "b"), ("(", None), ("a*", None), (None, ":x")):
        with pytest.raises(CtxtraceError):
            Behaviour.from_flags(*bad)


@pytest.mark.parametrize(("hits", "total", "interval"), [(0, 0, (0, 1)), (0, 10, (0, 0.2775)), (5, 5, (0.5655, 1)), (81, 263, (0.2553, 0.3662))])  # fmt: skip
def test_wilsons_interval(hits, total, interval):
    assert Rate(hits, total).interval == pytest.approx(interval, abs=1e-4)

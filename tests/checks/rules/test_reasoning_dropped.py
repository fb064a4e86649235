import pytest
from support import assistant, replayed, tool_turn, user

import ctxtrace

ASK = user("Is the pass open?")
CALL, RESULT = tool_turn("road", {}, "open", "c1")
USE = {"type": "tool_use", "id": "c1", "name": "road", "input": {}}
USED = user([{"type": "tool_result", "tool_use_id": "c1", "content": "open"}])
THOUGHT = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "c2ln"}
TOOL_USE = {"toolUse": {"toolUseId": "c1", "name": "road", "input": {}}}
REASONING = {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "c2ln"}}}
FUNCTION = {"functionCall": {"name": "road", "args": {}}}
SIGNED = FUNCTION | {"thoughtSignature": "c2ln"}
ANSWER = {"role": "user", "parts": [{"functionResponse": {"name": "road", "response": {"open": True}}}]}
GOOGLE = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


def verdict(name, reply, *after, field="messages", then=None):
    first = {"parts": {field: [ASK]}, "model": name, "response": reply}
    (trace,) = replayed([first, {"parts": {field: [ASK, *after]}, "model": then or name}])
    return ctxtrace.check(trace).verdicts["reasoning-dropped"]


@pytest.mark.parametrize("content", [True, False])
@pytest.mark.parametrize(
    ("name", "reply", "stripped", "result"),
    [
        ("claude-sonnet-4-5", assistant([THOUGHT, USE]), assistant([USE]), USED),
        ("claude-sonnet-4-5", assistant([THOUGHT, REDACTED, USE]), assistant([THOUGHT, USE]), USED),
        ("claude-opus-4-6", assistant([THOUGHT, USE]), assistant([THOUGHT | {"signature": None}, USE]), USED),
        ("us.anthropic.claude-opus-4-6", assistant([REASONING, TOOL_USE]), assistant([TOOL_USE]), USED),
        ("gemini-3-flash", model(SIGNED), model(FUNCTION), ANSWER),
        ("deepseek-v3.2", CALL | {"reasoning_content": "先查路况。"}, CALL, RESULT),
    ],
)
def test_what_each_provider_needs_back(name, reply, stripped, result, content):
    ctxtrace.configure(content=content)
    assert verdict(name, reply, reply, result) == "pass"
    assert verdict(name, reply, stripped, result) == "warn"
    assert verdict(name, reply, stripped, result, assistant("It is."), user("And tomorrow?")) == "skip"


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("anthropic/claude-opus-4.6", {"reasoning": "Look.", "reasoning_details": [{"signature": "c2ln"}]}),
        ("claude-opus-4-6", {"thinking_blocks": [THOUGHT]}),
        ("gemini-3.1-pro", {"tool_calls": [CALL["tool_calls"][0] | GOOGLE]}),
    ],
)
def test_signatures_in_the_chat_format(name, extra):
    assert verdict(name, CALL | extra, CALL | extra, RESULT) == "pass"
    assert verdict(name, CALL | extra, CALL, RESULT) == "warn"


@pytest.mark.parametrize("name", ["gpt-5", "qwen3-32b", "deepseek-r1-distill-llama-70b"])
def test_other_models_do_without(name):
    assert verdict(name, CALL | {"reasoning_content": "Look."}, CALL, RESULT) == "skip"


def test_nothing_is_owed_that_was_not_given():
    assert verdict("claude-opus-4-6", assistant([USE]), assistant([USE]), USED) == "skip"
    reply = assistant([THOUGHT, USE])
    assert verdict("claude-opus-4-6", reply, assistant([USE]), USED, then="claude-haiku-4-5") == "skip"


def test_gemini_3_signs_the_first_call_of_every_reply():
    assert verdict("gemini-3-pro", None, model(FUNCTION), ANSWER, field="contents") == "warn"
    assert verdict("gemini-3-pro", None, model(SIGNED, FUNCTION), ANSWER, ANSWER, field="contents") == "pass"
    assert verdict("gemini-2.5-pro", model(SIGNED), model(FUNCTION), ANSWER, field="contents") == "skip"

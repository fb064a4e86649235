import json

import pytest
from importers.parcel import ANSWER, ASK, CALL, RESULT, SHOWN, SYSTEM, TOOL, completion, said
from importers.rebuilt import LOGS, opened, reported, shown

import ctxtrace

MESSAGES = [SYSTEM, ASK, CALL, RESULT]
PROMPT, QUESTION = SYSTEM["content"], ASK["content"]


def span(inputs, outputs=None, id="s", parent=None, name="chat", kind="CHAT_MODEL", **more):
    """A span as version 2 writes it."""
    own = {"traceRequestId": "tr", "spanType": kind, "spanInputs": inputs, "spanOutputs": outputs}
    attributes = {f"mlflow.{key}": value for key, value in own.items()} | more
    record = {"name": name, "context": {"trace_id": "0x1", "span_id": id}, "parent_id": parent}
    return record | {"attributes": {key: json.dumps(value) for key, value in attributes.items()}}


def traced(*spans):
    return opened({"info": {"request_id": "tr"}, "data": {"spans": spans}})


def test_a_version_3_trace_counts_cached_tokens_once():
    trace = ctxtrace.load(LOGS / "mlflow" / "parcel.json")
    assert (trace.id, reported(trace), trace.steps[1].answer.usage.cached) == ("tr-parcel", [40, 60], 10)
    assert (shown(trace.steps[1]), said(trace.steps[1])) == (SHOWN, ["It is in Leeds."])


def blocks(role, text, **extra):
    return {"role": role, "blocks": [{"block_type": "text", "text": text}], "additional_kwargs": extra}


LANGCHAIN = [
    {"type": "system", "content": PROMPT},
    {"type": "human", "content": QUESTION},
    {"type": "ai", "content": "", "tool_calls": [{"id": "c1", "name": "track", "args": {"id": 7}}]},
    {"type": "tool", "content": "In Leeds", "tool_call_id": "c1"},
]
PYDANTIC_AI = [
    {"kind": "request", "instructions": "Older.", "parts": [{"part_kind": "user-prompt", "content": QUESTION}]},
    {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "track", "args": '{"id": 7}'}]},
    {"kind": "request", "instructions": PROMPT, "parts": [{"part_kind": "tool-return", "tool_name": "track", "content": "In Leeds"}]},
]  # fmt: skip
LLAMA_INDEX = [
    blocks("system", PROMPT),
    blocks("user", QUESTION),
    blocks("assistant", "", tool_calls=CALL["tool_calls"]),
    blocks("tool", "In Leeds", tool_call_id="c1"),
]
AUTOGEN = [
    {"type": "SystemMessage", "content": PROMPT},
    {"type": "UserMessage", "content": QUESTION},
    {"type": "AssistantMessage", "content": [{"id": "c1", "name": "track", "arguments": '{"id": 7}'}]},
    {"type": "FunctionExecutionResultMessage", "content": [{"call_id": "c1", "content": "In Leeds"}]},
]
OMITTED = "<openai.Omit object at 0x7f>"
TEXT = ANSWER["content"]


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        ({"model": "m", "messages": MESSAGES, "previous_response_id": OMITTED, "tools": ["<function track at 0x7f>"]}, completion()),
        ([LANGCHAIN], {"generations": [[{"message": {"type": "ai", "content": TEXT}}]]}),
        ({"messages": PYDANTIC_AI}, {"kind": "response", "parts": [{"part_kind": "text", "content": TEXT}]}),
        ({"messages": LLAMA_INDEX}, {"message": blocks("assistant", TEXT)}),
        ({"messages": AUTOGEN}, {"finish_reason": "stop", "content": TEXT}),
        ({"prompt": None, "messages": MESSAGES}, [TEXT]),
        ({"prompt": {"system": PROMPT, "messages": MESSAGES[1:]}}, {"message": ANSWER}),
        ({"modelId": "m", "body": json.dumps({"messages": MESSAGES})}, {"body": ANSWER}),
    ],
    ids=["openai", "langchain", "pydantic-ai", "llama-index", "autogen", "dspy", "newer-dspy", "bedrock"],
)  # fmt: skip
def test_each_library_gives_the_same_context(inputs, outputs):
    (step,) = traced(span(inputs, outputs, **{"mlflow.chat.tools": [TOOL]})).steps
    assert (shown(step), said(step), step.trace.run.origin.exact) == (SHOWN, [TEXT], True)


def test_wrappers_and_token_counting_are_not_calls():
    asked = {"model": "m", "messages": MESSAGES}
    trace = traced(
        span(None, id="root", kind="CHAIN"),
        span(None, id="agent", parent="root", name="tracker", kind="AGENT"),
        span({"message": QUESTION}, completion(), id="outer", parent="agent"),
        span(asked, completion(), id="inner", parent="outer"),
        span(asked, id="count", name="Models.count_tokens", kind="LLM"),
    )
    assert [(step.lane, shown(step)) for step in trace.steps] == [("tracker", SHOWN[1:])]


def test_the_responses_usage_wins_where_mlflows_leaves_out_the_cache():
    reply = ANSWER | {"usage": {"input_tokens": 4, "cache_read_input_tokens": 56}}
    assert reported(traced(span(MESSAGES, reply, **{"mlflow.chat.tokenUsage": {"input_tokens": 4}}))) == [60]


@pytest.mark.parametrize(
    "spans",
    [
        [span({"question": QUESTION}, TEXT)],
        [span(None, id="root", name="claude_code_conversation", kind="AGENT"), span([RESULT], TEXT)],
    ],
)
def test_inputs_that_are_not_the_whole_context_are_not_called_exact(spans):
    assert "content" in traced(*spans).run.origin.lacks

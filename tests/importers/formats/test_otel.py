import json

import pytest
from importers.parcel import ANSWER, ASK, CALL, RESULT, SHOWN, SYSTEM, TOOL, completion, said
from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace

MESSAGES = [SYSTEM, ASK, CALL, RESULT]
CHAT = {"gen_ai.operation.name": "chat"}
ASKED = CHAT | {"gen_ai.input.messages": json.dumps([ASK])}


def span(attributes, id="s", parent=None, start=1, end=9, **more):
    times = {"start_time": start, "end_time": end}
    return {"trace_id": "t", "span_id": id, "parent_id": parent, "attributes": attributes} | times | more


def used(tokens):
    return {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": tokens // 10}


def numbered(prefix, *items):
    return {f"{prefix}.{at}.{key}": value for at, item in enumerate(items) for key, value in item.items()}


def test_an_otlp_export():
    trace = ctxtrace.load(LOGS / "otel" / "parcel.json")
    assert (trace.id, reported(trace)) == ("abcdef" * 5 + "ab", [40, 60])
    assert list(map(shown, trace.steps)) == [SHOWN[:3], SHOWN]
    assert [step.lane for step in trace.steps] == ["tracker"] * 2
    assert (trace.run.origin.exact, trace.steps[1].answer.usage.cached) == (True, 32)


INFERENCE = [
    {"message.role": "system", "message.content": SYSTEM["content"]},
    {
        "message.role": "user",
        "message.contents.0.message_content.type": "text",
        "message.contents.0.message_content.text": ASK["content"],
    },
    {
        "message.role": "assistant",
        "message.tool_calls.0.tool_call.id": "c1",
        "message.tool_calls.0.tool_call.function.name": "track",
        "message.tool_calls.0.tool_call.function.arguments": '{"id": 7}',
    },
    {"message.role": "tool", "message.tool_call_id": "c1", "message.content": "In Leeds"},
]
LEGACY = [
    SYSTEM,
    {"role": "user", "content": json.dumps([{"type": "text", "text": ASK["content"]}])},
    {
        "role": "assistant",
        "tool_calls.0.id": "c1",
        "tool_calls.0.name": "track",
        "tool_calls.0.arguments": '{"id": 7}',
    },
    RESULT,
]
VERCEL = [
    SYSTEM,
    ASK,
    {
        "role": "assistant",
        "content": [{"type": "tool-call", "toolCallId": "c1", "toolName": "track", "input": {"id": 7}}],
    },
    {
        "role": "tool",
        "content": [
            {"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "In Leeds"}}
        ],
    },
]
EVENTS = [(f"gen_ai.{message['role']}.message", message) for message in MESSAGES] + [
    ("gen_ai.choice", {"message": ANSWER})
]
TOOLED = CHAT | used(60) | {"gen_ai.tool.definitions": [TOOL]}


@pytest.mark.parametrize(
    "records",
    [
        [
            span(
                {
                    "openinference.span.kind": "LLM",
                    "llm.token_count.prompt": "60",
                    "llm.tools.0.tool.json_schema": json.dumps(TOOL),
                    "output.value": ANSWER["content"],
                }
                | numbered("llm.input_messages", *INFERENCE)
            )
        ],
        [
            span(
                {
                    "llm": {
                        "input_messages": INFERENCE,
                        "output_messages": [{"message": ANSWER}],
                        "tools": [{"tool": {"json_schema": TOOL}}],
                        "token_count": {"prompt": 60},
                    }
                }
            )
        ],
        [
            span(
                {
                    "openinference.span.kind": "LLM",
                    "input.value": json.dumps({"model": "m", "messages": MESSAGES, "tools": [TOOL]}),
                    "output.value": json.dumps(completion()),
                }
            )
        ],
        [
            span(
                {"gen_ai.usage.prompt_tokens": 60, "llm.request.functions.0.name": "track"}
                | numbered("gen_ai.prompt", *LEGACY)
                | numbered("gen_ai.completion", ANSWER)
            )
        ],
        [
            span(
                {
                    "ai.operationId": "ai.generateText.doGenerate",
                    "ai.prompt.messages": json.dumps(VERCEL),
                    "ai.prompt.tools": [json.dumps(TOOL)],
                    "ai.response.text": ANSWER["content"],
                    "ai.usage.promptTokens": 60,
                }
            )
        ],
        [
            span(
                {
                    "request_data": json.dumps({"model": "m", "messages": MESSAGES, "tools": [TOOL]}),
                    "response_data": json.dumps({"message": ANSWER, "usage": {"prompt_tokens": 60}}),
                }
            )
        ],
        [span(TOOLED | {"events": json.dumps([fields | {"event.name": name} for name, fields in EVENTS])})],
        [
            span(
                TOOLED,
                events=[
                    {"name": name, "attributes": {"gen_ai.event.content": json.dumps(fields)}}
                    for name, fields in EVENTS
                ],
            )
        ],
        [
            span(
                TOOLED,
                events=[
                    {
                        "name": "gen_ai.content",
                        "attributes": {
                            "gen_ai.prompt": json.dumps(MESSAGES),
                            "gen_ai.completion": json.dumps([ANSWER]),
                        },
                    }
                ],
            )
        ],
        [
            span(TOOLED),
            {
                "resourceLogs": [
                    {
                        "scopeLogs": [
                            {
                                "logRecords": [
                                    {
                                        "traceId": "t",
                                        "spanId": "s",
                                        "eventName": name,
                                        "body": {"stringValue": json.dumps(fields)},
                                    }
                                    for name, fields in EVENTS
                                ]
                            }
                        ]
                    }
                ]
            },
        ],
    ],
)
def test_each_convention_is_the_same_call(records):
    (step,) = opened(*records).steps
    assert (shown(step), said(step), step.total) == (SHOWN, ["It is in Leeds."], 60)


@pytest.mark.parametrize(
    "record",
    [
        {
            "data": [
                {
                    "traceID": "t",
                    "spans": [
                        {
                            "traceID": "t",
                            "spanID": "s",
                            "references": [],
                            "startTime": 1760000000000000,
                            "duration": 5,
                            "tags": [
                                {"key": key, "type": "string", "value": value} for key, value in ASKED.items()
                            ],
                        }
                    ],
                }
            ]
        },
        {
            "batches": [
                {
                    "instrumentationLibrarySpans": [
                        {
                            "spans": [
                                {
                                    "traceId": "t",
                                    "spanId": "s",
                                    "startTimeUnixNano": 1760000000 * 10**9,
                                    "attributes": [
                                        {"key": key, "value": {"stringValue": value}}
                                        for key, value in ASKED.items()
                                    ],
                                }
                            ]
                        }
                    ]
                }
            ]
        },
        {
            "context": {"trace_id": "0xt", "span_id": "0xs"},
            "start_time": "2025-10-09T08:53:20Z",
            "attributes": ASKED,
        },
        [{"traceId": "t", "id": "s", "timestamp": 1760000000000000, "tags": ASKED}],
        {"context.trace_id": "t", "context.span_id": "s", "start_time": 1760000000000}
        | {f"attributes.{key}": value for key, value in ASKED.items()},
    ],
)
def test_each_envelope(record):
    trace = opened(record)
    assert (trace.id, trace.steps[0].call.time, shown(trace.steps[0])) == ("t", 1760000000, [SHOWN[2]])


@pytest.mark.parametrize(
    ("spans", "calls"),
    [
        ([span(ASKED | used(40), "outer"), span(CHAT | used(40), parent="outer")], [40]),
        ([span(ASKED | used(40), "outer"), span(CHAT, parent="outer")], [40]),
        (
            [
                span(CHAT | used(100), "sum"),
                span(ASKED | used(40), "a", "sum"),
                span(ASKED | used(60), "b", "sum", 2),
            ],
            [40, 60],
        ),
        ([span(ASKED | used(40), "caller"), span(ASKED | used(90), "delegated", "caller", 2)], [40, 90]),
        ([span(CHAT | used(40), "sibling"), span(ASKED | used(40))], [40]),
        ([span(ASKED | used(40), "parallel"), span(ASKED | used(40))], [40, 40]),
        ([span(ASKED | used(40)), span({"gen_ai.operation.name": "embeddings"} | used(10), "e")], [40]),
    ],
)
def test_a_call_counts_once_with_its_content(spans, calls):
    trace = opened(*spans)
    assert (reported(trace), trace.run.origin.lacks) == (calls, ())


@pytest.mark.parametrize(
    ("attributes", "kept"),
    [
        ({}, []),
        ({"gen_ai.input.messages": json.dumps(MESSAGES[:2])[:-9]}, [SHOWN[1]]),
        ({"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text"}]}]}, ["other: "]),
        ({"gen_ai.prompt.5.role": "user", "gen_ai.prompt.5.content": ASK["content"]}, [SHOWN[2]]),
        ({"input.value": "__REDACTED__"}, ["user: __REDACTED__"]),
    ],
)
def test_content_that_is_absent_or_cut_is_said_to_be(attributes, kept):
    trace = opened(span(CHAT | used(900) | attributes))
    assert (shown(trace.steps[0]), reported(trace)) == (kept, [900])
    assert (trace.run.origin.exact, trace.run.origin.lacks) == (False, ("content",))


def test_messages_are_ordered_by_number():
    attributes = numbered("gen_ai.prompt", *({"content": str(at)} for at in range(12)))
    (step,) = opened(span(dict(sorted(attributes.items())))).steps
    assert [section.text for section in step.sections] == list(map(str, range(12)))


def test_a_failed_span_is_a_failed_call():
    (step,) = opened(span(ASKED, status={"code": 2, "message": "rate limited"})).steps
    assert step.answer.error == "rate limited"


SERVED = "gpt-5-2025-08-07"
BY_ALIAS = ASKED | used(2000) | {"gen_ai.request.model": "prod"}


@pytest.mark.parametrize(
    ("attributes", "served"),
    [
        ({"gen_ai.response.model": SERVED}, SERVED),
        ({"llm.response.model_name": SERVED}, SERVED),
        ({"ai.response.model": SERVED}, SERVED),
        ({"output.value": json.dumps({"model": SERVED, "choices": [{"message": ANSWER}]})}, SERVED),
        ({"langfuse.observation.output": ANSWER | {"response_metadata": {"model_name": SERVED}}}, SERVED),
        ({"output.value": json.dumps({"make": "Ford", "model": "Focus"})}, None),
        ({"gen_ai.response.model": 5}, None),
    ],
)
def test_the_model_that_answered_is_kept_beside_the_alias(attributes, served):
    (step,) = opened([span(BY_ALIAS | attributes)]).steps
    assert (step.model, step.answer.model) == ("prod", served)


def test_the_model_that_answered_may_be_in_another_span_of_the_call():
    outer = span(BY_ALIAS | {"gen_ai.response.model": SERVED}, "outer")
    (step,) = opened([outer, span(BY_ALIAS, parent="outer")]).steps
    assert (step.model, step.answer.model) == ("prod", SERVED)


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "call_llm", "gen_ai.input.messages": json.dumps(MESSAGES)},
        CHAT | {"input.value": json.dumps({"args": [MESSAGES], "kwargs": {"stop": ["Done"]}})},
        CHAT | {"input.value": json.dumps({"args": [], "kwargs": {"messages": MESSAGES}})},
    ],
)
def test_a_span_that_wraps_a_function_gives_its_messages(attributes):
    assert list(map(shown, opened(span(attributes)).steps)) == [SHOWN[1:]]


def test_traces_may_be_kept_under_any_names():
    traces = {"version": 1, "first": [span(ASKED)], "second": {"spans": [span(ASKED, trace_id="u")]}}
    assert opened(traces).run.origin.format == "otel"
    assert len(ctxtrace.load_all("log.jsonl")) == 2


def monocle(messages, response):
    fields = {
        "data.input": {"input": list(map(json.dumps, messages))},
        "data.output": {"response": json.dumps(response)},
        "metadata": {"prompt_tokens": 60},
    }
    events = [{"name": name, "attributes": attributes} for name, attributes in fields.items()]
    call = span({"span.type": "inference.framework", "entity.2.name": "gpt-4o"}, events=events)
    return opened([call, span({"span.type": "inference.modelapi"}, "inner", "s")])


def test_monocle_keeps_content_in_events_and_abridges_tools():
    asked = [{"system": SYSTEM["content"]}, {"human": ASK["content"]}]
    call = {"name": "track", "args": {"id": 7}, "type": "tool_call"}
    trace = monocle(asked, {"ai": call})
    assert (reported(trace), said(trace.steps[0]), trace.run.origin.exact) == ([60], ['{"id": 7}'], True)
    trace = monocle([*asked, {"ai": json.dumps([call])}, {"tool": "In Leeds"}], {"ai": "Leeds"})
    assert (shown(trace.steps[0]), trace.run.origin.exact) == (SHOWN[1:], False)


@pytest.mark.parametrize(("start", "calls"), [(2, [1]), (20, [1, 1])])
def test_a_call_that_monocle_repeats_in_a_trace_of_its_own_counts_once(start, calls):
    events = [
        {"name": "data.input", "attributes": {"input": [json.dumps({"user": "Hi"})]}},
        {"name": "metadata", "attributes": {"prompt_tokens": 60, "completion_tokens": 6}},
    ]
    repeat = span({"span.type": "inference"}, start=start, end=start + 5, events=events, trace_id="m")
    traces = ctxtrace.load_all(saved([repeat, span(ASKED | used(60))]))
    assert [len(trace.steps) for trace in traces] == calls and "t" in [trace.id for trace in traces]


def adot_record(inputs, *outputs):
    replies = [{"role": "assistant", "content": content} for content in outputs]
    body = {"input": {"messages": inputs}, "output": {"messages": replies}}
    return {"traceId": "t", "spanId": "s", "attributes": {}, "body": body}


def test_adot_keeps_content_in_a_log_record():
    wire = {"role": "user", "content": json.dumps({"model": "m", "messages": MESSAGES})}
    (step,) = opened(span(CHAT), adot_record([wire, SYSTEM, ASK], json.dumps(completion()))).steps
    assert (shown(step), said(step), step.trace.run.origin.exact) == (SHOWN[1:], ["It is in Leeds."], True)
    with pytest.raises(ctxtrace.CtxtraceError, match="aws/spans"):
        opened(adot_record([ASK], "Leeds"))


def test_adot_loses_the_order_of_earlier_replies():
    asked = {"role": "user", "content": {"content": '[{"text": "And 8?"}]'}}
    (step,) = opened(span(CHAT), adot_record([asked], {"content": "Leeds"}, {"message": "York"})).steps
    assert (shown(step), said(step), step.trace.run.origin.exact) == (["user: And 8?"], ["York"], False)

import json

import pytest
from importers.parcel import ASK, CALL, RESULT, SHOWN, SYSTEM, TOOL, said
from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace

GENERATION = {"id": "g", "trace_id": "t", "type": "GENERATION", "start_time": "2025-10-09 09:00:00+00:00"}
MESSAGES = [SYSTEM, ASK, CALL, RESULT]


def test_an_export_from_the_ui():
    trace = ctxtrace.load(LOGS / "langfuse" / "parcel.json")
    assert (trace.id, reported(trace), trace.run.meta) == ("parcel", [40, 60], {"release": "v2"})
    assert (shown(trace.steps[1]), said(trace.steps[1])) == (SHOWN, ["It is in Leeds."])


@pytest.mark.parametrize(
    "record",
    [
        GENERATION | {"input": {"messages": MESSAGES, "tools": [TOOL]}},
        {
            "data": [GENERATION | {"input": MESSAGES, "metadata": json.dumps({"tools": [json.dumps(TOOL)]})}],
            "meta": {},
        },
        {
            "id": "t",
            "observations": [GENERATION | {"input": MESSAGES, "model_parameters": {"tools": [TOOL]}}],
        },
    ],
)
def test_each_export_of_the_api(record):
    assert list(map(shown, opened(record).steps)) == [SHOWN]


@pytest.mark.parametrize(
    ("usage", "whole", "cached"),
    [
        ({"usage": {"input": 90}}, 90, 0),
        ({"promptTokens": 90}, 90, 0),
        ({"usageDetails": {"input": 10, "input_cached_tokens": 80, "output": 5, "total": 95}}, 90, 80),
        ({"usageDetails": {"input": 90, "input_cache_read": 80, "output": 5, "total": 95}}, 90, 80),
        (
            {"usageDetails": {"input": 3, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 7}},
            90,
            80,
        ),
    ],
)
def test_a_generation_without_input_keeps_its_usage(usage, whole, cached):
    trace = opened(GENERATION | usage | {"input": None})
    assert (trace.steps[0].total, trace.steps[0].answer.usage.cached) == (whole, cached)
    assert trace.run.origin.lacks == ("content",)


def test_the_traces_of_a_session_are_one_run():
    traces = [
        {"sessionId": session, "observations": [GENERATION | {"trace_id": id, "input": id}]}
        for id, session in [("a", "chat"), ("b", "chat"), ("c", None)]
    ]
    assert {trace.id: len(trace.steps) for trace in ctxtrace.load_all(saved(traces))} == {"chat": 2, "c": 1}


def observed(id, attributes, **fields):
    return GENERATION | {"id": id, "metadata": {"attributes": attributes}} | fields


def test_a_call_that_only_langchains_extra_fields_hold_is_kept():
    call = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": CALL["tool_calls"]}}
    (step,) = opened(GENERATION | {"input": [SYSTEM, ASK, call, RESULT], "output": call}).steps
    assert (shown(step), said(step)) == (SHOWN[1:], ['{"id": 7}'])


def test_vercels_wrapper_is_no_second_call_whatever_langfuse_estimated_for_it():
    calls = [{"toolCallId": "c1", "toolName": "track", "input": '{"id": 7}'}]
    outer = observed("a", {"ai.operationId": "ai.generateText"}, usage={"input": 14, "output": 4})
    inner = observed("b", {}, parent_observation_id="a", input=[ASK], output=calls, usage={"input": 62})
    trace = opened([outer, inner])
    assert (reported(trace), said(trace.steps[0])) == ([62], ['{"id": 7}'])


def test_beeais_events_after_the_start_are_no_calls():
    events = [observed(name, {}, name=f"backend.openai.chat.{name}-16") for name in ("success", "finish")]
    assert (
        len(opened([observed("a", {}, name="backend.openai.chat.start-16", input=[ASK]), *events]).steps) == 1
    )


def test_a_response_id_given_as_the_conversation_brings_in_the_history():
    asked = observed("a", {"gen_ai.response.id": "resp_1"}, input=[ASK], output=CALL)
    continued = observed("b", {"gen_ai.conversation.id": "resp_1"}, input=[RESULT])
    assert shown(opened([asked, continued]).steps[1]) == SHOWN[2:]

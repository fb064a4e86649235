import pytest
from importers.rebuilt import LOGS, opened, records_in, reported, saved, shown

import ctxtrace

REQUEST = {"type": "llm.request", "kind": "loop", "model": "kimi-k2"}


def user(text, kind="user"):
    message = {"role": "user", "content": [{"type": "text", "text": text}], "origin": {"kind": kind}}
    return {"type": "context.append_message", "message": message}


def loop(kind, **fields):
    return {"type": "context.append_loop_event", "event": {"type": kind, **fields}}


def step(text, *events):
    said = loop("content.part", part={"type": "text", "text": text})
    return [loop("step.begin"), REQUEST, said, *events, loop("step.end")]


def tool(**result):
    call = loop("tool.call", toolCallId="a", name="Read", args={})
    return [call, loop("tool.result", toolCallId="a", result=result)]


def test_usage_that_is_logged_twice_counts_once():
    trace = ctxtrace.load(LOGS / "kimi-code")
    assert (reported(trace), trace.run.origin.lacks) == ([65, 100], ())
    sources = [section.source for section in trace.steps[1].sections]
    assert sources == ["tools", "system", "user", "reasoning", "tool_calls", "tool_results"]


def test_retries_are_one_call_and_an_empty_reply_is_not_kept():
    trace = opened(user("A"), loop("step.begin"), REQUEST, REQUEST, REQUEST, user("B"), *step("b"))
    assert list(map(shown, trace.steps)) == [["user: A"], ["history: A", "user: B"]]


def test_a_reminder_waits_for_the_result_which_has_its_status_and_note():
    call, result = tool(output="No file", isError=True, note="Try ls")
    trace = opened(user("A"), *step("a", call, user("Mind the plan", "injection"), result), *step("b"))
    assert shown(trace.steps[1])[-2:] == [
        "tool_results: <system>ERROR: Tool execution failed.</system>\nNo file\nTry ls",
        "other: Mind the plan",
    ]


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ({"keptUserMessageCount": 2}, ["history: A", "history: B", "summary: So far"]),
        ({"keptUserMessageCount": 1}, ["history: B", "summary: So far"]),
        ({}, ["summary: So far", "history: B", "history: b"]),
    ],
)
def test_a_compaction_is_a_call_and_replaces_the_history(kept, expected):
    call = [REQUEST | {"kind": "compaction"}, {"type": "usage.record", "usage": {"inputOther": 30}}]
    applied = {"type": "context.apply_compaction", "summary": "So far", "compactedCount": 2} | kept
    trace = opened(user("A"), *step("a"), user("B"), *step("b"), *call, applied, user("C"), *step("c"))
    assert reported(trace) == [None, None, 30, None]
    assert shown(trace.steps[-1]) == [*expected, "user: C"]


def test_an_undo_drops_the_last_request_even_if_it_was_asked_before():
    undo = {"type": "context.undo", "count": 1}
    trace = opened(user("A"), *step("a"), user("A"), *step("b"), undo, user("C"), *step("c"))
    assert shown(trace.steps[-1]) == ["history: A", "history: a", "user: C"]


def test_a_microcompaction_clears_long_results():
    cleared = {"type": "micro_compaction.apply", "cutoff": 3}
    trace = opened(user("A"), *step("a", *tool(output="word " * 100)), cleared, *step("b"))
    assert shown(trace.steps[-1])[-1] == "tool_results: [Old tool result content cleared]"


def test_subagents_are_lanes_whether_the_file_or_the_folder_is_opened():
    main = saved(records_in(LOGS / "kimi-code/wire.jsonl"), "menu/agents/main/wire.jsonl")
    records = [each | {"time": 1777885206500} for each in (user("Count", "system_trigger"), *step("Two"))]
    saved(records, "menu/agents/agent-0/wire.jsonl")
    for ref in (main, "menu"):
        [trace] = ctxtrace.load_all(ref)
        assert (trace.id, [step.lane for step in trace.steps]) == ("menu", ["main", "agent-0", "main"])
        assert shown(trace.steps[1]) == ["user: Count"]

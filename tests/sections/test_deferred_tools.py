import pytest
from support import assistant, recorded, user

import ctxtrace

REFUND = {"name": "refund", "description": "Refunds take five days. " * 30, "input_schema": {}}
DEFERRED = [REFUND | {"name": name, "defer_loading": True} for name in ("refund", "other")]
FOUND = [{"type": "tool_reference", "tool_name": "refund"}]
NAMED = {"type": "tool_reference", "name": "refund"}
BY_SERVER = [
    assistant(
        [
            {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_bm25", "input": {}},
            {"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": FOUND}},
        ]
    )
]
BY_CLIENT = [
    assistant([{"type": "tool_use", "id": id, "name": "find", "input": {"q": id}} for id in "ab"]),
    *(user([{"type": "tool_result", "tool_use_id": id, "content": FOUND}]) for id in "ab"),
]
ADDED = [{"role": "system", "content": [{"type": "tool_addition", "tool": NAMED}]}]


def request(turns, tools=DEFERRED):
    return {"model": "claude-sonnet-4-6", "messages": [user("Help."), *turns], "tools": tools}


def counted(step):
    return [each.name for each in step.sections if each.source == "tools" and each.tokens > 100]


@pytest.mark.parametrize("content", [True, False])
@pytest.mark.parametrize("turns", [BY_SERVER, BY_CLIENT, ADDED, BY_SERVER + ADDED])
def test_a_deferred_tool_counts_once_from_the_step_that_loads_it(turns, content):
    ctxtrace.configure(content=content)
    trace = recorded(request([]), request(turns), request([*turns, assistant("Found."), user("Go on.")]))
    assert [counted(step) for step in trace.steps] == [[], ["refund"], ["refund"]]
    assert all(step.appended for step in trace.steps[1:])
    assert [found for found in ctxtrace.check(trace).findings if found.severity == "error"] == []


def test_a_tool_that_was_not_deferred_is_not_counted_again():
    assert counted(recorded(request(BY_SERVER, [REFUND])).steps[0]) == ["refund"]


@pytest.mark.parametrize("content", [True, False])
def test_the_search_tool_costs_the_description_that_the_server_adds(content):
    ctxtrace.configure(content=content)
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    assert counted(recorded(request([], [search])).steps[0]) == ["tool_search_tool_bm25"]

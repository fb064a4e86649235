import pytest
from importers.rebuilt import opened
from support import assistant, user

from ctxtrace.importers import pool
from ctxtrace.model import Prefix

MESSAGES = [(assistant if n % 2 else user)(f"Turn {n} is about depot {7 * n}.") for n in range(60)]
ASIDE = [user("Guess my next request."), assistant("Depot 9.")]
TOOLS = [{"name": "track", "description": "Finds a parcel.", "parameters": {"type": "object"}}]


def growing(start, stop):
    return [[[0, end]] for end in range(start, stop, 2)]


def sample(calls):
    messages = MESSAGES + ASIDE
    events = [
        {"event": "model", "model": "gpt-4o", "input_refs": ranges, "tools": TOOLS}
        | {"output": {"choices": [{"message": messages[ranges[-1][1]]}]}}
        for ranges in calls
    ]
    return {"id": 1, "epoch": 1, "target": "", "messages": [], "events": events, "message_pool": messages}


def outline(trace):
    return [
        (step.lane, step.fingerprint, step.sections, step.previous and step.previous.number)
        for step in trace.steps
    ]


@pytest.mark.parametrize("calls", [
    pytest.param(growing(1, 60), id="grows"),
    pytest.param([*growing(1, 42), *growing(41, 60)], id="retry"),
    pytest.param([*growing(1, 42), [[0, 42], [60, 61]], *growing(43, 60)], id="side question"),
    pytest.param([*growing(1, 42), *([[0, 2], [8, end]] for end in range(43, 60, 2))], id="trim"),
    pytest.param([*growing(1, 50), [[0, 38], [60, 61]]], id="rewind"),
])  # fmt: skip
def test_calls_that_share_a_list_give_the_trace_that_separate_lists_give(calls, monkeypatch):
    shared = opened(sample(calls))
    assert sum(isinstance(step.blocks, Prefix) for step in shared.steps) > 5
    monkeypatch.setattr(pool, "FEWEST_SHARED", 1000)
    assert outline(shared) == outline(opened(sample(calls)))

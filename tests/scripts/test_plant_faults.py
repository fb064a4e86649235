import importlib
from itertools import islice

import pytest
from support import ROOT, recorded, system, tool_turn, user

import ctxtrace


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("plant_faults")


def test_each_kind_is_planted_in_real_logs_and_mostly_found(script, corpus):
    traces = ctxtrace.load_all(corpus / "logs" / "tau-bench")
    for kind in script.KINDS.keys() - {"plain text cut anywhere", "result cut at a limit"}:
        hits = [hit for _, hit in islice(script.trials(kind, traces, seed=0), 5)]
        assert len(hits) == 5 and sum(hits) >= 3, kind


def test_an_alarm_that_was_there_already_is_no_hit(script):
    ask = [system("You look things up."), user("List them.")]
    turns = [*tool_turn("list", {}, '{"rows": ["a", "b'), *tool_turn("list", {"n": 1}, f'["{"c" * 200}"]')]
    sound, faulty = recorded(ask, ask + turns[2:]), recorded(ask, ask + turns)
    hits = [
        [hit for _, hit in script.trials("JSON result cut anywhere", [run], 0)] for run in (sound, faulty)
    ]
    assert hits == [[True], [False]]


def test_a_rule_that_is_said_twice_is_counted_and_not_tried(script):
    twice, once = "You must send one parcel to each address.", "Never leave a parcel outside."
    ask = [system(f"{twice} {once}"), user("Please do send one parcel to each address today.")]
    run, skipped = recorded(ask, [*ask, user("Go on.")]), []
    tried = [fault.what for fault, _ in script.trials("constraint deleted, declared", [run], 0, skipped)]
    assert (tried, [fault.what for fault in skipped]) == ([once], [twice])


def test_no_fault_is_planted_in_a_question_or_a_remark(script):
    order = "Keep the run within 90 seconds."
    ask = [
        system("You fix tests."),
        user(f"The run crept up to 217 seconds. Must it take up to 3 tries? {order}"),
    ]
    run = recorded(ask, [*ask, user("Go on.")])
    [(fault, _)] = script.trials("quantity changed, inferred", [run], 0)
    assert fault.what.endswith(order)

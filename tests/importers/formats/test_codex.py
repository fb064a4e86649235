import pytest
from importers.rebuilt import LOGS, opened, records_in, reported, saved, shown

import ctxtrace
from ctxtrace.importers.usual.folders import LOGS_OF

ROLLOUT = LOGS / "codex/rollout-slow-build.jsonl"
HEADER = {"type": "session_meta", "payload": {"id": "run"}}
TURN = {"type": "turn_context", "payload": {"model": "gpt-5"}}


def said(role, text):
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": [{"text": text}]},
    }


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def rollout(order):
    """User, assistant, call, output, turn context, or a digit: a token count of so many thousands."""
    yield HEADER
    for at, letter in enumerate(order):
        id = f"c{order[: at + 1].count(letter)}"
        counts = {"input_tokens": 1000 * int(letter) if letter.isdigit() else 0}
        items = {
            "c": {"type": "function_call", "name": "shell", "arguments": id, "call_id": id},
            "o": {"type": "function_call_output", "output": "ok", "call_id": id},
        }
        if letter in items:
            yield {"type": "response_item", "payload": items[letter]}
        elif letter.isdigit():
            yield event("token_count", info={"total_token_usage": counts, "last_token_usage": counts})
        else:
            yield {"U": said("user", f"Task {at}"), "A": said("assistant", "Done."), "T": TURN}[letter]


def test_calls_are_cut_at_each_run_of_output():
    trace = ctxtrace.load(ROLLOUT)
    assert reported(trace) == [6000, 6040, 6060, 6090, 6061, 6030]
    assert shown(trace.steps[1]) == [
        "system: You fix builds.",
        "memory: # AGENTS.md instructions for /shop\n\nUse make.",
        "user: Why is the build slow?",
        'tool_calls: {"cmd": "make"}',
        "tool_results: compiling a,…5 tokens truncated… done in 90s",
    ]
    assert (trace.id, trace.steps[0].model, trace.steps[0].declared.window) == (
        "slow-build",
        "gpt-5.4",
        258400,
    )


def test_an_abort_a_rollback_and_an_encrypted_compaction():
    steps = ctxtrace.load(ROLLOUT).steps
    assert shown(steps[3])[-3:] == [
        "tool_results: aborted",
        "other: <turn_aborted>\nStopped.\n</turn_aborted>",
        "user: Wait.",
    ]
    assert shown(steps[4])[-2:] == ["history: Nothing is cached.", "user: Turn the cache on."]
    assert shown(steps[5]) == [
        "system: You fix builds.",
        "history: Turn the cache on.",
        "summary: [encrypted summary]",
        "user: Time it again.",
    ]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("TUcc1ooA2", [(1, 1000), (5, 2000)]),
        ("TUccoo1A2", [(1, 1000), (5, 2000)]),
        ("UT1cocoT2A", [(1, 1000), (5, 2000)]),
        ("U1coco2A", [(1, 1000), (5, 2000)]),
        ("TU1co2A3", [(1, 2000), (3, 3000)]),
        ("TUco1coUA2", [(1, 1000), (3, None), (6, 2000)]),
        ("TUco12A3", [(1, 1000), (3, 2000), (3, 3000)]),
    ],
)
def test_usage_finds_its_call_in_each_version_s_order(order, expected):
    trace = opened(*rollout(order))
    assert [
        (len(step.blocks), count) for step, count in zip(trace.steps, reported(trace), strict=True)
    ] == expected


def test_an_old_compaction_keeps_the_requests_and_adds_its_summary():
    compacted = {"type": "compacted", "payload": {"message": "Half done."}}
    trace = opened(*rollout("TUco1"), compacted, said("assistant", "Done."))
    assert shown(trace.steps[-1]) == ["user: Task 1", "summary: Half done."]


def test_a_review_s_findings_are_context_and_no_call():
    review = event("exited_review_mode"), said("assistant", "One bug.")
    trace = opened(HEADER, *review, TURN, said("user", "Fix it."), said("assistant", "Done."))
    assert list(map(shown, trace.steps)) == [["history: One bug.", "user: Fix it."]]


def test_the_first_versions_wrote_items_bare(caplog):
    items = [line["payload"] for line in rollout("UcoA")][1:]
    header = {"id": "old", "timestamp": "2025-08-01T10:00:00Z", "instructions": None}
    trace = opened(header, {"record_type": "state"}, *items, {"type": "hologram"})
    assert shown(trace.steps[1]) == ["user: Task 0", "tool_calls: c1", "tool_results: ok"]
    assert (trace.id, "system prompt" in trace.run.origin.lacks) == ("old", True)
    assert "unknown type: 'hologram' (1)." in caplog.text


def test_a_fork_goes_by_its_own_header():
    fork = {"type": "session_meta", "payload": {"id": "child", "forked_from_id": "slow-build"}}
    trace = opened(fork, *records_in(ROLLOUT))
    assert (trace.id, trace.run.meta, len(trace.steps)) == ("child", {"forked_from": "slow-build"}, 6)


def test_usual_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    names = "archived_sessions/rollout-1.jsonl", "sessions/2026/03/02/rollout-2.jsonl", "history.jsonl"
    paths = [tmp_path / saved([], name) for name in names]
    assert sorted(LOGS_OF["codex"]()) == paths[:2]


def test_a_history_that_lists_the_tools_has_the_prompt_too():
    header = {
        "type": "session_meta",
        "payload": {"id": "run", "base_instructions": {"text": "You fix builds."}},
    }
    tools = {
        "type": "additional_tools",
        "role": "developer",
        "tools": [{"type": "function", "name": "shell"}],
    }
    turns = [said("developer", "You fix builds."), said("user", "Why?"), said("assistant", "Done.")]
    (step,) = opened([header, {"type": "response_item", "payload": tools}, *turns]).steps
    assert [section.source for section in step.sections] == ["tools", "system", "user"]

import shutil

import pytest
from importers.rebuilt import LOGS, opened, records_in, reported, saved, shown

import ctxtrace
from ctxtrace.importers.usual.folders import LOGS_OF

MAIN = LOGS / "claude-code/cart-total.jsonl"
SUBAGENT = LOGS / "claude-code/cart-total/subagents/agent-a41f09c.jsonl"
COUNTS = [20100, 20200, 9100, 9150, 20250, 20270, 20275, 20090]


def edited(uuid, **changes):
    return [line | changes if line.get("uuid") == uuid else line for line in records_in(MAIN)]


def test_a_reply_over_several_lines_is_one_call_with_all_its_results():
    trace = ctxtrace.load(MAIN)
    assert reported(trace) == COUNTS
    assert shown(trace.steps[1]) == [
        "other: Caveat: local commands follow.",
        "user: 修复购物车的总价",
        "other: - deploy: ship the shop",
        "history: 先看代码。",
        'tool_calls: {"file_path": "cart.py"}',
        'tool_calls: {"file_path": "tax.py"}',
        "tool_results: RATE = 0.13",
        "tool_results: total = sum(prices)",
    ]
    assert not trace.run.origin.exact
    assert {"system prompt", "tool definitions"} <= set(trace.run.origin.lacks)


def test_a_microcompaction_clears_only_the_results_that_it_names():
    for step in ctxtrace.load(MAIN).steps[4:7]:
        assert shown(step)[6:8] == [
            "tool_results: RATE = 0.13",
            "tool_results: [Old tool result content cleared]",
        ]


def test_a_rewind_leaves_out_the_abandoned_branch_and_the_api_error():
    abandoned, taken = ctxtrace.load(MAIN).steps[5:7]
    assert shown(abandoned)[-2:] == ["history: 总价漏了税。", "user: 删掉税率"]
    assert shown(taken) == [*shown(abandoned)[:-1], "user: 把税加上"]


KEPT = ["history: 把税加上", "history: 已加上。"]
SUMMARY = ["summary: 购物车总价漏了税，正在修复。"]


@pytest.mark.parametrize(
    ("details", "parent", "expected"),
    [
        ({}, "c2", SUMMARY),
        (
            {"preservedSegment": {"headUuid": "u3", "tailUuid": "a7", "anchorUuid": "c2"}},
            "c2",
            SUMMARY + KEPT,
        ),
        (
            {"preservedSegment": {"headUuid": "u3", "tailUuid": "a7", "anchorUuid": "c2"}},
            "a7",
            SUMMARY + KEPT,
        ),
        (
            {"preservedSegment": {"headUuid": "u3", "tailUuid": "a7", "anchorUuid": "c1"}},
            "c2",
            KEPT + SUMMARY,
        ),
        ({"preservedSegment": {"headUuid": "gone", "tailUuid": "a7", "anchorUuid": "c2"}}, "c2", SUMMARY),
        ({"preservedMessages": {"uuids": ["u3", "e1", "a7"]}}, "c2", SUMMARY + KEPT),
    ],
)
def test_a_compaction_keeps_its_summary_and_what_it_preserves(details, parent, expected):
    lines = edited("c1", compactMetadata=details)
    lines[-2]["parentUuid"] = parent
    assert shown(opened(*lines).steps[-1]) == [*expected, "user: 跑一下测试"]


def test_what_is_injected_beside_a_result_is_sent_whichever_result_comes_last():
    lines = records_in(MAIN)
    note = {
        "type": "user",
        "uuid": "n",
        "parentUuid": "r2",
        "isMeta": True,
        "message": {"content": "A skill."},
    }
    assert shown(opened(*lines[:8], note, *lines[8:]).steps[1])[-2:] == [
        "tool_results: total = sum(prices)",
        "other: A skill.",
    ]


@pytest.mark.parametrize("place", ["logs/cart-total/subagents", "logs"])
@pytest.mark.parametrize("ref", ["logs/main.jsonl", "logs"])
def test_subagents_join_the_run_once_in_either_layout(place, ref):
    saved(records_in(SUBAGENT), f"{place}/{SUBAGENT.name}")
    shutil.copy(MAIN, "logs/main.jsonl")
    (trace,) = ctxtrace.load_all(ref)
    assert reported(trace) == COUNTS
    assert [step.number for step in trace.lanes["Explore-a41f09c"]] == [3, 4]
    assert shown(trace.steps[2]) == ["user: Find who calls total"]


def test_a_subagent_opens_alone_or_from_inside_the_main_log():
    assert reported(ctxtrace.load(SUBAGENT)) == [9100, 9150]
    inline = [line | {"agentId": None} for line in records_in(SUBAGENT)]
    trace = opened(*records_in(MAIN)[:11], *inline, *records_in(MAIN)[11:])
    assert [step.number for step in trace.lanes["agent-s1"]] == [3, 4]


def test_replayed_lines_count_once_and_unknown_ones_are_reported(caplog):
    lines = edited("p1", type="hologram")
    trace = opened(*lines[:11], *lines)
    assert list(map(shown, trace.steps)) == list(map(shown, opened(*records_in(MAIN)).steps))
    assert "'hologram' (2)" in caplog.text


def test_a_file_that_starts_mid_run_says_so_and_fails_no_check():
    trace = opened(*records_in(MAIN)[7:])
    assert "start of the conversation" in trace.run.origin.lacks
    assert trace.steps[0].withheld
    assert not [finding for finding in ctxtrace.check(trace).findings if finding.severity == "error"]


def test_usual_logs_are_the_main_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    for name in ("one.jsonl", "agent-a1.jsonl", "one/subagents/agent-a2.jsonl"):
        saved([], f"projects/shop/{name}")
    assert sorted(LOGS_OF["claude-code"]()) == [tmp_path / "projects/shop/one.jsonl"]


def test_a_remote_sessions_bookkeeping_gives_no_warning():
    assert (
        opened(*records_in(MAIN), {"type": "bridge-session"}).run.problems == ctxtrace.load(MAIN).run.problems
    )


def test_a_reply_has_the_system_prompt_and_tools_that_its_request_logged():
    def turn(number, prompt):
        shape = {"system": [{"type": "text", "text": prompt}], "tools": [{"name": "ls", "input_schema": {}}]}
        asked = {"type": "user", "uuid": f"u{number}", "parentUuid": f"a{number - 1}" if number else None}
        reply = {
            "type": "assistant",
            "uuid": f"a{number}",
            "parentUuid": f"u{number}",
            "requestRef": str(number),
        }
        return [
            asked | {"message": {"content": "Hi"}},
            {"type": "api-request-shape", "shapeHash": prompt, "shape": shape},
            {"type": "api-request", "id": str(number), "shapeHash": prompt},
            reply | {"message": {"content": "Hello"}},
        ]

    trace = opened(*turn(0, "Be kind."), *turn(1, "Be brief."))
    assert [shown(step)[1:] for step in trace.steps] == [
        ["system: Be kind.", "user: Hi"],
        ["system: Be brief.", "history: Hi", "history: Hello", "user: Hi"],
    ]
    assert (trace.run.origin.lacks, trace.run.problems) == (("CLAUDE.md", "some reminders"), [])

import pytest
from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace

FOLDER = LOGS / "atif"
TASK = {"source": "user", "message": "订一张票"}
DONE = {"source": "agent", "message": "好了"}


def trajectory(*steps, name="planner", **more):
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "run",
        "agent": {"name": name},
        "steps": steps,
        **more,
    }


def observing(*results, **step):
    return DONE | {"observation": {"results": results}} | step


@pytest.mark.parametrize("ref", [FOLDER / "trajectory.json", FOLDER])
def test_side_files_and_continuations_are_one_run(ref):
    (trace,) = ctxtrace.load_all(ref)
    assert reported(trace) == [12, 40, 28, 66, 29]
    assert [step.lane for step in trace.steps] == ["main", "main", "summarization-questions", "main", "main"]
    assert shown(trace.steps[1])[-2:] == ['tool_calls: {"cmd": "df"}', "tool_results: 98% used"]
    assert shown(trace.steps[3]) == [
        "user: Free some disk space.",
        "summary: You are picking up work from a previous AI agent. The disk is 98% full. Ask questions.",
        "history: What is large?",
        "summary: Here are the answers the other agent provided. Logs are.",
    ]
    assert shown(trace.steps[4]) == [
        "history: Free some disk space.",
        "history: Rotating logs.",
        "user: Is it done?",
    ]


def test_a_replacing_boundary_keeps_the_system_prompt_and_its_own_observation():
    extra = {"context_management": {"type": "compaction", "boundary": "replace"}}
    boundary = observing({"content": "票已选好"}, source="system", extra=extra)
    trace = opened(trajectory({"source": "system", "message": "你是助手"}, TASK, DONE, boundary, DONE))
    assert shown(trace.steps[1]) == ["system: 你是助手", "summary: 票已选好"]
    assert trace.run.origin.lacks == ("tool definitions",)


def test_results_answer_their_calls_and_the_rest_are_observations():
    calls = [{"tool_call_id": name, "function_name": name, "arguments": {}} for name in ("seat", "pay")]
    step = observing({"content": "12A"}, {"source_call_id": "pay", "content": "paid"}, {"content": "rain"})
    last = opened(trajectory(TASK, step | {"tool_calls": calls}, DONE)).steps[1]
    results = [(section.name, section.text) for section in last.sections if section.source == "tool_results"]
    assert results == [("seat", "12A"), ("pay", "paid"), ("observation", "rain")]


def test_llm_call_count():
    steps = (DONE | {"llm_call_count": count, "metrics": {"prompt_tokens": 50}} for count in (0, 1, 3))
    assert reported(opened(trajectory(TASK, *steps))) == [50, None]


def test_embedded_subagents_get_a_lane_each():
    subagents = [trajectory(TASK, DONE, name="scout", trajectory_id=id) for id in ("named", "unnamed")]
    step = observing({"subagent_trajectory_ref": [{"trajectory_id": "named"}]})
    trace = opened(trajectory(TASK, step, DONE, subagent_trajectories=subagents))
    assert [step.lane for step in trace.steps] == ["main", "scout", "main", "scout-2"]


def test_references_neither_leave_the_folder_nor_go_round(caplog):
    outside = saved([trajectory(TASK, DONE)], "outside.json")
    refs = [{"trajectory_path": path} for path in ("../outside.json", str(outside.resolve()), "absent.json")]
    log = trajectory(TASK, observing({"subagent_trajectory_ref": refs}), continued_trajectory_ref="log.json")
    assert len(ctxtrace.load(saved([log], "run/log.json")).steps) == 1
    assert "does not hold 3 of the files" in caplog.text

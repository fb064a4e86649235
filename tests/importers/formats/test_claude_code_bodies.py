import json
import os

from importers.rebuilt import LOGS, records_in, reported, saved, shown

import ctxtrace

[REQUEST] = records_in(LOGS / "claude-code-bodies/5d1c.request.json")
RESPONSE = {
    "type": "message",
    "role": "assistant",
    "content": [],
    "stop_reason": None,
    "usage": {"input_tokens": 22},
}


def folder_with(response_file):
    saved([RESPONSE], f"bodies/{response_file}")
    entry = {"session_id": "licence", "request_file": "a.request.json", "response_file": response_file}
    saved([entry | {"query_source": "compact"}], "bodies/index.jsonl")
    return saved([REQUEST], "bodies/a.request.json").parent


def test_a_folder_is_one_exact_trace_with_its_replies():
    [trace] = ctxtrace.load_all(folder_with("req_1.response.json"))
    assert (trace.id, trace.run.origin.exact, reported(trace), trace.run.gaps_nearby) == (
        "licence",
        True,
        [22],
        (),
    )
    assert shown(trace.steps[0]) == [
        "system: You are a coding agent.",
        "user: Name the licence of this project.",
    ]
    assert trace.steps[0].lane == "compact"
    assert "d41" not in json.dumps(trace.steps[0].call.frame)


def test_without_an_index_conversations_are_told_apart_and_go_by_file_time():
    longer = [
        *REQUEST["messages"],
        {"role": "assistant", "content": "MIT."},
        {"role": "user", "content": "Why?"},
    ]
    other = {"metadata": {"user_id": "user_1_account_2_session_other"}}
    for time, (name, change) in enumerate({"c": {}, "b": other, "a": {"messages": longer}}.items(), 1):
        os.utime(saved([REQUEST | change], f"bodies/{name}.request.json"), (time, time))
    sizes = {trace.id: [len(step.sections) for step in trace.steps] for trace in ctxtrace.load_all("bodies")}
    assert sizes == {"licence": [2, 4], "other": [2]}
    first, second = ctxtrace.load("bodies").steps
    assert first.blocks[0] is second.blocks[0]


def test_a_response_outside_the_folder_is_not_read():
    trace = ctxtrace.load(folder_with("../outside.json"))
    assert (reported(trace), len(trace.run.gaps)) == ([None], 1)

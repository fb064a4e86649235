from importers.rebuilt import LOGS, opened, reported, shown

import ctxtrace

START = {"type": "step-start"}
FINISH = {"type": "step-finish", "tokens": {"input": 10, "output": 1, "cache": {"read": 80, "write": 10}}}


def text(words, **more):
    return {"type": "text", "text": words} | more


def tool(**state):
    return {
        "type": "tool",
        "callID": "1",
        "tool": "ls",
        "state": {"status": "completed", "input": {}} | state,
    }


def user(*parts):
    return {"info": {"role": "user"}, "parts": list(parts)}


def reply(*parts, **info):
    return {"info": {"role": "assistant", "finish": "stop"} | info, "parts": [START, *parts, FINISH]}


def session(*messages, **info):
    """Message N has the id "mN", and was written at second N."""
    numbered = [
        each | {"info": each["info"] | {"id": f"m{n}", "time": {"created": n}}}
        for n, each in enumerate(messages, 1)
    ]
    return {"info": {"id": "ses_1"} | info, "messages": numbered}


def test_a_compaction_is_a_call_of_its_own_and_restarts_the_history():
    trace = ctxtrace.load(LOGS / "opencode")
    assert reported(trace) == [8010, 8070, 8120, 8040]
    assert [step.lane for step in trace.steps] == ["main", "main", "compaction", "main"]
    assert [section.source for section in trace.steps[-1].sections] == ["other", "summary", "user"]


def test_the_turns_that_a_compaction_keeps_follow_its_summary():
    turns = [user(text("One")), reply(text("A")), user(text("Two")), reply(text("B"))]
    summarised = [
        user({"type": "compaction", "tail_start_id": "m3"}),
        reply(text("S"), summary=True, parentID="m5"),
    ]
    last = opened(session(*turns, *summarised, user(text("On")), reply(text("C")))).steps[-1]
    assert shown(last)[1:] == ["summary: S", "history: Two", "history: B", "user: On"]


def test_a_failed_compaction_leaves_the_history():
    failed = reply(summary=True, parentID="m3", error={"name": "APIError"})
    messages = [user(text("One")), reply(text("A")), user({"type": "compaction"}), failed, reply(text("B"))]
    assert shown(opened(session(*messages)).steps[-1])[0].endswith("One")


def test_a_result_is_whole_until_it_is_cleared():
    cleared = reply(tool(output="a.py", time={"compacted": 3.5}))
    steps = opened(
        session(user(text("Go")), cleared, reply(text("A")), user(text("On")), reply(text("B")))
    ).steps
    assert [shown(step)[2] for step in steps[1:]] == [
        "tool_results: a.py",
        "tool_results: [Old tool result content cleared]",
    ]


def test_a_retry_is_one_call_and_each_finished_step_is_one():
    assert reported(opened(session(user(text("Go")), reply(START, text("A"))))) == [100]
    assert reported(opened(session(user(text("Go")), reply(tool(output="x"), FINISH, START, text("A"))))) == [
        100,
        100,
    ]


def test_a_part_that_is_logged_after_its_step_has_finished_is_no_new_call():
    late = reply(text("A"), tokens=FINISH["tokens"])
    late["parts"].append(tool(output="x"))
    (step,) = opened(session(user(text("Go")), late)).steps
    assert len(step.answer.blocks) == 2


def test_a_failed_reply_is_not_sent_back_but_a_stopped_one_is():
    def ended_by(name):
        broken = {
            "info": {"role": "assistant", "error": {"name": name}},
            "parts": [START, tool(status="running")],
        }
        return opened(session(user(text("Go")), broken, reply(text("A")))).steps

    assert [(step.answer.error, len(step.sections)) for step in ended_by("APIError")] == [
        ("APIError", 1),
        (None, 1),
    ]
    assert shown(ended_by("MessageAbortedError")[1])[-1] == "tool_results: [Tool execution was interrupted]"


def test_a_command_that_the_user_ran_is_no_call():
    ran = {"info": {"role": "assistant"}, "parts": [tool(output="a.py")]}
    asked = user(text("Ran it", synthetic=True), text("Not sent", ignored=True))
    (step,) = opened(session(asked, ran, reply(text("A")))).steps
    assert [section.source for section in step.sections] == ["other", "tool_calls", "tool_results"]


def test_a_part_of_an_unknown_type_is_reported():
    assert "'hologram' (1)" in opened(session(user(text("Go")), reply({"type": "hologram"}))).run.problems[0]


def test_a_sanitised_export_cannot_pass():
    trace = opened(session(user(text("[redacted:text:1]")), reply(), title="[redacted:session-title:ses_1]"))
    assert ctxtrace.check(trace).verdicts["goal-visible"] == "unknown"
    assert trace.steps[0].call.incomplete

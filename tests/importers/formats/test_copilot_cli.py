from importers.rebuilt import LOGS, opened, shown

import ctxtrace


def event(kind, agent=None, **data):
    return {"type": kind, "data": data} | ({"agentId": agent} if agent else {})


def user(text, **data):
    return event("user.message", content=text, **data)


def reply(text="", calls="", **data):
    requests = [{"toolCallId": id, "name": "view", "arguments": {"path": id}} for id in calls]
    return event("assistant.message", content=text, toolRequests=requests, **data)


def result(id, text):
    return event("tool.execution_complete", toolCallId=id, success=True, result={"content": text})


def session(*events):
    return opened(event("session.start", sessionId="s"), *events)


def test_a_session_with_a_subagent():
    trace = ctxtrace.load(LOGS / "copilot-cli")
    first, sub, last = trace.steps
    assert (trace.id, first.model, trace.meta["cwd"]) == ("backup-photos", "gpt-5", "/srv/backup")
    assert [step.lane for step in trace.steps] == ["main", "explore-call_1", "main"]
    assert [section.source for section in first.sections] == ["system", "other", "user", "other"]
    assert shown(sub) == ["user: Find the backup's exclude list."]
    assert shown(last)[-1] == "tool_results: It is in excludes.txt."
    assert ctxtrace.check(trace).ok


def test_a_subagent_may_be_known_by_its_own_id():
    started = event("subagent.started", "x9", toolCallId="a", agentName="task")
    own = [event("user.message", "x9", content="Look", source="agent-1"), reply("Seen") | {"agentId": "x9"}]
    trace = session(user("Go"), reply(calls="a"), started, *own)
    assert (trace.steps[1].lane, shown(trace.steps[1])) == ("task-a", ["user: Look"])


def test_the_chunks_of_one_reply_are_one_call():
    assert len(session(user("Go"), reply("I will."), reply(calls="a")).steps) == 1
    assert len(session(user("Go"), reply("One", apiCallId="1"), reply("Two", apiCallId="2")).steps) == 2


def test_a_system_message_that_is_logged_again_replaces_the_first():
    old, new = (event("system.message", role="system", content=text) for text in ("Be kind.", "Be brief."))
    trace = session(old, user("A"), reply("a"), new, user("B"), reply("b"))
    assert shown(trace.steps[1]) == ["system: Be brief.", "history: A", "history: a", "user: B"]


def test_a_skill_is_shown_once_and_after_the_results():
    skill = event("skill.invoked", content="Steps")
    for logged in ([skill], [skill, user("Steps", source="skill-x")]):
        trace = session(
            user("Go"), reply(calls="ab"), result("a", "1"), *logged, result("b", "2"), reply("Ok")
        )
        assert shown(trace.steps[1])[3:] == ["tool_results: 1", "tool_results: 2", "other: Steps"]


def test_an_aborted_tool_gets_a_stand_in_result():
    trace = session(user("Go"), reply(calls="a"), event("abort"), user("Stop"), reply("Ok"))
    assert "was interrupted" in shown(trace.steps[1])[2]
    assert ctxtrace.check(trace).ok


def test_a_compaction_keeps_the_requests_and_what_came_while_it_ran():
    done = event("session.compaction_complete", success=True, summaryContent="Read a.")
    start = [user("Go"), reply(calls="a"), result("a", "1"), reply(calls="b")]
    trace = session(*start, event("session.compaction_start"), result("b", "2"), done, reply("Ok"))
    assert [each.split(":")[0] for each in shown(trace.steps[2])] == [
        "user",
        "summary",
        "tool_calls",
        "tool_results",
    ]


def test_only_a_failed_model_call_is_a_step():
    errors = [event("session.error", errorType=kind, message="Too many") for kind in ("mcp", "rate_limit")]
    assert [step.answer.error for step in session(user("Go"), *errors).steps] == ["Too many"]


def test_what_the_log_lacks_is_named():
    def lacks(*events):
        return session(user("Go"), reply(calls="a"), *events, reply("Ok")).run.origin.lacks[2:]

    assert lacks(event("tool.execution_complete", toolCallId="a", success=True)) == ("content",)
    assert "truncation" in lacks(event("session.truncation", tokensRemovedDuringTruncation=9))[0]
    assert not lacks(event("session.truncation", tokensRemovedDuringTruncation=0))


def test_only_the_calls_after_a_missing_result_are_incomplete():
    missing = event("tool.execution_complete", toolCallId="a", success=True)
    trace = session(user("Go"), reply(calls="a"), missing, reply("Ok"))
    assert [step.call.incomplete for step in trace.steps] == [False, True]

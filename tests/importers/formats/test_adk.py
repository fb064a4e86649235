import json
import re

import pytest
from importers.parcel import said
from importers.rebuilt import LOGS, opened, reported, shown

import ctxtrace

FILE = LOGS / "adk" / "parcel.session.json"


def event(author, *parts, role=None, tokens=None, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    content = {"role": role or ("user" if author == "user" else "model"), "parts": parts} if parts else None
    usage = {"prompt_token_count": tokens} if tokens else None
    return {
        "author": author,
        "content": content,
        "usage_metadata": usage,
        "invocation_id": "i",
        "actions": {},
    } | fields


def call(name="track", id="c1", **args):
    return {"function_call": {"id": id, "name": name, "args": args}}


def result(author, name="track", id="c1", **response):
    return event(author, {"function_response": {"id": id, "name": name, "response": response}}, role="user")


def session(*events):
    return opened({"id": "s", "events": [each | {"timestamp": time} for time, each in enumerate(events, 1)]})


def texts(step):
    return [block.text for block in step.blocks]


def test_both_spellings_give_one_context_and_the_applications_keys_stay():
    camel = ctxtrace.load(FILE)
    text = re.sub(
        r'(?<=[a-z])(?<!parcel)[A-Z](?=\w*":)', lambda capital: "_" + capital[0].lower(), FILE.read_text()
    )
    assert opened(json.loads(text)).steps[1].fingerprint == camel.steps[1].fingerprint
    assert reported(camel) == [40, 60]
    assert shown(camel.steps[1])[:2] == ["user: Where is parcel 7?", 'tool_calls: {"parcelId": 7}']


def test_only_what_a_model_wrote_is_a_call():
    trace = session(
        event("model"),
        event("user", "Hi"),
        event("a", "A callback wrote this."),
        event("a", "Hel", partial=True),
        event("a", "Hello.", tokens=9),
        event("a", call(), tokens=9),
        result("a"),
        event("a", error_code="SAFETY"),
    )
    assert [(said(step), step.answer.error) for step in trace.steps] == [
        (["Hello.", "{}"], None),
        ([], "SAFETY"),
    ]


def test_parallel_agents_do_not_see_each_other_and_a_later_one_is_told_of_both():
    _, second, merge = session(
        event("user", "Go"),
        event("a", {"text": "Hmm", "thought": True}, "One", branch="par.a"),
        event("ab", "Two", branch="par.ab"),
        event("merge", "Three"),
    ).steps
    assert (second.lane, texts(second)) == ("ab", ["Go"])
    assert texts(merge) == ["Go", "For context:", "[a] said: One", "For context:", "[ab] said: Two"]
    assert [section.text for section in merge.sections if section.source == "user"] == ["Go"]


def test_an_agent_with_a_task_sees_only_that():
    _, task, lead = session(
        event("user", "Go"),
        event("lead", call("helper", request="Find 7")),
        event("helper", "Found", isolation_scope="c1", branch="helper@c1"),
        result("lead", "helper", place="Leeds"),
        event("lead", "Leeds"),
    ).steps
    assert texts(task) == ['{"request": "Find 7"}']
    assert "Found" not in str(texts(lead))


def summary(text, start, end):
    content = {"role": "model", "parts": [{"text": text}]}
    compaction = {"startTimestamp": start, "endTimestamp": end, "compactedContent": content}
    return event("user", actions={"compaction": compaction})


def test_a_summary_replaces_its_span_and_any_summary_within_it():
    _, second, third = session(
        event("user", "Q1"),
        event("a", "A1"),
        event("user", "Q2"),
        summary("So far", 1, 2),
        event("a", "A2"),
        summary("All of it", 1, 5),
        event("user", "Q3"),
        event("a", "A3"),
    ).steps
    assert (shown(second), shown(third)) == (
        ["summary: So far", "user: Q2"],
        ["summary: All of it", "user: Q3"],
    )


def test_a_rewind_undoes_invocations_but_their_calls_were_made():
    trace = session(
        event("user", "Q1"),
        event("a", "A1"),
        event("user", "Q2", invocation_id="j"),
        event("a", "A2", invocation_id="j"),
        event("user", actions={"rewind_before_invocation_id": "j"}),
        event("user", "Q3", invocation_id="k"),
        event("a", "A3", invocation_id="k"),
    )
    assert (len(trace.steps), texts(trace.steps[2])) == (3, ["Q1", "A1", "Q3"])


def test_a_confirmed_tool_has_one_call_and_its_last_result():
    trace = session(
        event("user", "Go"),
        event("a", call()),
        event("a", call("adk_request_confirmation", "c2")),
        result("a", error="needs confirmation"),
        result("user", "adk_request_confirmation", "c2", confirmed=True),
        result("a", place="Leeds"),
        event("a", "Done"),
    )
    assert list(map(texts, trace.steps)) == [["Go"], ["Go", "{}", '{"place": "Leeds"}']]


def test_a_subagent_called_as_a_tool_sees_only_the_request():
    steps = session(
        event("user", "Go"),
        event("lead", call("helper", request="Find 7")),
        event("helper", "Found", branch="helper@c1"),
    ).steps
    assert texts(steps[1]) == ["Find 7"]


def test_a_workflows_node_sees_only_the_output_before_it():
    def node(name, text):
        return event(name, text, node_info={"path": f"flow@1/{name}@1", "message_as_output": True})

    trace = session(
        event("user", "Go"),
        node("a", "One"),
        node("b", "Two"),
        event("flow", output={"n": 2}),
        node("c", "Three"),
    )
    assert list(map(texts, trace.steps)) == [["Go"], ["One"], ['{"n": 2}']]


def test_each_parallel_worker_gets_one_item_and_is_a_call_of_its_own():
    workers = [
        event("a", "Done", tokens=9, branch=f"a@{n}", output=n, node_info={"path": f"flow@1/a@1/a@{n}"})
        for n in (2, 1)
    ]
    trace = session(event("user", "Go"), event("flow", output=["roses", "tulips"]), *workers)
    assert list(map(texts, trace.steps)) == [["tulips"], ["roses"]]


def test_an_answer_to_a_workflows_question_is_no_tool_result():
    trace = session(event("user", "Go"), result("user", "adk_request_input"), event("a", "Done"))
    assert texts(trace.steps[0]) == ["Go"]


LONG = "The parcel left the depot at nine. " * 60  # about 500 tokens


@pytest.mark.parametrize(
    ("bills", "has_history"),
    [((900, 905), False), ((30, 30), False), ((900, 1400), True), ((30, 530), True), ((900, 400), True)],
)
def test_an_agent_has_no_history_if_its_usage_has_no_room_for_it(bills, has_history):
    trace = session(
        event("user", "Where is 7?"),
        event("a", LONG, tokens=bills[0]),
        event("user", "And 8?"),
        event("a", call(), tokens=bills[1]),
        result("a", place="York"),
        event("a", "In York.", tokens=bills[1] + 20),
    )
    turn = ["And 8?", "{}", '{"place": "York"}']
    assert texts(trace.steps[2]) == (["Where is 7?", LONG, *turn] if has_history else turn)


def test_one_call_can_show_that_an_agent_saw_only_the_last_agents_reply():
    trace = session(event("user", LONG), event("a", "Leeds.", tokens=560), event("b", "Noted.", tokens=60))
    assert texts(trace.steps[1]) == ["For context:", "[a] said: Leeds."]

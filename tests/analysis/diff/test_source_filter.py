import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.model import Source

RULES = "You fix bugs in a checked-out repository. Read before you edit."


def live(files, rules=RULES, task="Find the bug."):
    contexts = [[system(rules), user(task)]]
    for file in files:
        contexts.append(contexts[-1] + tool_turn("read", {"path": file}, f"contents of {file}"))
    return contexts


def told(a, b, only):
    return [(c.kind, c.source) for c in ctxtrace.diff(recorded(*a), recorded(*b), only=only).changes]


def test_other_replies_and_more_calls_are_no_change():
    result = ctxtrace.diff(recorded(*live("ab")), recorded(*live("wxyz")), only=["System", Source.USER])
    assert result.identical
    assert result.only == {Source.SYSTEM, Source.USER}


def test_a_source_may_be_named_as_in_the_flag():
    run = recorded(*live("a"))
    assert ctxtrace.diff(run, run, only=["rag, Tool-Results"]).only == {Source.RETRIEVAL, Source.TOOL_RESULTS}


def test_an_edit_is_one_change_however_many_more_steps_hold_it():
    assert told(live("a"), live("xyz", RULES + " Be brief."), ["system"]) == [("edited", "system")]


def test_an_extra_step_counts_if_it_holds_what_the_other_run_never_has():
    side_call = [system("Write a title of five words."), user("A chat about software")]
    assert told(live("ab"), [side_call, *live("x")], ["system"]) == [("added", "system")]
    assert told([side_call, *live("x")], live("ab"), ["system"]) == [("removed", "system")]
    assert told(live("ab"), [side_call, *live("x")], ["tools"]) == []


def test_a_trace_left_over_is_a_change():
    one, other = recorded(*live("a")), recorded([user("今天天气怎么样？")])
    (change,) = ctxtrace.diff([one], [one, other], only=["tools"]).changes
    assert (change.kind, change.section) == ("added", "whole trace")


@pytest.mark.parametrize("source", ["user", "history"])
def test_a_request_that_became_history_is_no_change(source):
    first, second = recorded([user("Where?")], [user("Where?"), assistant("Here."), user("Thanks.")]).steps
    assert [(c.kind, c.source) for c in ctxtrace.diff(first, second, only=[source]).changes] == [
        ("added", source)
    ]


@pytest.mark.parametrize(
    ("only", "words"), [(["sytem"], "Did you mean 'system'"), ([], "no source"), (["overhead"], "no text")]
)
def test_a_gate_that_could_never_fail_is_an_error(only, words):
    with pytest.raises(ctxtrace.CtxtraceError, match=words):
        ctxtrace.diff(recorded("a"), recorded("b"), only=only)


def chat(calls, second="Then write it up."):
    """Two requests, each with its own passage and some calls."""
    contexts, history = [], []
    for request, passage, files in zip(
        ("Find the bug.", second), ("On bugs.", "About prose."), calls, strict=True
    ):
        history = [*history, user(request)]
        for file in ("", *files):
            history = history + (tool_turn("read", {"path": file}, file * 9) if file else [])
            contexts.append({"system": RULES, "docs": [passage], "history": history})
    return contexts


def test_a_run_that_reaches_the_next_request_later_is_no_change():
    only = ["system", "retrieval", "user"]
    assert told(chat(["a", "bcde"]), chat(["vwxy", "z"]), only) == []
    assert told(chat(["a", "bcde"]), chat(["vwxy", "z"], "Then write it down."), only) != []


def test_a_prompt_that_vanishes_on_the_way_is_a_change():
    *start, last = live("xy")
    assert told(live("ab"), [*start, last[1:]], ["system"]) == [("removed", "system")]

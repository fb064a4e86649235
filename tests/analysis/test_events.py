import pytest
from support import assistant, command, recorded, replayed, system, tool_turn, user

from ctxtrace.analysis.events import events_at
from ctxtrace.analysis.metrics.subagents import branches_of

PROMPT, ASK = system("You fix bugs in this repository, and report what you changed."), user("Fix the cart.")
READ, TEST = tool_turn("read", {"path": "cart.py"}, "total = 0\n" * 80), tool_turn("test", {}, "All pass.")
BEFORE = [PROMPT, ASK, *READ, *TEST]
CHANGES = {
    "": {"parts": [*BEFORE, assistant("Done."), user("Thanks")]},
    "compaction": {"parts": [PROMPT, user("Summary of the conversation so far: the cart is fixed.")]},
    "front-trimmed": {"parts": [PROMPT, ASK, *TEST]},
    "results-cleared": {"parts": [PROMPT, ASK, READ[0], READ[1] | {"content": "[cleared]"}, *TEST]},
    "system-changed": {"parts": [system(PROMPT["content"] + " Be brief."), *BEFORE[1:]]},
    "tools-changed": {"parts": {"messages": BEFORE, "tools": [{"name": "grep"}]}},
    "task-changed": {"parts": [PROMPT, user("Update the docs.")], "task": "docs"},
    "error": {"parts": BEFORE, "response": {"error": "Overloaded."}},
    "parts-dropped": {"parts": BEFORE, "dropped": {"memory": "Likes tea."}},
}


@pytest.mark.parametrize("kind", CHANGES)
def test_each_change_is_one_event(kind):
    first, second = replayed([{"parts": BEFORE, "task": "cart"}, CHANGES[kind]])[0].steps
    assert (events_at(first), [event.kind for event in events_at(second)]) == ([], kind.split())


def test_a_compaction_gives_the_tokens_before_and_after():
    before, after = recorded(BEFORE, CHANGES["compaction"]["parts"]).steps
    assert f"▼ step 2  compaction, from {before.total} tokens to {after.total}" in command("tokens").out


def test_a_rewritten_result_is_no_trim():
    rewritten = [
        PROMPT,
        ASK,
        *READ,
        TEST[0],
        TEST[1] | {"content": "Old output: (1 line omitted)"},
        assistant("Done."),
    ]
    assert events_at(recorded([*BEFORE, assistant("Done.")], rewritten).steps[1]) == []


def test_calls_without_history_trim_nothing():
    assert events_at(recorded([PROMPT, ASK], [PROMPT, user("Fix the till.")]).steps[1]) == []


def test_a_clock_in_the_prompt_takes_one_line():
    recorded(*([system(f"It is 10:0{n}. {PROMPT['content']}"), *BEFORE[1:]] for n in range(6)))
    assert [line for line in command("tokens").out.splitlines() if "changed" in line] == [
        "◆ steps 2-6  system prompt changed, and so on"
    ]


def test_lanes_link_to_the_step_that_started_them():
    brief = "List every caller of total()."
    helper = [system("Locate things, and give their paths."), user(f"Your job: {brief}")]
    delegated = tool_turn("delegate", {"job": brief}, "One caller, in till.py.")
    titling = [system("Give this chat a title."), *BEFORE[1:], user("Title?")]
    trace = recorded(BEFORE[:2], BEFORE, helper, helper + READ, BEFORE + delegated, titling)
    main, sub, side = branches_of(trace).values()
    assert (main.started_by, sub.started_by.number, side.started_by.number) == (None, 2, 2)
    assert sub.consumed == trace.steps[2].total + trace.steps[3].total
    assert (sub.handed_back, side.handed_back) == (trace.steps[4].sections[-1].tokens, None)

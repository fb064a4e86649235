import json

import pytest
from support import assistant, command, recorded, system, tool_turn, user

from ctxtrace import CtxtraceError
from ctxtrace.workflows.gate import GateLimits, gate

PROMPT = system("You answer questions about parcels. " * 20)


def chat(*replies, prompt=PROMPT, **options):
    turns, contexts = [prompt], []
    for number, reply in enumerate(replies):
        turns = [*turns, user(f"Where is parcel {number}?")]
        contexts.append(turns)
        turns = [*turns, assistant(reply)]
    return recorded(*contexts, **options)


def rag(passages):
    docs = [f"Passage {number} says that depot {number} opens at nine." for number in range(passages)]
    return recorded({"system": PROMPT["content"], "retrieve": docs, "query": "When do you open?"})


def failing(times, error="Error: the depot did not answer"):
    calls = [message for number in range(times) for message in tool_turn("track", {"id": number}, error)]
    return recorded([PROMPT, user("Where is my parcel?"), *calls])


def limits(before, after, **policy):
    return [breach.limit for breach in gate(before, after, GateLimits.of(**policy)).breaches]


def test_without_a_policy_any_change_fails():
    assert gate(chat("In Lyon.", ""), chat("At the Lyon depot.", ""), GateLimits()).failed
    assert not gate(chat("In Lyon.", ""), chat("In Lyon.", ""), GateLimits()).failed


def test_only_looks_past_other_replies_and_extra_calls():
    before, policy = chat("In Lyon.", ""), GateLimits.of(only="System, tools")
    assert not gate(before, chat("At the depot.", "Gone.", ""), policy).failed
    assert gate(before, chat("In Lyon.", "", prompt=system("You answer in French.")), policy).failed


def test_a_limit_tolerates_changes_below_it():
    result = gate(rag(4), rag(5), GateLimits.of(max_growth="10%", max_shift=10))
    assert not result.diff.identical and not result.failed


def test_growth_fails_and_shrinking_does_not():
    assert limits(rag(2), rag(12), max_growth=10) == ["max-growth"]
    assert limits(rag(12), rag(2), max_growth=0) == []


def test_a_share_may_shift_neither_way():
    assert limits(rag(2), rag(12), max_shift=10) == limits(rag(12), rag(2), max_shift=10) == ["max-shift"]


def test_only_and_a_limit_are_each_a_reason_to_fail():
    policy = GateLimits.of(only=["system"], max_growth=10)
    assert gate(rag(2), rag(12), policy).failed
    assert gate(chat(""), chat("", prompt=system("Be brief.")), policy).failed


def test_a_finding_that_the_baseline_has_in_other_words_is_not_new():
    assert limits(failing(3), failing(4, "Error: timed out"), no_new_findings=True) == []
    assert limits(failing(1), failing(3), no_new_findings=True) == ["no-new-findings"]
    assert limits(failing(3), failing(1), no_new_findings=True) == []


def test_one_trace_that_grew_is_not_hidden_by_the_others():
    steady = [chat("In Lyon. " * 200, "") for _ in range(3)]
    assert limits([*steady, rag(2)], [*steady, rag(12)], max_growth=30) == ["max-growth"]


def test_a_trace_without_a_partner_fails_under_any_limit():
    assert limits([rag(2), chat("")], [rag(2)], max_growth=500) == ["unpaired"]


def test_billed_tokens_are_not_set_against_estimates():
    reply = {
        "choices": [{"message": assistant("Yes.")}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 2},
    }
    result = gate(
        chat("", model="gpt-4o"), chat("", model="gpt-4o", response=reply), GateLimits.of(max_growth=0)
    )
    old, new = result.amounts
    assert not result.failed and old.tokens == new.tokens and old.cost == new.cost > 0


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({"only": "sytem"}, "system"),
        ({"only": " "}, "no source"),
        ({"max_growth": "ten"}, "percentage"),
        ({"max_growth": "nan"}, "percentage"),
        ({"max_shift": -1}, "percentage"),
    ],
)
def test_a_slip_in_the_policy_is_an_error(policy, said):
    with pytest.raises(CtxtraceError, match=said):
        GateLimits.of(**policy)


def test_the_command_exits_by_the_policy():
    small, large = rag(2).id, rag(12).id
    within = command("diff", small, large, "--max-growth", "500")
    assert within.status == 0 and "Within the limits" in within.out
    past = command("diff", small, large, "--max-growth", "10%", "--format", "json")
    report = json.loads(past.out)
    assert (past.status, report["ok"], report["breaches"][0]["traces"]) == (1, False, [small, large])


def test_the_summary_gives_shares_cost_and_changed_verdicts():
    before, after = (
        recorded([PROMPT, user("Where is it?"), *calls], model="gpt-4o")
        for calls in ([], [m for n in range(3) for m in tool_turn("track", {"id": n}, "Error: no answer")])
    )
    rows = {line.split()[0]: line for line in command("diff", before.id, after.id).out.splitlines() if line}
    assert "0% →" in rows["tool_results"] and "+$0.000" in rows["cost"]
    assert rows["failure-noise"].endswith("skip → ! warn")


def test_a_run_passes_every_limit_against_its_own_baseline():
    trace = recorded(
        [PROMPT, user("Where is it?")], model="gpt-4o", response={"error": {"message": "prompt is too long"}}
    )
    assert command("check", trace.id).status == 1
    assert command("snapshot", trace.id, "-o", "held.json").status == 0
    flags = "--no-new-findings", "--max-growth", "0", "--max-shift", "0"
    assert command("diff", "held.json", trace.id, *flags).status == 0

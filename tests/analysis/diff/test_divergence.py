import pytest
from support import assistant, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.report.diff.divergence import parting_json, parting_lines

RULES = "You book trips for a travel agency."
BUDGET = "The total must stay under 900 euros."


def parting(a, b, **options):
    (found,) = ctxtrace.diff(recorded(*a), recorded(*b), **options).partings
    return found


def lacks(old, new):
    (point,) = parting([[system(old), user("Go.")]], [[system(new), user("Go.")]]).points
    return point.lacks


def trip(rules, summary, hotel):
    contexts = [[system(rules), user(f"Book a week in Porto. {BUDGET}")]]
    for town in ("Porto", "Gaia"):
        contexts.append(
            contexts[-1] + tool_turn("search", {"town": town}, f"Hotels in {town}: Ribeira, Palace.")
        )
    contexts.append(
        [system(rules), user(f"Summary of the conversation so far:\n{summary}"), *contexts[-1][-2:]]
    )
    return [*contexts, contexts[-1] + tool_turn("book", {"hotel": hotel}, "Booked.")]


GOOD = trip(RULES, f"A week in Porto is wanted. {BUDGET}", "Ribeira")
BAD = trip(RULES + " Sign off as Tess.", "A week in Porto is wanted.", "Palace")


def test_a_harmless_edit_does_not_hide_the_step_that_acts_differently():
    lack = {"source": "summary", "section": "summary", "text": BUDGET, "binding": True, "instead": None}
    assert parting_json(parting(GOOD, BAD))["points"] == [
        {"first": ["context"], "steps": [1, 1], "lacks": []},
        {"first": ["call"], "steps": [4, 4], "lacks": [lack | {"cause": "the compaction at step 4"}]},
    ]


@pytest.mark.parametrize("width", [40, 100])
def test_the_text_gives_both_calls_and_the_lost_sentence(width):
    lines = list(parting_lines(parting(GOOD, BAD), width))
    text = " ".join(" ".join(line.plain for line in lines).split())
    assert all(words in text for words in ("At step 1", "At step 4", '"Ribeira"', '"Palace"', BUDGET))
    assert max(line.cell_len for line in lines) <= width


@pytest.mark.parametrize(
    ("old", "new"),
    [(BUDGET, "Keep the total below 900 euros."), ("退款不得超过500元。", "退款金额不能超过五百元。")],
)
def test_a_rewording_is_not_lacking(old, new):
    assert lacks(f"{RULES}\n{old}", f"{RULES}\n{new}") == []


def test_binding_sentences_come_first_with_what_stands_instead():
    found = lacks(f"{RULES} Our office is in Braga. {BUDGET}", f"{RULES} {BUDGET.replace('900', '9,000')}")
    assert [(lack.text, lack.instead) for lack in found] == [
        (BUDGET, "The total must stay under 9,000 euros."),
        ("Our office is in Braga.", ""),
    ]


def test_a_sentence_that_went_to_another_section_is_not_lacking():
    a, b = (
        {"system": f"{RULES} {BUDGET}", "query": "Go."},
        {"system": RULES, "memory": BUDGET, "query": "Go."},
    )
    assert parting([a], [b]).points[0].lacks == []


def test_a_passage_is_lacking_whole_and_a_json_value_by_its_path():
    def context(docs, state):
        result = f'{{"id": 7, "state": "{state}"}}'
        return {"docs": docs, "history": [user("Go."), *tool_turn("get", {}, result)]}

    docs = ["Trains run hourly.", "The ferry is closed in winter. It opens in April."]
    found = parting([context(docs, "paid")], [context(docs[:1], "open")]).points[0].lacks
    assert [(lack.whole, lack.text, lack.instead) for lack in found] == [
        (True, docs[1], ""),
        (False, 'state: "paid"', 'state: "open"'),
    ]


def test_a_reworded_reply_is_the_same_act_and_the_last_reply_counts():
    def run(rules, first, last):
        opening = [system(rules), user("Is the ferry open?")]
        steps = (opening, first), ([*opening, assistant(first), user("And the price?")], last)
        calls = [
            {"parts": parts, "response": {"choices": [{"message": assistant(said)}]}} for parts, said in steps
        ]
        return replayed(calls)[0]

    a = run(RULES, "The ferry opens in April.", "A ticket costs 12 euros.")
    b = run(RULES + " Be brief.", "In April the ferry opens.", "A ticket costs 21 euros.")
    (found,) = ctxtrace.diff(a, b).partings
    assert [(point.firsts, point.before.number) for point in found.points] == [
        (["context"], 1),
        (["reply"], 2),
    ]


def test_a_run_that_only_stops_sooner_parts_at_the_step_that_it_lacks():
    found = parting(GOOD, GOOD[:2])
    assert parting_json(found)["points"] == [{"first": ["context"], "steps": [3, None], "lacks": []}]
    assert "has its step 3" in next(parting_lines(found, 100)).plain


def test_equal_runs_and_single_steps_have_no_parting():
    run = recorded(*GOOD)
    assert ctxtrace.diff(run, recorded(*GOOD)).partings == ctxtrace.diff(*run.steps[:2]).partings == []

import pytest
from support import recorded, system, user

from ctxtrace.analysis.metrics.sums import amounts_of
from ctxtrace.report.diff.summary import summary_of

TOOL = {"name": "forecast", "description": "Tell the weather. " * 200, "input_schema": {"type": "object"}}


def side(question="Is it cold?", billed=None, model="claude-sonnet-4-5", answered_by=None):
    """The steps of a run that is billed for `billed` times its estimate."""
    request = {"model": model, "tools": [TOOL], "messages": [system("Be brief. " * 300), user(question)]}
    reply = {"model": answered_by, "choices": []}
    if billed:
        reply["usage"] = {"prompt_tokens": round(billed * recorded(request).steps[0].total)}
    return recorded(request, response=reply).steps


def changes(before, after):
    """The summary's changes by row, without the cost. Its rows must add up to each side's total."""
    rows = [row for row in summary_of(*amounts_of(before, after)).rows if "cost" not in row[0].plain]
    for column in (1, 2):
        *parts, total = (int(row[column].replace(",", "")) for row in rows)
        assert sum(parts) == total
    return {name.plain: change for name, _, _, change, _ in rows if change}


@pytest.mark.parametrize(
    "bills", [(None, None), (None, 1.1), (1.1, None), (1.1, 1.15), (1.15, 0.9), (1, 1.1)]
)
def test_a_source_that_did_not_change_shows_no_change(bills):
    changed = changes(side(billed=bills[0]), side("Is it warm? " * 50, bills[1]))
    assert {"user", "total"} <= changed.keys() <= {"user", "overhead", "total"}


def test_the_totals_stay_as_billed():
    sides = side(billed=1.1), side("Is it warm?", 1.2)
    assert [amounts.total for amounts in amounts_of(*sides)] == [steps[0].total for steps in sides]


def test_what_a_provider_did_not_count_has_a_row_of_its_own():
    assert changes(side(billed=1), side(billed=0.3)).keys() == {"not counted", "total"}


@pytest.mark.parametrize("billed", [None, 1.1])
def test_an_alias_compares_equal_to_a_run_without_replies(billed):
    assert not changes(side(model="prod"), side(billed=billed, model="prod", answered_by="claude-sonnet-4-5"))


def test_another_tokenizer_is_a_real_change():
    assert "system" in changes(side(billed=1), side(billed=1, model="claude-opus-4-7"))

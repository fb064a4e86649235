"""The search, against a model that is only a function of which suspects are undone."""

import random

import pytest

from ctxtrace.client.rates import Rate
from ctxtrace.workflows.why.evidence import chance_of_fluke
from ctxtrace.workflows.why.experiments import Experiments
from ctxtrace.workflows.why.search import Candidate, OutOfCalls, search

EVEN = [Candidate(1, 30, at // 4) for at in range(80)]


def searched(holds, seed=0, rates=(0.9, 0.1), most=250, candidates=EVEN, failing=0):
    """The finding, and how many calls it took."""
    dice, sent = random.Random(seed), []

    def ask(variants):
        if len(sent) + len(variants) > most:
            raise OutOfCalls
        sent.extend(variants)
        return [
            None if dice.random() < failing else dice.random() < rates[not holds(each)] for each in variants
        ]

    return search(candidates, ask), len(sent)


@pytest.mark.parametrize(
    ("holds", "causes", "relation"),
    [
        (lambda undone: 0 not in undone, {0}, "all"),
        (lambda undone: 79 not in undone, {79}, "all"),
        (lambda undone: not undone & {5, 60}, {5, 60}, "all"),
        (lambda undone: not undone & {5, 6, 60}, {5, 6, 60}, "all"),
        (lambda undone: not undone >= {5, 60}, {5, 60}, "any"),
        (lambda undone: not undone >= {5, 33, 60}, {5, 33, 60}, "any"),
        # The model also does it when it is told nothing at all.
        (lambda undone: 50 not in undone or len(undone) == 80, {50}, "all"),
    ],
)
def test_it_finds_the_causes_and_how_they_combine(holds, causes, relation):
    found = [searched(holds, seed, failing=0.05)[0] for seed in range(5)]
    assert (
        sum((each.verdict, set(each.causes), each.relation) == ("found", causes, relation) for each in found)
        >= 4
    )


@pytest.mark.parametrize(("rates", "verdict"), [((0.9, 0.9), "no-cause"), ((0.02, 0.02), "not-reproduced")])
def test_it_names_no_cause_where_there_is_none(rates, verdict):
    assert {searched(bool, seed, rates)[0].verdict for seed in range(8)} == {verdict}


def test_an_effect_of_the_mere_amount_of_text_is_not_pinned_on_a_sentence():
    for holds in (lambda undone: not undone, lambda undone: len(undone) < 30):
        assert searched(holds)[0].verdict == "inconclusive"


def test_out_of_calls_it_reports_what_it_knows():
    found, _ = searched(lambda undone: 7 not in undone, most=20)
    assert (found.verdict, found.is_finished, found.with_cause.total) == ("inconclusive", False, 10)


def test_a_likely_suspect_is_found_in_fewer_calls():
    hinted = [each._replace(weight=80) if at == 7 else each for at, each in enumerate(EVEN)]
    calls = [
        sum(searched(lambda undone: 7 not in undone, seed, candidates=given)[1] for seed in range(5))
        for given in (hinted, EVEN)
    ]
    assert calls[0] < calls[1]


def test_a_single_suspect_needs_no_bisection():
    found, calls = searched(lambda undone: not undone, rates=(1, 0), candidates=EVEN[:1])
    assert (found.verdict, found.causes, calls) == ("found", [0], 30)


def test_fishers_test_gives_the_textbook_figure():
    assert chance_of_fluke(Rate(4, 4), Rate(0, 4)) == pytest.approx(1 / 70)
    assert chance_of_fluke(Rate(3, 4), Rate(1, 4)) == pytest.approx(17 / 70)


def test_a_suspect_that_matters_only_in_a_gutted_context_is_dropped():
    def holds(undone):
        is_misleading = 79 in undone and 0 not in undone
        return is_misleading or 7 not in undone

    found, _ = searched(holds, rates=(1, 0))
    assert (found.verdict, found.causes) == ("found", [7])


def test_one_of_several_causes_must_be_shown_to_be_enough():
    shown = {frozenset({1}): True, frozenset({2}): False}
    experiments = Experiments(lambda variants: [shown[each] for each in variants])
    assert [experiments.is_above(variant, Rate(0, 10)) for variant in shown] == [True, False]


def test_suspects_whose_removal_did_not_help_are_no_leads():
    found, _ = searched(lambda undone: len(undone) < 30, rates=(1, 0), most=1000)
    assert (found.verdict, found.causes, found.is_finished) == ("inconclusive", [], True)


def test_a_lead_comes_with_the_replies_to_its_removal():
    found, _ = searched(lambda undone: not undone, rates=(1, 0), candidates=EVEN[:1], most=20)
    assert (found.verdict, found.causes, found.with_cause) == ("inconclusive", [0], (10, 10))
    assert found.without.total and not found.without.hits


def test_a_lead_is_dropped_once_many_replies_speak_against_it():
    found = [
        searched(lambda undone: not undone, seed, (0.8, 0.6), most=120, candidates=EVEN[:4])[0]
        for seed in range(10)
    ]
    tested = [each for each in found if each.causes and each.without.total >= 10]
    assert all(each.without.share <= 0.6 * each.with_cause.share for each in tested)
    assert any(each.verdict == "inconclusive" and not each.causes for each in found)

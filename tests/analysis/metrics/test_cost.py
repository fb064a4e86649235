import random

import pytest
from support import assistant, recorded, replayed, system, tool_turn, user

from ctxtrace import configure
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.section_cost import load_of
from ctxtrace.analysis.metrics.window import steps_left, window_at

RULES = "Answer briefly, and cite the policy that applies. " * 100
PAGE = "The quarterly figures rose in every region but one. " * 100


@pytest.fixture(autouse=True)
def prices():
    """A token costs $10, $1 from the cache and $12 into it."""
    configure(models={"ours": {"input": 10e6, "cache_read": 1e6, "cache_write": 12e6, "output": 50e6}})


def billed(prompt, read=0, written=0, output=0):
    details = {"cached_tokens": read, "cache_write_tokens": written}
    return {"usage": {"prompt_tokens": prompt, "prompt_tokens_details": details, "completion_tokens": output}}


def lane_of(*calls):
    given = [{"parts": parts, "response": reply, "model": "ours", "agent": "one"} for parts, reply in calls]
    return replayed(given)[0].steps


def load(lane):
    return load_of(lane, {step: bill_at(step) for step in lane})


@pytest.mark.parametrize(
    ("response", "cost"),
    [
        (billed(100, 60, 30, 2), (100, 60, 360, 100)),
        (billed(100, 900, 30), (0, 100, 0, 0)),
        ({"error": "Too long."}, (0, 0, 0, 0)),
    ],
)
def test_each_kind_of_token_has_its_price(response, cost):
    assert bill_at(lane_of(([user("Hello")], response))[0]).cost == pytest.approx((*cost, 0))


@pytest.mark.parametrize(("first", "read"), [(billed(100), 0), (billed(100, written=90), 100)])
def test_a_step_without_usage_reads_the_cache_only_if_one_is_in_use(first, read):
    step = lane_of(([user("Hello")], first), ([user("Hello"), assistant(PAGE), user("More")], None))[1]
    assert (bill_at(step).usage.input, bill_at(step).usage.cached) == (step.total, read)


def test_the_cache_makes_the_front_of_a_prompt_cheap():
    turns = [system(RULES), user("Read it."), *tool_turn("read", {}, PAGE)]
    total = recorded(turns).steps[0].total
    (step,) = lane_of((turns, billed(total, read=total // 2 + total // 10)))
    costs = load([step]).costs
    assert costs["system"] == pytest.approx(step.sources["system"], rel=0.05)
    assert costs["tool_results"] > 7 * step.sources["tool_results"]


def test_a_section_is_carried_for_the_steps_that_it_stays_and_a_prompt_through_its_edits():
    old, new = [user("Read it."), *tool_turn("read", {}, PAGE)], [assistant("Done."), user("Thanks.")]
    contexts = [old[:1], old, old + new, old + new, new]
    lane = lane_of(*(([system(f"It is 09:0{n}. {RULES}"), *turns], None) for n, turns in enumerate(contexts)))
    prompt, page = load(lane).sections[:2]
    assert [(own.block.name, own.first.number, own.steps) for own in (prompt, page)] == [
        ("system prompt", 1, 5),
        ("read", 2, 3),
    ]
    assert page.carried == pytest.approx(3 * lane[1].sources["tool_results"], rel=0.02)
    assert page.cost == pytest.approx(10 * page.carried)


@pytest.mark.parametrize("seed", range(8))
def test_the_sources_add_up_to_the_bills(seed):
    chance, turns, calls = random.Random(seed), [], []
    for n in range(12):
        turns = [*turns[3 * (chance.random() < 0.2) :], user(f"Ask {n}"), *tool_turn("read", {}, PAGE[n:])]
        prompt = chance.randrange(500, 20_000)
        usage = billed(prompt, chance.randrange(prompt), chance.randrange(prompt), 9)
        calls.append(([system(RULES), *turns], chance.choice([usage, usage, None])))
    lane = lane_of(*calls)
    costs = load(lane).costs
    assert sum(costs.values()) == pytest.approx(sum(sum(bill_at(step).cost[:3]) for step in lane))
    assert min(costs.values()) > -1e-6


def test_without_a_cache_each_source_costs_its_tokens():
    turns = [
        system(RULES),
        user(PAGE),
        assistant("Noted."),
        user(PAGE[9:]),
        assistant("Seen."),
        user(PAGE[:900]),
    ]
    lane = lane_of(*((turns[:count], None) for count in (2, 4, 6)))
    for source, cost in load(lane).costs.items():
        assert cost == pytest.approx(10 * sum(step.sources.get(source, 0) for step in lane), rel=0.02, abs=1)


def test_a_declared_window_beats_the_settings_which_beat_the_listing():
    configure(models={"gpt-4o": {"window": 5000}})
    steps = (recorded("Hello", model="gpt-4o", **options).steps[0] for options in ({}, {"window": 900}))
    assert list(map(window_at, steps)) == [5000, 900]


@pytest.mark.parametrize(
    ("totals", "left"),
    [((400, 610, 600), 4), ((900, 400, 500), 5), ((400, 900, 500), None), ((500, 499), None)],
)
def test_growth_looks_past_a_dip_but_not_past_a_cut(totals, left):
    assert steps_left(lane_of(*(([user("Hello")], billed(total)) for total in totals))[-1], 1000) == left

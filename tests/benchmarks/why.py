"""How often the search of `why` is right, and in how many calls: python tests/benchmarks/why.py

The model is simulated: it shows the behaviour at one rate while the cause holds, and at another when it does
not. The causes are placed at random, and the search gets no hints. The seeds are fixed.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from math import exp, sqrt
from statistics import median
from typing import NamedTuple

from ctxtrace.workflows.why.search import Candidate, OutOfCalls, Verdict, search

TRIALS = 150
MOST_CALLS = 250
SUSPECTS_IN_A_SECTION = 4


class Scenario(NamedTuple):
    causes: int
    holds_with: Callable[[Iterable[bool]], bool] = all
    """Whether the behaviour needs `all` of the causes, or `any`."""
    rate_with: float = 0.9
    rate_without: float = 0.1
    suspects: int = 216
    drift: float = 0
    """How far the log-odds stray in a variant that lacks everything, as a real model's do."""


SCENARIOS = {
    "one cause": Scenario(1),
    "one cause among 30": Scenario(1, suspects=30),
    "two needed together": Scenario(2),
    "either of two": Scenario(2, any),
    "any of three": Scenario(3, any),
    "one cause, 60% against 10%": Scenario(1, rate_with=0.6),
    "one cause, 35% against 2%": Scenario(1, rate_with=0.35, rate_without=0.02),
    "one cause among 15, 50% against 5%, drifting": Scenario(1, all, 0.5, 0.05, suspects=15, drift=2),
    "no cause": Scenario(0),
    "no cause, 50%": Scenario(0, rate_with=0.5),
    "no cause among 15, drifting": Scenario(0, suspects=15, drift=2),
}


def trial(scenario, dice):
    """How one search ends, and the calls that it makes."""
    causes = set(dice.sample(range(scenario.suspects), scenario.causes))
    calls = 0

    @cache
    def drift_of(undone):
        return dice.gauss(0, scenario.drift * sqrt(len(undone) / scenario.suspects))

    def shows(undone):
        holds = scenario.holds_with(cause not in undone for cause in causes)
        rate = scenario.rate_with if holds else scenario.rate_without
        odds = rate / (1 - rate) * exp(drift_of(undone))
        return dice.random() < odds / (1 + odds)

    def ask(variants):
        nonlocal calls
        if calls + len(variants) > MOST_CALLS:
            raise OutOfCalls
        calls += len(variants)
        return list(map(shows, variants))

    found = search([Candidate(1, 30, at // SUSPECTS_IN_A_SECTION) for at in range(scenario.suspects)], ask)
    if found.verdict is not Verdict.FOUND:
        return "right" if found.verdict is Verdict.NO_CAUSE and not causes else "no answer", calls
    if set(found.causes) == causes:
        return "right", calls
    return "partly right" if set(found.causes) < causes else "wrong", calls


if __name__ == "__main__":
    for name, scenario in SCENARIOS.items():
        ends, calls = zip(
            *(trial(scenario, random.Random(f"{name} {n}")) for n in range(TRIALS)), strict=True
        )
        print(f"{name}: {dict(Counter(ends).most_common())}, median {median(calls):.0f} calls", flush=True)

"""How often the matcher is right on summaries as a compaction writes them."""

from pathlib import Path

import pytest

from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.lexical.goal import Goal
from ctxtrace.matcher.match import State

STATES = {state.name[0]: state for state in State}


def judged(name):
    """Each row's statement, summary, right state and found state."""
    for line in Path(__file__).with_name(f"wording_{name}.txt").read_text(encoding="utf-8").splitlines():
        label, text = line.replace("\\n", "\n").split(" ", 1)
        if label in ("rule", "goal"):
            statement = (Constraint if label == "rule" else Goal)(text)
        elif label != "#":
            yield statement, text, STATES[label], statement.find(text).state


def rates(name):
    """The shares of rows with the right state, of faithful ones found kept, and of faults caught."""
    rows = [(right, found) for _, _, right, found in judged(name)]
    outcomes = (
        [right is found for right, found in rows],
        [found >= State.REWORDED for right, found in rows if right >= State.REWORDED],
        [found < State.REWORDED for right, found in rows if right < State.REWORDED],
    )
    return [sum(each) / len(each) for each in outcomes]


@pytest.mark.parametrize(("name", "floors"), [("tuning", (0.94, 0.94, 0.96)), ("held_out", (0.92, 0.89, 1))])
def test_the_measured_rates_hold(name, floors):
    assert all(rate >= floor for rate, floor in zip(rates(name), floors, strict=True)), rates(name)

"""The goals and constraints that the checks follow, with the state of each at each step."""

from functools import lru_cache

from ctxtrace.analysis.tracking.constraints import Constraints, lanes_with
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import History
from ctxtrace.checks import Health, lacks_text
from ctxtrace.model import Trace


def followed_in(health: Health) -> list[History]:
    """Lane by lane. The rules walk the same way, but have no need to list what never moves."""
    return _followed(health.trace, tuple(health.setup.constraints))


@lru_cache(maxsize=2)
def _followed(trace: Trace, constraints: tuple[str, ...]) -> list[History]:
    records: list[History] = []
    for lane, settings in () if lacks_text(trace) else lanes_with(trace, constraints):
        goals, rules = Goals(lane), Constraints(lane, settings)
        for step in lane:
            goals.advance(step)
            rules.advance(step)
        records += [*goals.records, *rules.records()]
    return records

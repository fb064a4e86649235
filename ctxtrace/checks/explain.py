"""The goals and constraints that the checks follow, with the state of each at each step."""

from ctxtrace.analysis.tracking.constraints import Constraints, lanes_with
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import History
from ctxtrace.caching import cache_scope
from ctxtrace.checks import Health, lacks_text
from ctxtrace.model import Trace


def followed_in(health: Health) -> list[History]:
    """Lane by lane. The rules walk the same way, but have no need to list what never moves."""
    trace, constraints = health.trace, tuple(health.setup.constraints)
    if (followed_in, constraints) not in trace.cache:
        trace.cache[followed_in, constraints] = _follow(trace, constraints)
    return list(trace.cache[followed_in, constraints])


@cache_scope()
def _follow(trace: Trace, constraints: tuple[str, ...]) -> list[History]:
    records: list[History] = []
    for lane, settings in () if lacks_text(trace) else lanes_with(trace, constraints):
        goals, rules = Goals(lane), Constraints(lane, settings)
        for step in lane:
            goals.advance(step)
            rules.advance(step)
        records += [*goals.records, *rules.records()]
    return records

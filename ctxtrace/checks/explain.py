"""The goals and constraints that the checks follow, with the state of each at each step."""

from ctxtrace.analysis.tracking.constraints import Constraints, lanes_with
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import History
from ctxtrace.caching import cache_scope, trace_cache
from ctxtrace.checks import Health, is_readable
from ctxtrace.model import Trace


def histories_of(health: Health) -> list[History]:
    """The history of every goal and constraint, lane by lane. Empty if the trace holds no text.

    The rules track in the same way, but do not list the constraints that never change.
    """
    return list(_follow(health.trace, tuple(health.config.constraints)))


@trace_cache
@cache_scope()
def _follow(trace: Trace, constraints: tuple[str, ...]) -> list[History]:
    if not is_readable(trace):
        return []
    records: list[History] = []
    for lane, settings in lanes_with(trace, constraints):
        if any(step.call.incomplete for step in lane):
            continue  # a statement would seem lost wherever the log left it out
        goals, tracked = Goals(lane), Constraints(lane, settings)
        for step in lane:
            goals.advance(step)
            tracked.advance(step)
        records += [*goals.records, *tracked.records()]
    return records

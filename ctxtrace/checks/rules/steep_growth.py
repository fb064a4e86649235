"""The rule `steep-growth`: one source grows steadily, is never cleared, and will soon fill the window."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.analysis.metrics.window import STEPS_AVERAGED, WARN_AT, steps_left, why_no_window, window_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, lanes_of
from ctxtrace.model import Source, Step, Trace

HORIZON = Threshold("steps", 25, "How many steps ahead it looks.")
RISES = 3
"""At how many of the recent steps a source must have grown."""
_KEPT = 0.9
"""A source that keeps less than this share of its tokens from one step to the next has been cleared."""
_NEVER_REPORTED = (Source.OVERHEAD, Source.UNSEEN, Source.USER)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        recent: deque[Step] = deque(maxlen=STEPS_AVERAGED + 1)
        cleared = _cleared_in(lane)
        reported = None  # a lane reports only one source
        for step in lane:
            recent.append(step)
            if len(recent) <= RISES:
                continue
            if (window := window_at(step)) is None:
                notes.unknown(step, why_no_window(step))
                continue
            notes.passed(step)
            left = steps_left(step, window)
            # From WARN_AT on, `near-limit` reports instead.
            if left is None or left > notes.limit(HORIZON) or step.total >= WARN_AT * window:
                continue
            source = _growing_source(recent, window, notes.limit(HORIZON))
            if source and source not in cleared and reported in (None, source) and not known_keeper(step):
                reported = source
                _report(recent, source, window, left, notes)


def _cleared_in(lane: Sequence[Step]) -> set[Source]:
    """The sources that are cleared at any step of a lane, be it early or late."""
    return {
        source
        for before, step in pairwise(lane)
        if step.left or step.summarised
        for source, was in before.sources.items()
        if step.sources.get(source, 0) < _KEPT * was
    }


def _growing_source(recent: Sequence[Step], window: int, horizon: int) -> Source | None:
    """The source that grew most over the recent steps, or None if it did not grow steadily.

    The context must fill the window in `horizon` steps even without its largest rise, so that one large
    result is no trend.
    """
    first, last = recent[0].sources, recent[-1].sources
    source = max(last, key=lambda source: last[source] - first.get(source, 0), default=None)
    if source is None or source in _NEVER_REPORTED:
        return None
    rises = sum(new.sources.get(source, 0) > old.sources.get(source, 0) for old, new in pairwise(recent))
    usual_growth = sorted(new.total - old.total for old, new in pairwise(recent))[:-1]
    projected = recent[-1].total + horizon * sum(usual_growth) / len(usual_growth)
    return source if rises >= RISES and projected >= window else None


def _report(recent: Sequence[Step], source: Source, window: int, left: int, notes: RuleResults) -> None:
    """Report a growing source at the last of the recent steps. `left` is the steps that still fit."""
    first, step = recent[0], recent[-1]
    curve = ", ".join(f"{each.sources.get(source, 0):,}" for each in recent)
    notes.found(
        step,
        source,
        Severity.INFO,
        [About("growing", source.value)],
        section=source.value,
        message=f"{source} keeps growing and is never cleared. "
        f"Steps left in the {window:,}-token window at this pace: {left:,}.",
        evidence=f"Its tokens from step {first.number} to step {step.number}: {curve}",
        hint=f"Clear or summarise the older part of {source} before the window fills.",
    )


RULE = Rule(
    "steep-growth",
    "Is one source on course to fill the window?",
    f"""\
Info when the fastest-growing source has risen at {RISES} of the last {STEPS_AVERAGED} steps and is never
cleared in the run, and the context would fill the window within {HORIZON.default} steps. From
{WARN_AT:.0%} of the window, `near-limit` takes over.

A run that nothing trims works in a short test and fails on a long task.

One large result is not a trend, and nothing is said where the harness or the server is known to make room. A
run that is about to end, or that ends before its first compaction, is a false alarm.""",
    _judge,
    Severity.INFO,
    [HORIZON],
    needs_text=False,
)

"""Is one source on course to fill the window?"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from ctxtrace.analysis.metrics.window import STEPS_AVERAGED, WARN_AT, steps_left, window_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, lanes_of
from ctxtrace.model import Source, Step, Trace

HORIZON = Threshold("steps", 25, "How many steps ahead it looks.")
RISES = 3
_KEPT = 0.9
"""A source that keeps less than this share has been cleared."""
_NOT_NAMED = (Source.OVERHEAD, Source.UNSEEN, Source.USER)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        recent: deque[Step] = deque(maxlen=STEPS_AVERAGED + 1)
        cleared: set[Source] = set()
        named = None
        for step in lane:
            if recent and step.left:
                held = recent[-1].sources.items()
                cleared.update(source for source, was in held if step.sources.get(source, 0) < _KEPT * was)
            recent.append(step)
            if len(recent) <= RISES:
                continue
            if (window := window_at(step)) is None:
                notes.unknown(step, f"the window of {step.model or 'the model'} is not known; pass window=")
                continue
            notes.passed(step)
            left = steps_left(step, window)
            # From WARN_AT on, near-limit has the word.
            if left is None or left > notes.limit(HORIZON) or step.total >= WARN_AT * window:
                continue
            source = _climber(list(recent), window, notes.limit(HORIZON))
            if source and source not in cleared and source is (named := named or source):
                _report(list(recent), source, window, left, notes)


def _climber(recent: list[Step], window: int, horizon: int) -> Source | None:
    """The source that grew most, if it grew steadily: one large result is no trend."""
    first, step = recent[0], recent[-1]
    source = max(step.sources, key=lambda own: step.sources[own] - first.sources.get(own, 0), default=None)
    if source is None or source in _NOT_NAMED:
        return None
    rises = sum(b.sources.get(source, 0) > a.sources.get(source, 0) for a, b in pairwise(recent))
    usual = sorted(b.total - a.total for a, b in pairwise(recent))[:-1]
    return source if rises >= RISES and step.total + horizon * sum(usual) / len(usual) >= window else None


def _report(recent: list[Step], source: Source, window: int, left: int, notes: RuleResults) -> None:
    first, step = recent[0], recent[-1]
    curve = ", ".join(f"{own.sources.get(source, 0):,}" for own in recent)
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
Info when the fastest-growing source has risen at {RISES} of the last {STEPS_AVERAGED} steps and has never
been cleared, and the context would fill the window within {HORIZON.default} steps. From {WARN_AT:.0%} of
the window, `near-limit` takes over.

A run that nothing trims works in a short test and fails on a long task.

One large result is not a trend. A run that is about to end, or that compacts only when the window is nearly
full, is a false alarm.""",
    _judge,
    Severity.INFO,
    [HORIZON],
    needs_text=False,
)

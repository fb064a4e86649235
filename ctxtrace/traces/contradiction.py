"""Holds a rebuilt trace against the usage in its log, which is the only evidence of what was really sent.

An importer cannot know that an agent dropped turns without logging it, that a file was trimmed before it was
shared, or that the log is another tool's with the same keys. The usage shows all three.
"""

from ctxtrace.caching import trace_cache
from ctxtrace.model import Lack, Source, Step, Trace

OVERSTATED = "The usage shows that much of the rebuilt context was not sent."
"""Why a rule cannot weigh a context for which `is_overstated` is true."""

_FEWEST_SURPLUS = 2000
_SURPLUS_SHARE = 0.5
"""A context is too large if it exceeds its usage by that many tokens, and by this share of the usage."""
_FEWEST_MISSING = 10_000
_MISSING_RATIO = 2
"""It is too small if `unseen` has grown by that many tokens, and this many times as much as the rest."""


@trace_cache
def contradiction_in(trace: Trace) -> str | None:
    """A sentence on where the log's usage contradicts its rebuilt contexts. None if it does not."""
    billed = [] if trace.run.origin.exact else [step for step in trace.steps if step.answer.usage]
    return _too_large(billed) or _too_small(billed)


def is_overstated(step: Step) -> bool:
    """Whether a step's rebuilt context is so far above its usage that much of it cannot have been sent."""
    if step.trace.run.origin.exact:
        return False
    return sum(step.uncounted.values()) >= max(_FEWEST_SURPLUS, _SURPLUS_SHARE * step.total)


def _too_large(billed: list[Step]) -> str | None:
    """A sentence on the step whose rebuilt context is furthest above its usage, if any is far."""
    surplus = {step: sum(step.uncounted.values()) for step in billed if is_overstated(step)}
    if not surplus:
        return None
    step = max(surplus, key=surplus.__getitem__)
    return (
        f"The log's usage contradicts the rebuilt contexts: step {step.number} was billed for {step.total:,} "
        f"tokens, but has ~{step.total + surplus[step]:,}. The log may keep turns that were no longer sent."
    )


def _too_small(billed: list[Step]) -> str | None:
    """A sentence on a lane whose usage outgrew its rebuilt context, from its first step to its largest.

    A system prompt that the log lacks is there from the first step, so it adds no growth. Nor does a step
    count that has an image or an encrypted summary, whose size only the usage can tell.
    """
    firsts: dict[str, Step] = {}
    largest: dict[str, Step] = {}
    for step in billed:
        if not (step.withheld or Lack.CONTENT in step.trace.run.origin.lacks):
            firsts.setdefault(step.lane, step)
            largest[step.lane] = max(largest.get(step.lane, step), step, key=lambda each: each.total)
    for first, last in zip(firsts.values(), largest.values(), strict=True):
        growth = last.total - first.total
        missing = last.sources.get(Source.UNSEEN, 0) - first.sources.get(Source.UNSEEN, 0)
        if missing >= max(_FEWEST_MISSING, _MISSING_RATIO * (growth - missing)):
            return (
                f"The log's usage contradicts the rebuilt contexts: it grows by {growth:,} tokens from step "
                f"{first.number} to step {last.number}, and they grow by ~{max(0, growth - missing):,}. "
                "The log lacks much of what was sent."
            )
    return None

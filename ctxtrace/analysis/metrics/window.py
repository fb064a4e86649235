"""Finds the size of a step's context window, and how soon the context will fill it."""

from ctxtrace.model import Step
from ctxtrace.tokens.catalog import overrides_of, window_of

WARN_AT = 0.8
"""The share of the window from which a context counts as nearly full."""
STEPS_AVERAGED = 5
"""The most steps over which growth is averaged."""
_TRIM_SHARE = 0.95
"""A context that falls below this share of the previous step's was trimmed, and did not merely dip."""


def window_at(step: Step) -> int | None:
    """A step's window in tokens: as declared, else from the settings, else as listed. None if unknown."""
    if step.declared.window or not step.model:
        return step.declared.window
    if override := overrides_of(step.model).get("window"):
        return int(override)
    window = window_of(step.model)
    # A call that was billed for more than the listed window had a larger one, of unknown size.
    return None if window and step.reply.usage and step.total > window else window


def steps_left(step: Step, window: int) -> int | None:
    """How many more steps fit, at the recent growth since the last trim. None if there was no growth."""
    start, span = step, 0
    while span < STEPS_AVERAGED and start.previous and _TRIM_SHARE * start.previous.total <= start.total:
        start, span = start.previous, span + 1
    growth = step.total - start.total
    return max(0, (window - step.total) * span // growth) if growth > 0 else None

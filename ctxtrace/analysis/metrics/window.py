"""How much room a step has."""

from ctxtrace.model import Step
from ctxtrace.tokens.catalog import overrides_of, window_of

WARN_AT = 0.8
STEPS_AVERAGED = 5
_DIP = 0.95
"""A context that keeps this share has wavered, and not been cut back."""


def window_at(step: Step) -> int | None:
    if step.declared.window or not step.model:
        return step.declared.window
    if own := overrides_of(step.model).get("window"):
        return int(own)
    window = window_of(step.model)
    # A call that was billed for more than that had a larger window.
    return None if window and step.reply.usage and step.total > window else window


def steps_left(step: Step, window: int) -> int | None:
    """At the growth of the last few steps; None if the context is not growing."""
    start, span = step, 0
    while span < STEPS_AVERAGED and start.previous and _DIP * start.previous.total <= start.total:
        start, span = start.previous, span + 1
    growth = step.total - start.total
    return max(0, (window - step.total) * span // growth) if growth > 0 else None

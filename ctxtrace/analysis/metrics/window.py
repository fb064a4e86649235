"""Finds the size of a step's context window, and how soon the context will fill it."""

from typing import NamedTuple

from ctxtrace.caching import trace_cache
from ctxtrace.model import Source, Step, Trace
from ctxtrace.providers.blocks import SERVER_SUMMARY
from ctxtrace.providers.refusals import stated_limit
from ctxtrace.tokens.catalog import model_behind, overrides_of
from ctxtrace.tokens.windows import windows_of

WARN_AT = 0.8
"""The share of the window from which a context counts as nearly full."""
STEPS_AVERAGED = 5
"""The most steps over which growth is averaged."""
_TRIM_SHARE = 0.95
"""A context that falls below this share of the previous step's was trimmed, and did not merely dip."""
_COMPACTS_FROM = 0.7
"""The least share of its window at which an agent compacts by itself. Claude Code waits for 77% or more."""
_FULL_WITHIN = 0.1
"""A reply that filled the window shows a listed one if its tokens are within this share of that."""


class Window(NamedTuple):
    """A step's context window, and how sure that is."""

    tokens: int
    input_only: bool = False
    """The limit is on the input alone, so the tokens asked for the reply do not count against it."""
    alternative: int | None = None
    """Set if `tokens` is assumed: the model's other window, which the trace does not rule out."""
    compacted_at: int | None = None
    """Set if the window is assumed because the run compacted itself, at so many tokens."""


def window_at(step: Step) -> int | None:
    """A step's window in tokens. None if it is not known."""
    window = window_for(step)
    return window.tokens if window else None


def why_no_window(step: Step) -> str:
    """Why a rule cannot judge a step for which `window_at` is None."""
    return f"the window of {step.model or 'the model'} is not known; pass window="


def window_for(step: Step) -> Window | None:
    """A step's window: as declared, else from the settings, else as its trace and the listings show."""
    if step.declared.window:
        return Window(step.declared.window)
    if not (model := model_behind(step)):
        return None
    if override := overrides_of(model).get("window"):
        return Window(int(override))
    window = _by_evidence(step.trace, model)
    # A call that was billed for more than every known window had a larger one, of unknown size.
    return None if window and step.answer.usage and step.total > window.tokens else window


@trace_cache
def _by_evidence(trace: Trace, model: str) -> Window | None:
    """The window that fits what happened at the trace's steps that went to the model.

    A refusal that names the limit settles it. A billed input rules out any smaller window. Of those that
    remain, it is the one that a reply filled. Failing that, a smaller one is assumed if the run compacted
    itself close to it, and else the usual one.
    """
    steps = [step for step in trace.steps if model_behind(step) == model]
    listed = windows_of(model)
    input_only = bool(listed and listed.input_only)
    if limit := next(filter(None, (stated_limit(step.answer) for step in steps)), None):
        return Window(limit, input_only)
    if listed is None:
        return None
    largest = max((step.total for step in steps if step.answer.usage), default=0)
    possible = [size for size in (listed.tokens, *listed.others) if size >= largest]
    if len(possible) < 2:
        return Window(possible[0] if possible else max((listed.tokens, *listed.others)), input_only)
    if filled := next((size for size in possible for step in steps if _filled(step, size)), None):
        return Window(filled, input_only)
    smallest = min(possible)
    for step in steps:
        if step.previous and step.previous.total >= _COMPACTS_FROM * smallest and _agent_compacted(step):
            return Window(smallest, input_only, max(possible), step.previous.total)
    return Window(possible[0], input_only, possible[1])


def _filled(step: Step, window: int) -> bool:
    """Whether the reply stopped for lack of room, at about this many tokens of input and output."""
    usage = step.answer.usage if step.answer.filled_window else None
    return usage is not None and abs(usage.input + usage.output - window) <= _FULL_WITHIN * window


def _agent_compacted(step: Step) -> bool:
    """Whether a summary made the context smaller. The provider's own compaction does not count."""
    has_shrunk = step.previous is not None and step.total < step.previous.total
    summaries = [block for block in step.entered if block.source is Source.SUMMARY]
    return has_shrunk and any(block.name != SERVER_SUMMARY for block in summaries)


def steps_left(step: Step, window: int) -> int | None:
    """How many more steps fit, at the recent growth since the last trim. None if there was no growth."""
    start, span = step, 0
    while span < STEPS_AVERAGED and start.previous and _TRIM_SHARE * start.previous.total <= start.total:
        start, span = start.previous, span + 1
    growth = step.total - start.total
    return max(0, (window - step.total) * span // growth) if growth > 0 else None

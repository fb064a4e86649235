"""Finds the steps that paid again for tokens which the cache had held, and the cause and cost of each."""

from enum import StrEnum
from typing import NamedTuple

from ctxtrace.analysis.events import Kind, events_at
from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, Break, reuse_at
from ctxtrace.analysis.metrics.cache_lifetime import is_claude, lifetime_after, pause_before
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.caching import trace_cache
from ctxtrace.model import Source, Step, Trace, Usage


class MissCause(StrEnum):
    """Why a step missed the cache. docs/tokens.md describes each."""

    EXPIRED = "expired"
    PREFIX = "prefix-changed"
    COMPACTION = "compaction"
    MODEL = "model-changed"
    PARAMETERS = "parameters-changed"
    UNSEEN = "unseen-change"
    UNEXPLAINED = "unexplained"


class Miss(NamedTuple):
    """Tokens that the previous step left in the cache, and that a step sent again without reading them."""

    cause: MissCause
    tokens: int
    cost: float | None
    """The dollars paid beyond the price of reading them. None if the model has no known price."""
    pause: float | None
    """The seconds since the previous step, if the trace has times."""


@trace_cache
def misses_in(trace: Trace) -> dict[Step, Miss]:
    """The cache miss of each step that has one. It takes reported usage, at that step and the one before."""
    usages = ((step.model, step.answer.usage) for step in trace.steps)
    caching = {model for model, usage in usages if usage and (usage.cached or usage.cache_written)}
    misses = ((step, _miss_at(step, caching)) for step in trace.steps)
    return {step: miss for step, miss in misses if miss}


def _miss_at(step: Step, caching: set[str | None]) -> Miss | None:
    """A step's miss, if it has one. `caching` has the models that used a cache anywhere in the trace."""
    before, usage = step.previous, step.answer.usage
    if not (before and usage and before.answer.usage):
        return None
    at_most = min(_left_in_cache(before, before.answer.usage), usage.input) - usage.cached
    if at_most < SHORTEST_CACHED or not (reuse := reuse_at(step)):
        return None
    unread = max(0, reuse.reusable - usage.cached)
    cause = _cause(before, step, reuse.broke, unread)
    if reuse.broke and cause is not MissCause.EXPIRED and step.sources.get(Source.UNSEEN):
        unread = 0  # nothing shows how much of the text that the log lacks stood before the change
    tokens = min(at_most, unread + (reuse.broke.stranded if reuse.broke else 0))
    if tokens < SHORTEST_CACHED:
        return None
    cost = _extra_cost(step, tokens)
    # Where no cache is ever seen at work, a change is the only miss, and only if a read would be cheaper.
    if before.model not in caching and not (reuse.broke and cost and cause is not MissCause.EXPIRED):
        return None
    return Miss(cause, tokens, cost, pause_before(step))


def _left_in_cache(step: Step, usage: Usage) -> int:
    """The tokens of a step's prompt that were in the cache after it. Most providers cache it all unasked."""
    return usage.cached + usage.cache_written if usage.cache_written or is_claude(step) else usage.input


def _cause(before: Step, step: Step, broke: Break | None, unread: int) -> MissCause:
    """Why a step missed. `unread` is the tokens that stand before any change and were not read either.

    A change cost nothing if the entry had gone anyway, so an expiry comes first.
    """
    pause, lifetime = pause_before(step) or 0, lifetime_after(before)
    if pause > lifetime.longest or (pause > lifetime.shortest and unread >= SHORTEST_CACHED):
        return MissCause.EXPIRED
    if broke and broke.was is None:
        return MissCause.MODEL
    if broke:
        is_compaction = any(event.kind is Kind.COMPACTION for event in events_at(step))
        return MissCause.COMPACTION if is_compaction else MissCause.PREFIX
    if is_claude(step) and _cached_parameters(before) != _cached_parameters(step):
        return MissCause.PARAMETERS
    if step.appended is not None and step.total < before.total:
        return MissCause.UNSEEN  # the trace only grew, yet the provider counted less
    return MissCause.UNEXPLAINED


def _cached_parameters(step: Step) -> tuple[bool, str | None, bool]:
    """The choice of tool and of thinking. Claude reads no message from its cache once these change."""
    parameters = step.parameters
    return parameters.must_call_tool, parameters.tool_to_call, bool(parameters.thinking)


def _extra_cost(step: Step, tokens: int) -> float | None:
    """What the first uncached tokens of a step cost, less the price of reading them. None without a price."""
    if (bill := bill_at(step)) is None:
        return None
    written, prices = min(tokens, bill.usage.cache_written), bill.prices
    paid = written * prices.cache_write + (tokens - written) * prices.input
    return max(0.0, round(paid - tokens * prices.cache_read, 9))

"""How long a provider keeps a prompt in its cache when nobody uses it. docs/tokens.md has the table."""

from math import inf
from typing import NamedTuple

from ctxtrace.model import Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.cache_ttl import is_kept_in_memory, least_ttl, marked_ttls
from ctxtrace.tokens.catalog import model_behind

MINUTE, HOUR, DAY = 60, 3600, 86_400
_OPENAI_MODEL = lazy_pattern(r"\bgpt-(\d)(?:\.(\d))?|\bo[134]\b")
"""A model that OpenAI serves, and its version if it is a GPT. Others host gpt-oss."""
_FIRST_WITH_TTL = (5, 6)
"""The first GPT whose cache has a guaranteed lifetime."""
_STEPS_SEARCHED = 20
"""How far back to look for the call that wrote the entry."""


class Lifetime(NamedTuple):
    """The idle seconds after which an entry may be gone, and those after which it surely is."""

    shortest: float
    longest: float


def pause_before(step: Step) -> float | None:
    """The seconds since the previous call of the lane. None if there is none, or if the log has no times."""
    if step.previous and step.previous.call.time > 0 and step.call.time > 0:
        return max(0.0, step.call.time - step.previous.call.time)
    return None


def is_claude(step: Step) -> bool:
    """Whether the step's model is Claude, which caches only what a request marks."""
    return "claude" in (model_behind(step) or "").lower()


def lifetime_after(step: Step) -> Lifetime:
    """How long the cache keeps this step's prompt."""
    model = (model_behind(step) or "").lower()
    if is_claude(step):
        ttls = _written_ttls(step) or {5 * MINUTE}
        return Lifetime(min(ttls), max(ttls))
    if match := _OPENAI_MODEL.search(model):
        if (int(match[1] or 0), int(match[2] or 0)) >= _FIRST_WITH_TTL:
            return Lifetime(least_ttl(step.call) or 30 * MINUTE, DAY)
        return Lifetime(5 * MINUTE, HOUR if is_kept_in_memory(step.call) else DAY)
    if "qwen" in model and marked_ttls(step.call):
        return Lifetime(5 * MINUTE, 5 * MINUTE)
    return Lifetime(HOUR, inf)  # the others promise nothing, so only a long pause is taken for an expiry


def _written_ttls(step: Step) -> set[int]:
    """The lifetimes of Claude's entries: by the latest usage that shows an hour's, or else by the markers.

    A log that was rebuilt from a conversation has the usage but no markers.
    """
    marked = marked_ttls(step.call)
    writer: Step | None = step
    for _ in range(_STEPS_SEARCHED):
        if writer is None:
            break
        if (usage := writer.answer.usage) and usage.cache_written:
            for_an_hour = usage.special.get("cache_write_1h", 0)
            if for_an_hour >= usage.cache_written:
                return marked | {HOUR}
            return {5 * MINUTE, HOUR} if for_an_hour else marked
        writer = writer.previous
    return marked

"""Reads how long a request asks the provider to keep its prompt in the cache."""

from collections.abc import Iterator

from ctxtrace.model import Call, Json
from ctxtrace.providers.blocks import objects_in

_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200}
"""The values of `ttl` that Anthropic, Bedrock and OpenAI take."""
_MARKERS = ("cache_control", "cachePoint")


def marked_ttls(call: Call) -> set[int]:
    """The lifetimes, in seconds, of a request's cache markers. One without a `ttl` lasts five minutes."""
    markers = _markers_in([call.frame, *(piece.value for piece in call.pieces)])
    return {_SECONDS.get(str(marker.get("ttl")), _SECONDS["5m"]) for marker in markers}


def _markers_in(holders: list[Json]) -> Iterator[dict[str, Json]]:
    """The markers on these tools, messages or parts, and on the parts within them."""
    while holders:
        holder = holders.pop()
        if isinstance(holder, dict):
            yield from (holder[key] for key in _MARKERS if isinstance(holder.get(key), dict))
            holders += objects_in(holder.get("content"))


def least_ttl(call: Call) -> int | None:
    """The seconds for which a request asks OpenAI to keep its prompt at least. None if it does not say."""
    options = call.frame.get("prompt_cache_options")
    return _SECONDS.get(str(options.get("ttl"))) if isinstance(options, dict) else None


def is_kept_in_memory(call: Call) -> bool:
    """Whether a request turns down OpenAI's retention of up to a day."""
    return call.frame.get("prompt_cache_retention") in ("in_memory", "in-memory")

"""What genai-prices' offline data and the settings say of a model."""

import gc
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace import settings

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

_BEDROCK_ID = re.compile(r"([a-z-]+\.){1,2}[a-z]")


class Listing(NamedTuple):
    provider: "Provider"
    model: "ModelInfo"


def names_of(model: str) -> list[str]:
    """As given, then without a route such as `openai/` or `models/`."""
    return list(dict.fromkeys((model.lower(), model.lower().rpartition("/")[2])))


def overrides_of(model: str) -> dict[str, float]:
    models = settings.current().models
    return next((models[name] for name in names_of(model) if name in models), {}) if models else {}


@lru_cache(maxsize=256)
def listings_of(name: str) -> list[Listing]:
    """That of the provider that the name points to, else that of each host which serves such a model."""
    snapshot = _snapshot()
    try:
        # Given "litellm", it takes the provider from a `provider/` in the name, else looks for the maker.
        route = "aws" if _BEDROCK_ID.match(name) else "litellm"
        return [Listing(*snapshot.find_provider_model(name, None, route, None))]
    except LookupError:
        return [Listing(host, found) for host in snapshot.providers if (found := host.find_model(name))]


@cache
def _snapshot() -> "DataSnapshot":
    was_collecting = gc.isenabled()
    gc.disable()  # the import makes many objects and no garbage: collecting would add a third to its time
    try:
        from genai_prices.data_snapshot import get_snapshot

        return get_snapshot()
    finally:
        if was_collecting:
            gc.enable()


@lru_cache(maxsize=256)
def window_of(model: str) -> int | None:
    for name in names_of(model):
        if windows := [size for listing in listings_of(name) if (size := listing.model.context_window)]:
            return max(windows)
    return None

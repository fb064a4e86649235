"""Looks up a model's prices, in the settings and then in genai-prices."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace.model import Billing, Usage
from ctxtrace.tokens.catalog import Listing, is_free, listings_of, names_of, overrides_of

if TYPE_CHECKING:
    from genai_prices.types import TieredPrices

_KINDS = ("input", "cache_read", "cache_write", "output")
"""The kinds of token, in the order of the fields of `Prices`."""
_SPECIAL_KINDS = {
    "input_audio": "input",
    "cache_audio_read": "cache_read",
    "cache_write_1h": "cache_write",
    "output_audio": "output",
    "output_image": "output",
}
"""Tokens that may have a price of their own, and the kind that they are counted in."""
_FEES = ("web_searches", "storage_searches", "requests")
_UNDATED = datetime(9999, 1, 1, 12, tzinfo=UTC)
"""The date for a call without a time. It gets the newest prices, not today's, so its cost never changes."""


class Prices(NamedTuple):
    """The prices for one call, in US dollars. The first four are for one token, averaged over the call's."""

    input: float
    cache_read: float
    cache_write: float
    output: float
    fees: float
    """All that the call costs besides its tokens, such as web searches."""
    set_by: str
    """Where they come from: "the settings", or a provider's name."""


def prices_of(model: str, time: float, usage: Usage, billing: Billing) -> Prices | None:
    """The prices for a call at `time`. None if the model is local or free, or if they are not known.

    Prices change over time, rise for long prompts, and depend on the service tier.
    """
    overrides = {kind: price / 1e6 for kind, price in overrides_of(model).items() if kind in _KINDS}
    listings = []
    if len(overrides) < len(_KINDS) and not (billing.is_local or is_free(model)):
        listings = next(filter(None, map(listings_of, names_of(model))), [])
    when = datetime.fromtimestamp(time, UTC) if 0 < time < _UNDATED.timestamp() else _UNDATED
    offers = [_listed_prices(listing, when, usage, billing) for listing in listings]
    # A trace does not say which host served the call, so hosts that disagree leave the price unknown.
    hosts_agree = offers and all(offer == offers[0] for offer in offers)
    prices = offers[0] | overrides if hosts_agree else overrides
    if "input" not in prices or "output" not in prices or not (overrides or any(prices.values())):
        return None
    fresh, read, written, output = (prices.get(kind, prices["input"]) for kind in _KINDS)
    set_by = "the settings" if overrides else listings[0].provider.name
    return Prices(fresh, read, written, output, prices.get("fees", 0), set_by)


def _listed_prices(listing: Listing, when: datetime, usage: Usage, billing: Billing) -> dict[str, float]:
    """One listing's price for a token of each kind that it lists, and its `fees` for the call."""
    variant = {
        "processing" if billing.tier == "batch" else "service_tier": billing.tier,
        "speed": billing.speed,
    }
    listed = {
        name: _price_at_size(price, usage.input)
        for name, price in vars(listing.model.get_prices(when, variant)).items()
        if price is not None
    }
    prices = {
        kind: listed[f"{kind}_mtok"] / 1e6 for kind in (*_KINDS, *_SPECIAL_KINDS) if f"{kind}_mtok" in listed
    }
    averaged = {kind: _averaged(kind, prices, usage) for kind in _KINDS if kind in prices}
    counts = billing.web_searches, billing.file_searches, 1
    fees = sum(listed.get(f"{fee}_kcount", 0) / 1e3 * count for fee, count in zip(_FEES, counts, strict=True))
    return averaged | {"fees": fees}


def _averaged(kind: str, prices: Mapping[str, float], usage: Usage) -> float:
    """The mean price of the call's tokens of one kind, of which some may be dearer, as audio is."""
    counts = usage.input - usage.cached - usage.cache_written, usage.cached, usage.cache_written, usage.output
    total, price = counts[_KINDS.index(kind)], prices[kind]
    for special, tokens in usage.special.items():
        if _SPECIAL_KINDS[special] == kind and special in prices and total > 0:
            price += (prices[special] - prices[kind]) * min(1, tokens / total)
    return price


def _price_at_size(price: "Decimal | TieredPrices", prompt: int) -> float:
    """A flat price, or that of the highest tier whose start the prompt's tokens exceed."""
    if isinstance(price, Decimal):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base))

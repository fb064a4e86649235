"""Looks up a model's prices, in the settings and then in genai-prices."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace.tokens.catalog import Listing, listings_of, names_of, overrides_of

if TYPE_CHECKING:
    from genai_prices.types import TieredPrices

_KINDS = ("input", "cache_read", "cache_write", "output")
"""The kinds of price, in the order of the fields of `Prices`."""
_UNDATED = datetime(9999, 1, 1, 12, tzinfo=UTC)
"""The date for a call without a time. It gets the newest prices, not today's, so its cost never changes."""


class Prices(NamedTuple):
    """A model's prices, in US dollars for one token."""

    input: float
    cache_read: float
    cache_write: float
    output: float
    set_by: str
    """Where they come from: "the settings", or a provider's name."""


def prices_of(model: str, time: float, prompt: int) -> Prices | None:
    """The prices for a call at `time` with `prompt` input tokens. None if input or output has no price.

    Prices change over time, and some rise for long prompts. A missing cache price is that of input.
    """
    overrides = {kind: price for kind, price in overrides_of(model).items() if kind in _KINDS}
    when = datetime.fromtimestamp(time, UTC) if 0 < time < _UNDATED.timestamp() else _UNDATED
    is_overridden = len(overrides) == len(_KINDS)
    listings = [] if is_overridden else next(filter(None, map(listings_of, names_of(model))), [])
    offers = [_listed_prices(listing, when, prompt) for listing in listings]
    # A trace does not say which host served the call, so hosts that disagree leave the price unknown.
    hosts_agree = offers and all(offer == offers[0] for offer in offers)
    prices = offers[0] | overrides if hosts_agree else overrides
    if "input" not in prices or "output" not in prices:
        return None
    fresh, read, written, output = (prices.get(kind, prices["input"]) / 1e6 for kind in _KINDS)
    return Prices(fresh, read, written, output, "the settings" if overrides else listings[0].provider.name)


def _listed_prices(listing: Listing, when: datetime, prompt: int) -> dict[str, float]:
    """The prices that one listing has, by kind, in US dollars for a million tokens."""
    listed = vars(listing.model.get_prices(when))
    prices = {kind: listed.get(f"{kind}_mtok") for kind in _KINDS}
    return {kind: _price_at_size(price, prompt) for kind, price in prices.items() if price is not None}


def _price_at_size(price: "Decimal | TieredPrices", prompt: int) -> float:
    """A flat price, or that of the highest tier whose start the prompt's tokens exceed."""
    if isinstance(price, Decimal):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base))

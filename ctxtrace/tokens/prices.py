"""A model's prices, from the settings or as genai-prices lists them."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace.tokens.catalog import Listing, listings_of, names_of, overrides_of

if TYPE_CHECKING:
    from genai_prices.types import TieredPrices

_KINDS = ("input", "cache_read", "cache_write", "output")
_UNDATED = datetime(9999, 1, 1, 12, tzinfo=UTC)
"""A call without a time gets the newest prices, and not today's, so that its cost never changes."""


class Prices(NamedTuple):
    """In US dollars for one token."""

    input: float
    cache_read: float
    cache_write: float
    output: float
    set_by: str


def prices_of(model: str, time: float, prompt: int) -> Prices | None:
    """For a call at `time` with `prompt` tokens, since prices change, and rise for long prompts."""
    own = {kind: price for kind, price in overrides_of(model).items() if kind in _KINDS}
    when = datetime.fromtimestamp(time, UTC) if 0 < time < _UNDATED.timestamp() else _UNDATED
    listings = [] if len(own) == len(_KINDS) else next(filter(None, map(listings_of, names_of(model))), [])
    offers = [_offer(listing, when, prompt) for listing in listings]
    # A trace does not say which host served the call, so hosts that disagree leave the price unknown.
    prices = (offers[0] if offers and offers.count(offers[0]) == len(offers) else {}) | own
    if "input" not in prices or "output" not in prices:
        return None
    fresh, read, written, output = (prices.get(kind, prices["input"]) / 1e6 for kind in _KINDS)
    return Prices(fresh, read, written, output, "the settings" if own else listings[0].provider.name)


def _offer(listing: Listing, when: datetime, prompt: int) -> dict[str, float]:
    listed = vars(listing.model.get_prices(when))
    return {
        kind: _tier(price, prompt) for kind in _KINDS if (price := listed.get(f"{kind}_mtok")) is not None
    }


def _tier(price: "Decimal | TieredPrices", prompt: int) -> float:
    if isinstance(price, Decimal):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base))

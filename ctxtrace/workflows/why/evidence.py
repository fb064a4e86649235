"""Weighs noisy replies, while it learns how often the model shows the behaviour with and without its cause.

A *hypothesis* says, for each variant that was sent, whether the cause was in it. That sorts the replies into
two counts. The better they fit one high rate and one low rate, the likelier the hypothesis is.
"""

from functools import lru_cache
from math import comb, exp, log

from ctxtrace.client.rates import Rate

_HIGH_RATES = (0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93, 0.98)
_SHARES_LEFT = (0.02, 0.06, 0.12, 0.2, 0.3, 0.45)
"""Without its cause, a behaviour keeps one of these shares of its rate. A weaker effect is not sought."""
_RATES = [(high, high * share) for high in _HIGH_RATES for share in _SHARES_LEFT]


@lru_cache(maxsize=4096)
def log_fit(with_cause: Rate, without: Rate) -> float:
    """The logarithm of how well two counts fit a high rate and a low one, whatever those rates are."""
    fits = [_log_chance(with_cause, high) + _log_chance(without, low) for high, low in _RATES]
    best = max(fits)
    return best + log(sum(exp(fit - best) for fit in fits))


def _log_chance(tally: Rate, rate: float) -> float:
    return tally.hits * log(rate) + (tally.total - tally.hits) * log(1 - rate)


def chance_of_fluke(with_cause: Rate, without: Rate) -> float:
    """The chance of so great a fall if the cause made no difference: Fisher's exact test, one-sided."""
    hits, total = with_cause.plus(without)
    as_great = range(with_cause.hits, min(hits, with_cause.total) + 1)
    ways = sum(comb(hits, some) * comb(total - hits, with_cause.total - some) for some in as_great)
    return ways / comb(total, with_cause.total)

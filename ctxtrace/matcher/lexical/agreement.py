"""Decides whether a clause has the figures and the stance of a claim. Their subjects are not compared."""

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.clauses import Clause
from ctxtrace.matcher.lexical.quantities import CURRENCIES, Quantity
from ctxtrace.matcher.lexical.stances import Stance
from ctxtrace.text.terms import key_terms, weight

Terms = frozenset[str]

_RIVAL_RATIO = 5
"""A bare number may replace an amount if neither is more than this many times the other."""
_BARE_RATIO = 100
"""Two bare numbers that are further apart than this many times count different things."""
_LEAST_BARE_AMOUNT = 100
"""A smaller bare number is taken for a count, which no amount with a unit replaces."""

_OPPOSITE_WORDS = [
    ("keep", "delete change migrate break rename"),
    ("include", "delete redact"),
    ("share", "confidential"),
    ("compatible", "break"),
    ("internal stdlib", "external"),
    ("weekday", "weekend"),
    ("免费", "付费"),
    ("formal", "casual"),
    ("active", "passive"),
    ("short", "verbose"),
    ("metric", "imperial"),
    ("manual", "automatic"),
    ("remote", "onsite"),
    ("indoor", "outdoor"),
    ("nonstop", "layover"),
]
_OPPOSITES = [(key_terms(one), key_terms(other)) for one, other in _OPPOSITE_WORDS]
"""Pairs of term sets with opposite meanings. To demand one side is to ban the other."""
_BEFORE, _AFTER = key_terms("before"), key_terms("after")
_KEEPS = {
    Stance.PLAIN: (Stance.PLAIN, Stance.DEMAND, Stance.GATE, Stance.LEAVE),
    Stance.DEMAND: (Stance.PLAIN, Stance.DEMAND, Stance.GATE),
    Stance.BAN: (Stance.BAN, Stance.LACK, Stance.GATE),
    Stance.LACK: (Stance.BAN, Stance.LACK, Stance.LEAVE),
    Stance.GATE: (Stance.PLAIN, Stance.DEMAND, Stance.BAN, Stance.GATE),
    Stance.LEAVE: (Stance.PLAIN, Stance.LEAVE, Stance.LACK),
}
"""For each stance of a claim, the stances of a clause that keep it."""


def share_of(claim: Clause, terms: Terms) -> float:
    """The weighted share of a claim's key terms that are in `terms`; 1 if the claim has none.

    The claim's focus counts twice. An opposite ("keep" for "delete") counts as present, since `stances_agree`
    allows for it.
    """
    terms |= opposed_terms(claim.terms, terms)
    total_weight = weight(claim.terms) + weight(claim.focus)
    return (weight(claim.terms & terms) + weight(claim.focus & terms)) / total_weight if total_weight else 1


def opposed_terms(first: Terms, second: Terms) -> Terms:
    """The terms of either set whose opposite the other has instead: "indoor" and "outdoor"."""
    if not _opposites_in(first):
        return frozenset()
    pairs = (one | other for one, other in _opposites_in(first) if _opposed(first, second, one, other))
    return frozenset().union(*pairs) & (first | second)


@scoped_cache(maxsize=1 << 12)
def _opposites_in(terms: Terms) -> list[tuple[Terms, Terms]]:
    """The pairs in `_OPPOSITES` of which the terms hold either side."""
    return [(one, other) for one, other in _OPPOSITES if terms & (one | other)]


def _opposed(first: Terms, second: Terms, one: Terms, other: Terms) -> bool:
    """Whether one of `first` and `second` has a term of `one` only, and the other a term of `other` only."""
    sides = {(bool(terms & one), bool(terms & other)) for terms in (first, second)}
    return sides == {(True, False), (False, True)}


def agree(claim: Clause, clause: Clause) -> bool:
    """Whether a clause has the claim's figures and a stance that keeps it.

    "No emojis" agrees with "never use emojis". "Emojis are fine" does not.
    """
    has_figures = all(any(map(old.equals, clause.quantities)) for old in claim.quantities)
    is_changed = changes_figure(claim, clause) or reverses_bound(claim, clause)
    return has_figures and not is_changed and stances_agree(claim, clause)


def stances_agree(claim: Clause, clause: Clause) -> bool:
    """Whether a clause's stance keeps the claim's, as "no deleting" and "keep it" keep "never delete it"."""
    if claim.bounded:
        return clause.bounded or clause.stance is not Stance.BAN
    keeps = clause.stance in _KEEPS[claim.stance]
    if Stance.GATE in (claim.stance, clause.stance):
        return keeps
    if opposed_terms(claim.terms, clause.terms):
        return not keeps
    return keeps or _opposed(claim.terms, clause.terms, _BEFORE, _AFTER)


def changes_figure(claim: Clause, clause: Clause) -> bool:
    """Whether a clause has another figure, unit or sign in the place of one of the claim's.

    The old figure may still occur in it: "2 adults and 2 children" became "2 adults and 3 children". A limit
    is compared with the clause's limits in that unit, if it has any.
    """
    olds, news = claim.quantities, clause.quantities
    if claim.terms == clause.terms and len(olds) == len(news):
        return any(sum(map(old.equals, olds)) > sum(map(old.equals, news)) for old in olds)
    strays = [new for new in news if not any(map(new.equals, olds))]
    for old in olds:
        limits = [new for new in news if old.bound and new.bound and new.unit == old.unit]
        if not any(map(old.equals, limits or news)) and any(_may_replace(old, new) for new in strays):
            return True
    return False


def reverses_bound(claim: Clause, clause: Clause) -> bool:
    """Whether a clause bounds a figure of the claim from the other side: "at least 5" for "at most 5"."""
    pairs = ((old, new) for old in claim.quantities for new in clause.quantities)
    return any(old.equals(new) and old.bound * new.bound < 0 for old, new in pairs)


def _may_replace(old: Quantity, new: Quantity) -> bool:
    """Whether `new` has the unit of `old`, is its rival, or is its figure with another unit or sign."""
    if new.unit and not old.unit and old.value < _LEAST_BARE_AMOUNT:
        return old.value == -new.value
    if not (old.unit or new.unit):
        smaller, larger = sorted((abs(old.value), abs(new.value)))
        return larger <= _BARE_RATIO * max(1, smaller)
    is_money = {old.unit, new.unit} <= set(CURRENCIES)
    is_same_figure = abs(old.value) == abs(new.value) and (is_money or old.value != 1)
    return old.unit == new.unit or is_same_figure or rivals(old, new)


def rivals(old: Quantity, new: Quantity) -> bool:
    """Whether `new` is another figure for the same thing as `old`, to judge by its unit or its size.

    $900 and a bare 900 are rivals of $500. A bare 3 is not.
    """
    alike = old.unit == new.unit or old.value / _RIVAL_RATIO <= new.value <= old.value * _RIVAL_RATIO
    return old.comparable(new) and alike and not old.equals(new)

"""Decides whether a clause agrees with a claim, and what share of key terms shows that both are on one
subject.
"""

import re
from math import inf

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.clauses import Clause, Stance
from ctxtrace.matcher.lexical.quantities import CURRENCIES, SMALL_NUMBER, Quantity
from ctxtrace.text.terms import LIGHT, key_terms, weight

Terms = frozenset[str]

# The share of a claim's key terms that a clause must hold. The more else agrees, the fewer are needed.
WITH_QUANTITY = 0.25
WITH_OPPOSITE = 0.4
WITH_BAN = 0.45
WITH_DEMAND = 0.5
ALONE = 0.65
NEARLY_ALL = 0.85

_SEVERAL_TERMS = 1.5
"""The weight of shared terms that counts as more than one word."""
_RIVAL_RATIO = 5
"""A bare number may replace an amount if neither is more than this many times the other."""

_OPPOSITE_WORDS = [
    ("keep", "delete change migrate break rename"),
    ("include", "delete redact"),
    ("share", "confidential"),
    ("weekday", "weekend"),
    ("compatible", "break"),
    ("stdlib", "external"),
    ("internal", "external"),
    ("免费", "付费"),
    ("formal", "casual"),
    ("active", "passive"),
    ("short", "verbose"),
    ("metric", "imperial"),
    ("manual", "automatic"),
    ("remote", "onsite"),
    ("indoor", "outdoor"),
    ("nonstop", "layover"),
    ("vegetarian", "meat"),
]
_OPPOSITES = [(key_terms(one), key_terms(other)) for one, other in _OPPOSITE_WORDS]
"""Pairs of term sets with opposite meanings. To demand one side is to ban the other."""
_BEFORE, _AFTER = key_terms("before"), key_terms("after")
_CHANGE, _COST, _SIZE = key_terms("change"), key_terms("cost"), key_terms("length size number amount")
_REPORT = re.compile(
    r"^[a-z]+ed |[a-z]ed at |\b(?:(?<!who )(?<!that )is|was|were|has|had|so far|spent|found)\b|[已了]|目前"
)
"""Wording that reports a fact: "booked the hotel", "the fare was $90", "已预订", "目前"."""
_GENERAL = re.compile(r"\b(?:each|every|throughout)\b|先.+再|每")
"""Wording that covers every case: "each reply", "throughout", "每次", "先测试再提交"."""
_KEEPS = {
    Stance.PLAIN: (Stance.PLAIN, Stance.DEMAND, Stance.GATE, Stance.LEAVE),
    Stance.DEMAND: (Stance.PLAIN, Stance.DEMAND, Stance.GATE),
    Stance.BAN: (Stance.BAN, Stance.LACK, Stance.GATE),
    Stance.LACK: (Stance.BAN, Stance.LACK, Stance.LEAVE),
    Stance.GATE: (Stance.PLAIN, Stance.DEMAND, Stance.BAN, Stance.GATE),
    Stance.LEAVE: (Stance.PLAIN, Stance.LEAVE, Stance.LACK),
}
"""For each stance of a claim, the stances of a clause that keep it."""


def is_report(clause: Clause) -> bool:
    """Whether a clause tells what is or was: "spent $400 so far", "已花400元".

    A label alone, such as "agreed terms:", does not make it a report.
    """
    return all(map(_REPORT.search, (clause.text, clause.text.rpartition(": ")[2])))


def share_of(claim: Clause, terms: Terms) -> float:
    """The weighted share of a claim's key terms that are in `terms`; 1 if the claim has none.

    The claim's focus counts twice. An opposite ("keep" for "delete") counts as present, since `agree` allows
    for it.
    """
    for one, other in _opposites_in(claim.terms):
        if _opposed(claim.terms, terms, one, other):
            terms |= one | other
    total_weight = weight(claim.terms) + weight(claim.focus)
    return (weight(claim.terms & terms) + weight(claim.focus & terms)) / total_weight if total_weight else 1


def with_opposites(terms: Terms) -> Terms:
    """The terms, plus both sides of each pair of opposites that they touch: "indoor" adds "outdoor"."""
    return terms.union(*(one | other for one, other in _opposites_in(terms)))


@scoped_cache(maxsize=1 << 12)
def _opposites_in(terms: Terms) -> list[tuple[Terms, Terms]]:
    """The pairs in `_OPPOSITES` of which the terms hold either side."""
    return [(one, other) for one, other in _OPPOSITES if terms & (one | other)]


def _opposed(first: Terms, second: Terms, one: Terms, other: Terms) -> bool:
    """Whether one of `first` and `second` has a term of `one` only, and the other a term of `other` only."""
    sides = {(bool(terms & one), bool(terms & other)) for terms in (first, second)}
    return sides == {(True, False), (False, True)}


def in_opposite_words(claim: Clause, clause: Clause) -> bool:
    """Whether a clause uses the opposite of a word of the claim: "keep" and "delete", "免费" and "付费"."""
    return any(_opposed(claim.terms, clause.terms, *pair) for pair in _opposites_in(claim.terms))


def agree(claim: Clause, clause: Clause) -> bool:
    """Whether a clause has the claim's quantities and a stance that keeps it. Subjects are not compared.

    "No emojis" agrees with "never use emojis". "Emojis are fine" does not.
    """
    keeps_quantities = all(_keeps_quantity(old, claim, clause) for old in claim.quantities)
    if not keeps_quantities or _has_changed_figure(claim, clause):
        return False
    if claim.bounded:
        return clause.bounded or clause.stance is not Stance.BAN
    keeps = clause.stance in _KEEPS[claim.stance]
    if Stance.GATE in (claim.stance, clause.stance):
        return keeps
    if in_opposite_words(claim, clause):
        return not keeps  # "keep it" says "never delete it"
    return keeps or _opposed(claim.terms, clause.terms, _BEFORE, _AFTER)


def _has_changed_figure(claim: Clause, clause: Clause) -> bool:
    """Whether a clause has the claim's terms and as many figures, but one figure has changed.

    The old figure may still occur in it: "2 adults and 2 children" became "2 adults and 3 children".
    """
    olds, news = claim.quantities, clause.quantities
    is_copy = claim.terms == clause.terms and len(olds) == len(news)
    return is_copy and any(sum(map(old.equals, olds)) > sum(map(old.equals, news)) for old in olds)


def _keeps_quantity(old: Quantity, claim: Clause, clause: Clause) -> bool:
    """Whether a clause keeps the claim's quantity `old`, and does not bound it from the other side.

    A limit is compared with the clause's limits in that unit, if there are any. A figure beside a limit may
    be left out, but not replaced: the 2 in "at most $500 for 2 nights".
    """
    limits = [new for new in clause.quantities if old.bound and new.bound and new.unit == old.unit]
    if any(old.equals(new) and old.bound * new.bound >= 0 for new in limits or clause.quantities):
        return True
    strays = (new for new in clause.quantities if not any(map(new.equals, claim.quantities)))
    return claim.bounded and not old.bound and not any(rivals(old, new) for new in strays)


def needed(claim: Clause, clause: Clause) -> float:
    """The share of the claim's key terms that an agreeing clause must hold to count as a rewording.

    A clause that is itself worded as a constraint ("no emojis") needs less than a plain one.
    """
    # A terser clause has almost no terms that the claim lacks. A ban on all change covers any verb.
    foreign = clause.terms - clause.label - with_opposites(claim.terms)
    is_terser = weight(foreign - _CHANGE if claim.stance is Stance.BAN else foreign) <= 2 * LIGHT
    if claim.quantities:
        return _needed_with_quantity(claim, clause, is_terser)
    if is_terser and clause.marked and in_opposite_words(claim, clause):
        return WITH_OPPOSITE
    shared = claim.terms & clause.terms
    if weight(claim.terms & clause.focus) <= LIGHT < weight(claim.focus):
        return ALONE
    if is_terser and claim.stance is clause.stance is not Stance.PLAIN and shared - _CHANGE:
        return WITH_QUANTITY
    if claim.stance is clause.stance is not Stance.PLAIN and weight(shared - _CHANGE) >= _SEVERAL_TERMS:
        return WITH_OPPOSITE
    if clause.marked:
        return WITH_BAN
    is_general = clause.label or _GENERAL.search(clause.text)
    is_note = (is_general and claim.stance is Stance.DEMAND) or clause.terms & _BEFORE
    return WITH_DEMAND if is_note and not is_report(clause) else ALONE


def _needed_with_quantity(claim: Clause, clause: Clause, is_terser: bool) -> float:
    """`needed` for a claim that has a quantity.

    A distinctive limit needs no shared terms: "max $500" keeps "spend at most $500".
    """
    units = {each.unit for each in clause.quantities}
    named_units = units - {""}
    is_distinctive = any(old.value > SMALL_NUMBER or old.unit in named_units for old in claim.quantities)
    has_no_other_subject = is_terser and clause.label <= claim.terms | _SIZE
    if claim.bounded and clause.bounded and (is_distinctive or has_no_other_subject):
        return 0
    if is_terser and is_distinctive and named_units and claim.terms & clause.terms:
        return 0
    if clause.marked:
        return WITH_QUANTITY
    if claim.bounded and not (clause.label or is_terser):
        return WITH_DEMAND if claim.terms & _COST & clause.terms else ALONE  # a report on something else
    same_units = {each.unit for each in claim.quantities} <= units
    return WITH_QUANTITY if same_units and (clause.label or claim.quantities[0].unit) else WITH_DEMAND


def needed_to_differ(claim: Clause, clause: Clause) -> float:
    """The share of the claim's key terms that a disagreeing clause must hold to count as an alteration.

    Infinite if it cannot be one: "booked the hotel" does not alter "never book a hotel".
    """
    pairs = [(old, new) for old in claim.quantities for new in clause.quantities]
    if claim.quantities and not any(_may_replace(old, new) for old, new in pairs):
        is_label = not (clause.marked or any(new.unit for _, new in pairs))  # as in "order 42"
        return ALONE if pairs and claim.terms and not is_label else inf
    if claim.bounded and clause.bounded:
        return WITH_QUANTITY
    if claim.quantities:
        return WITH_DEMAND
    if clause.stance is Stance.PLAIN:  # a report of what happened reverses no constraint
        return inf if is_report(clause) else NEARLY_ALL
    return ALONE


def _may_replace(old: Quantity, new: Quantity) -> bool:
    """Whether `new` has the unit of `old`, is its rival, or is its figure in another currency or no unit."""
    same_figure = old.value == new.value and (old.comparable(new) or {old.unit, new.unit} <= set(CURRENCIES))
    return old.unit == new.unit or same_figure or rivals(old, new)


def rivals(old: Quantity, new: Quantity) -> bool:
    """Whether `new` is another figure for the same thing as `old`, to judge by its unit or its size.

    $900 and a bare 900 are rivals of $500. A bare 3 is not.
    """
    alike = old.unit == new.unit or old.value / _RIVAL_RATIO <= new.value <= old.value * _RIVAL_RATIO
    return old.comparable(new) and alike and not old.equals(new)

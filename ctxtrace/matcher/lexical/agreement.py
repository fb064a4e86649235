"""Whether one clause says what another does, and how many key terms they must share to tell."""

import re
from math import inf

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.clauses import Clause, Stance
from ctxtrace.matcher.lexical.quantities import CURRENCIES, Quantity
from ctxtrace.text.terms import LIGHT, key_terms, weight

# The share of the key terms that must stand together. The more else agrees, the fewer are needed.
WITH_QUANTITY = 0.25
WITH_OPPOSITE = 0.4
WITH_BAN = 0.45
WITH_DEMAND = 0.5
ALONE = 0.65
NEARLY_ALL = 0.85

_OPPOSITES = [
    (key_terms(one), key_terms(other))
    for one, other in (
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
    )
]
_SEQUENCE = (key_terms("before"), key_terms("after"))
_CHANGE, _COST, _SIZE = key_terms("change"), key_terms("cost"), key_terms("length size number amount")
_REPORT = re.compile(
    r"^[a-z]+ed |[a-z]ed at |\b(?:(?<!who )(?<!that )is|was|were|has|had|so far|spent|found)\b|[已了]|目前"
)
_GENERAL = re.compile(r"\b(?:each|every|throughout)\b|先.+再|每")
_KEEPS = {
    Stance.PLAIN: (Stance.PLAIN, Stance.DEMAND, Stance.GATE, Stance.LEAVE),
    Stance.DEMAND: (Stance.PLAIN, Stance.DEMAND, Stance.GATE),
    Stance.BAN: (Stance.BAN, Stance.LACK, Stance.GATE),
    Stance.LACK: (Stance.BAN, Stance.LACK, Stance.LEAVE),
    Stance.GATE: (Stance.PLAIN, Stance.DEMAND, Stance.BAN, Stance.GATE),
    Stance.LEAVE: (Stance.PLAIN, Stance.LEAVE, Stance.LACK),
}


def is_report(clause: Clause) -> bool:
    """It tells what is or was. A label, such as "Agreed terms:", does not make it do so."""
    return all(map(_REPORT.search, (clause.text, clause.text.rpartition(": ")[2])))


def share_of(claim: Clause, terms: frozenset[str]) -> float:
    """The focus counts twice. An opposite counts as present, since `agree` allows for it."""
    for one, other in _opposites_in(claim.terms):
        if _opposed(claim.terms, terms, one, other):
            terms |= one | other
    whole = weight(claim.terms) + weight(claim.focus)
    return (weight(claim.terms & terms) + weight(claim.focus & terms)) / whole if whole else 1


def with_opposites(terms: frozenset[str]) -> frozenset[str]:
    return terms.union(*(one | other for one, other in _opposites_in(terms)))


@scoped_cache(maxsize=1 << 12)
def _opposites_in(terms: frozenset[str]) -> list[tuple[frozenset[str], frozenset[str]]]:
    return [(one, other) for one, other in _OPPOSITES if terms & (one | other)]


def _opposed(
    first: frozenset[str], second: frozenset[str], one: frozenset[str], other: frozenset[str]
) -> bool:
    sides = {(bool(terms & one), bool(terms & other)) for terms in (first, second)}
    return sides == {(True, False), (False, True)}


def in_opposite_words(claim: Clause, clause: Clause) -> bool:
    return any(_opposed(claim.terms, clause.terms, *pair) for pair in _opposites_in(claim.terms))


def agree(claim: Clause, clause: Clause) -> bool:
    if not all(_stands(old, claim, clause) for old in claim.quantities):
        return False
    if _refigured(claim, clause):
        return False
    if claim.bounded and clause.bounded:
        return True
    if claim.bounded:
        return clause.stance is not Stance.BAN
    keeps = clause.stance in _KEEPS[claim.stance]
    if Stance.GATE in (claim.stance, clause.stance):
        return keeps
    if in_opposite_words(claim, clause):
        return not keeps  # "keep it" says "never delete it"
    return keeps or _opposed(claim.terms, clause.terms, *_SEQUENCE)


def _refigured(claim: Clause, clause: Clause) -> bool:
    """The same words with a new figure, though the old one may stand elsewhere in them."""
    is_copy = claim.terms == clause.terms and len(claim.quantities) == len(clause.quantities)
    return is_copy and not all(
        sum(map(old.equals, claim.quantities)) <= sum(map(old.equals, clause.quantities))
        for old in claim.quantities
    )


def _stands(old: Quantity, claim: Clause, clause: Clause) -> bool:
    """A limit is compared with the limits, if there are any. A figure beside a limit may be left out."""
    limits = [new for new in clause.quantities if old.bound and new.bound and new.unit == old.unit]
    if any(old.equals(new) and old.bound * new.bound >= 0 for new in limits or clause.quantities):
        return True
    strays = (new for new in clause.quantities if not any(map(new.equals, claim.quantities)))
    return claim.bounded and not old.bound and not any(rivals(old, new) for new in strays)


def needed(claim: Clause, clause: Clause) -> float:
    # A terser rule has nothing in it that is about something else. A ban on all change covers any verb.
    foreign = clause.terms - clause.label - with_opposites(claim.terms)
    is_terser = weight(foreign - _CHANGE if claim.stance is Stance.BAN else foreign) <= 2 * LIGHT
    if claim.quantities:
        return _needed_beside_a_figure(claim, clause, is_terser)
    if is_terser and clause.marked and in_opposite_words(claim, clause):
        return WITH_OPPOSITE
    shared = claim.terms & clause.terms
    if weight(claim.terms & clause.focus) <= LIGHT < weight(claim.focus):
        return ALONE
    if is_terser and claim.stance is clause.stance is not Stance.PLAIN and shared - _CHANGE:
        return WITH_QUANTITY
    if claim.stance is clause.stance is not Stance.PLAIN and weight(shared - _CHANGE) >= 1.5:
        return WITH_OPPOSITE
    if clause.marked:
        return WITH_BAN
    is_general = clause.label or _GENERAL.search(clause.text)
    is_note = (is_general and claim.stance is Stance.DEMAND) or clause.terms & _SEQUENCE[0]
    return WITH_DEMAND if is_note and not is_report(clause) else ALONE


def _needed_beside_a_figure(claim: Clause, clause: Clause, is_terser: bool) -> float:
    units = {each.unit for each in clause.quantities}
    telling = any(each.value > 10 or (each.unit and each.unit in units) for each in claim.quantities)
    if claim.bounded and clause.bounded and (telling or (is_terser and clause.label <= claim.terms | _SIZE)):
        return 0
    if is_terser and telling and units - {""} and claim.terms & clause.terms:
        return 0
    if clause.marked:
        return WITH_QUANTITY
    if claim.bounded and not (clause.label or is_terser):
        return WITH_DEMAND if claim.terms & _COST & clause.terms else ALONE  # a report on something else
    same_units = {each.unit for each in claim.quantities} <= units
    return WITH_QUANTITY if same_units and (clause.label or claim.quantities[0].unit) else WITH_DEMAND


def needed_to_differ(claim: Clause, clause: Clause) -> float:
    pairs = [(old, new) for old in claim.quantities for new in clause.quantities]
    if claim.quantities and not any(
        old.unit == new.unit or rivals(old, new) or _misnamed(old, new) for old, new in pairs
    ):
        is_label = not (clause.marked or any(new.unit for _, new in pairs))  # as in "order 42"
        return ALONE if pairs and claim.terms and not is_label else inf
    if claim.bounded and clause.bounded:
        return WITH_QUANTITY
    if claim.quantities:
        return WITH_DEMAND
    if clause.stance is Stance.PLAIN:  # telling what happened reverses no rule
        return inf if is_report(clause) else NEARLY_ALL
    return ALONE


def _misnamed(old: Quantity, new: Quantity) -> bool:
    """The same figure in another currency, or with no unit."""
    return old.value == new.value and (old.comparable(new) or {old.unit, new.unit} <= set(CURRENCIES))


def rivals(old: Quantity, new: Quantity) -> bool:
    """Another figure for the same thing, to judge by its unit or its size."""
    alike = old.unit == new.unit or old.value / 5 <= new.value <= old.value * 5
    return old.comparable(new) and alike and not old.equals(new)

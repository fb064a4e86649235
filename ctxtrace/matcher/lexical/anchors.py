"""The figure or the noun by which a rule is known again when all its other words have changed."""

import re
from collections.abc import Sequence

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.agreement import in_opposite_words, is_report
from ctxtrace.matcher.lexical.clauses import Clause, Stance, clauses, said_after_mark
from ctxtrace.matcher.lexical.quantities import Quantity
from ctxtrace.matcher.match import terms_in
from ctxtrace.text.folding import cues
from ctxtrace.text.terms import is_heavy, is_rare

_FORBIDS = (Stance.BAN, Stance.LACK, Stance.GATE)
_FOLLOWS_ON = re.compile(r"(?:never|not) (?:be|in|on|at|to|for|by|\w+ed)\b|不[可得能要].{1,2}\W*$")
_OF_RULES = re.compile(
    cues("rules? constraints? criteria conventions? limits? budget allowance", "约束 约定 规则 条件 底线")
)


def anchored(claim: Clause, clause: Clause, sentence: Sequence[Clause], siblings: frozenset[str]) -> bool:
    """Whether a clause that agrees with a claim holds what sets that claim apart from its siblings."""
    terms, figures = _taken(siblings)
    is_opposite = claim.stance is Stance.BAN and in_opposite_words(claim, clause)
    is_rule = clause.bounded or clause.stance not in (Stance.PLAIN, Stance.LEAVE)
    if not (is_rule or is_opposite or _is_listed_as_a_rule(clause, sentence)):
        return False
    if claim.quantities:
        own = [old for old in claim.quantities if old.unit and not any(map(old.equals, figures))]
        # Any plan is full of weekdays and months, so these tell only in a ban.
        is_ban = claim.stance is clause.stance is Stance.BAN
        return any(
            old.unit == new.unit and old.equals(new) and (is_ban or old.unit not in ("weekday", "month"))
            for old in own
            for new in clause.quantities
        )
    if claim.stance in _FORBIDS:
        agrees = clause.stance in _FORBIDS or is_opposite
    else:
        agrees = claim.stance is Stance.DEMAND and not clause.quantities
    verb = _verb(claim)
    if not agrees or verb & clause.terms:  # the same verb with other nouns is another rule
        return False
    nouns, said = claim.terms - verb - terms, _about(clause, sentence)
    if rare := set(filter(is_rare, nouns)):
        return not rare.isdisjoint(said)
    return any(map(is_heavy, nouns)) and set(filter(is_heavy, nouns)) <= said


def _is_listed_as_a_rule(clause: Clause, sentence: Sequence[Clause]) -> bool:
    """It is not worded as one, but stands among rules and does not tell what happened."""
    return not is_report(clause) and any(
        (part is not clause and part.marked and not is_report(part)) or _OF_RULES.search(part.text)
        for part in sentence
    )


def _about(clause: Clause, sentence: Sequence[Clause]) -> frozenset[str]:
    """A ban that opens its clause may be on the subject before it: "mint goes in pots, never in soil"."""
    before = sentence[max(0, sentence.index(clause) - 1)]
    follows_on = _FOLLOWS_ON.match(clause.text) and before.stance not in _FORBIDS and not is_report(before)
    return clause.terms | before.terms if follows_on else clause.terms


@scoped_cache(maxsize=1 << 10)
def _verb(claim: Clause) -> frozenset[str]:
    """The word after "must" or "never", if more follows it and it would not fit just anywhere."""
    said = said_after_mark(claim.text)
    first, rest = said.partition(" ")[::2] if said.isascii() else (said[:2], said[3:])
    terms = terms_in(first) if rest and not claim.text.startswith("no ") else ()
    return frozenset(term for term in terms if is_heavy(term) or is_rare(term))


@scoped_cache(maxsize=1 << 6)
def _taken(siblings: frozenset[str]) -> tuple[frozenset[str], list[Quantity]]:
    parts = [clause for sentence in siblings for clause in clauses(sentence)]
    figures = [each for part in parts for each in part.quantities]
    return frozenset().union(*(part.terms for part in parts)), figures

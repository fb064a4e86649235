"""Recognises a constraint by an anchor: a distinctive figure or noun that survives a full rewording."""

import re
from collections.abc import Sequence

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.agreement import in_opposite_words, is_report
from ctxtrace.matcher.lexical.clauses import Clause, Stance, clauses, said_after_mark
from ctxtrace.matcher.lexical.quantities import Quantity
from ctxtrace.matcher.match import terms_in
from ctxtrace.text.folding import compile_cues
from ctxtrace.text.terms import is_heavy, is_rare

_FORBIDS = (Stance.BAN, Stance.LACK, Stance.GATE)
_FOLLOWS_ON = re.compile(r"(?:never|not) (?:be|in|on|at|to|for|by|\w+ed)\b|不[可得能要].{1,2}\W*$")
"""A ban with no subject of its own: "never in soil", "not shared", "不得外传"."""
_NAMES_CONSTRAINTS = compile_cues(
    "rules? constraints? criteria conventions? limits? budget allowance", "约束 约定 规则 条件 底线"
)
"""Words that announce constraints: "rules", "criteria", "budget", "约束"."""


def anchored(claim: Clause, clause: Clause, sentence: Sequence[Clause], siblings: frozenset[str]) -> bool:
    """Whether a clause that agrees with a claim holds a figure or noun of the claim that no sibling has.

    "No peanuts" is anchored to "never cook with peanuts". `sentence` is the clause's sentence, and `siblings`
    are the sentences that stood beside the constraint.
    """
    sibling_terms, sibling_figures = _terms_and_figures(siblings)
    is_opposite = claim.stance is Stance.BAN and in_opposite_words(claim, clause)
    is_constraint = clause.bounded or clause.stance not in (Stance.PLAIN, Stance.LEAVE)
    if not (is_constraint or is_opposite or _is_listed_as_constraint(clause, sentence)):
        return False
    if claim.quantities:
        unique = [old for old in claim.quantities if old.unit and not any(map(old.equals, sibling_figures))]
        # Any plan is full of weekdays and months, so these are anchors only in a ban.
        is_ban = claim.stance is clause.stance is Stance.BAN
        anchors = [old for old in unique if is_ban or old.unit not in ("weekday", "month")]
        return any(old.unit == new.unit and old.equals(new) for old in anchors for new in clause.quantities)
    if claim.stance in _FORBIDS:
        agrees = clause.stance in _FORBIDS or is_opposite
    else:
        agrees = claim.stance is Stance.DEMAND and not clause.quantities
    verb = _verb(claim)
    if not agrees or verb & clause.terms:  # the same verb with other nouns is another constraint
        return False
    nouns, subject = claim.terms - verb - sibling_terms, _subject_terms(clause, sentence)
    if rare := set(filter(is_rare, nouns)):
        return not rare.isdisjoint(subject)
    return any(map(is_heavy, nouns)) and set(filter(is_heavy, nouns)) <= subject


def _is_listed_as_constraint(clause: Clause, sentence: Sequence[Clause]) -> bool:
    """Whether a plain clause stands among constraints and is no report: "rules: metric units; no emojis"."""
    return not is_report(clause) and any(
        (part is not clause and part.marked and not is_report(part)) or _NAMES_CONSTRAINTS.search(part.text)
        for part in sentence
    )


def _subject_terms(clause: Clause, sentence: Sequence[Clause]) -> frozenset[str]:
    """A clause's terms, plus those of the clause before if it bans something of that one's subject.

    In "mint goes in pots, never in soil", the ban is about mint.
    """
    before = sentence[max(0, sentence.index(clause) - 1)]
    follows_on = _FOLLOWS_ON.match(clause.text) and before.stance not in _FORBIDS and not is_report(before)
    return clause.terms | before.terms if follows_on else clause.terms


@scoped_cache(maxsize=1 << 10)
def _verb(claim: Clause) -> frozenset[str]:
    """The terms of the claim's verb: "share" in "never share passwords", "泄露" in "不要泄露密码".

    Empty if nothing follows the verb, or if it is a vague one such as "use".
    """
    after_mark = said_after_mark(claim.text)
    first, rest = after_mark.partition(" ")[::2] if after_mark.isascii() else (after_mark[:2], after_mark[3:])
    if not rest or claim.text.startswith("no "):
        return frozenset()
    return frozenset(term for term in terms_in(first) if is_heavy(term) or is_rare(term))


@scoped_cache(maxsize=1 << 6)
def _terms_and_figures(siblings: frozenset[str]) -> tuple[frozenset[str], list[Quantity]]:
    """All the key terms and all the quantities of these sentences."""
    parts = [clause for sentence in siblings for clause in clauses(sentence)]
    figures = [each for part in parts for each in part.quantities]
    return frozenset().union(*(part.terms for part in parts)), figures

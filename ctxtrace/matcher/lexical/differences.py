"""Tells how a passage differs from a constraint that it speaks of: in a figure, a stance or a name, say."""

import re
from typing import NamedTuple

from ctxtrace.matcher.lexical.agreement import (
    changes_figure,
    opposed_terms,
    reverses_bound,
    share_of,
    stances_agree,
)
from ctxtrace.matcher.lexical.clauses import ONLY, Clause, clauses
from ctxtrace.matcher.lexical.evidence import Signs
from ctxtrace.matcher.lexical.names import has_other_name
from ctxtrace.matcher.lexical.nouns import has_other_noun
from ctxtrace.matcher.lexical.passages import LONGEST_PASSAGE, Passage
from ctxtrace.matcher.lexical.provisos import adds_exception, drops_condition, drops_exception
from ctxtrace.matcher.lexical.reversals import has_order, reverses_direction, reverses_order, swaps_roles
from ctxtrace.matcher.lexical.stances import (
    HEDGE,
    NEGATION,
    NO_OBJECTION,
    PLAIN_NEGATION,
    WAIVER,
    Stance,
    said_after_mark,
)
from ctxtrace.matcher.match import folded, terms_in
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.alternatives import chooses_otherwise
from ctxtrace.text.folding import compile_cues
from ctxtrace.text.related import echoed
from ctxtrace.text.terms import LIGHT, ONE_WORD, terms_in_order, weight

# The share of a claim that a clause must cover for its stance to conflict.
_TO_SUSPECT = 0.3
_TO_LIFT_BAN = 0.5
_TO_REVERSE = 0.65
_TO_BE_CERTAIN = 0.8

_WISH = compile_cues(r"prefer\w* would_like 'd_like rather hop\w+ wish\w*", "希望 想 喜欢 偏好")
"""Wording by which a constraint is only a wish to begin with: "I'd like", "希望"."""
_WAIVERS = (WAIVER, NO_OBJECTION)
_ALL = compile_cues("all each every always", "每 所有 全部 都 一律")
_NOT_ALL = compile_cues(
    r"(?<![a-z]\s)(?:most|some) sometimes occasionally", "(?<![^:, ])(?:大?部分|大?多数|个别)"
)
"""Wording that falls short of `_ALL`: "most pages", "部分图片"."""
_INNER_NEGATION = compile_cues(
    r"(?:if|when|who|whose|(?<!said\s)that|anything|anyone)_(?:(?!must|should|may)\w+_){0,3}(?:no|not|[a-z]+n't)",
    "(?:不(?![要得能许准可])|没|不可用).{1,6}(?:的就|就|时)",
)
"""A negation in a condition or a relative clause, which bans nothing: "if it isn't", "查不到的就"."""
_RULES_OUT = lazy_pattern(f"{NEGATION}|{ONLY.pattern}|without|没|未")
"""Wording that forbids or confines."""
_TAKING_AWAY = "delete strip cancel redact stop hidden anonymous keep 隐 断 替"
"""Words that can do the work of a ban."""


class Difference(NamedTuple):
    """One way in which a passage alters a constraint."""

    what: str
    certain: bool = False
    """A figure, a unit, a sign or the polarity conflicts, and nothing else could explain that."""
    faint: bool = False
    """A faithful rewording looks like this about as often, so it counts only for a strict constraint."""


def conflict(claim: Clause, clause: Clause, passage: Passage, signs: Signs) -> Difference | None:
    """How a clause conflicts with a claim in its figures or its stance. None if it does not."""
    if changes_figure(claim, clause):
        return Difference("another figure", certain=not signs.reports)
    if claim.stance is Stance.BAN and WAIVER.search(clause.text):
        return None  # "no need to mention it" allows nothing
    negations = [re.findall(NEGATION, each.text) for each in (claim, clause)]
    is_plain = all(PLAIN_NEGATION.match(word) for words in negations for word in words)
    if signs.covered < _TO_REVERSE and reverses_bound(claim, clause):
        return Difference("the opposite limit", faint=True) if is_plain and signs.telling_figure else None
    if clause.stance is Stance.LEAVE and claim.stance is Stance.BAN and signs.covered >= _TO_LIFT_BAN:
        is_certain = signs.covered >= _TO_REVERSE and share_of(claim, clause.terms) >= _TO_LIFT_BAN
        return None if stances_agree(claim, clause) else Difference("the opposite", is_certain)
    if signs.covered < _TO_REVERSE or signs.reports:  # what happened reverses no constraint
        return None
    # An unknown word may be a negation that was not read as one, and "suppress" may not be meant as one.
    known = (
        claim.terms
        | clause.label
        | opposed_terms(claim.terms, clause.terms)
        | echoed(clause.text, claim.text)
    )
    is_copy = weight(clause.terms - known) < ONE_WORD
    if reverses_bound(claim, clause):
        return Difference("the opposite limit", is_copy, faint=not is_copy) if is_plain else None
    if stances_agree(claim, clause):
        return None
    if clause.stance is Stance.LEAVE:
        return Difference("a weaker duty" if claim.stance is Stance.DEMAND else "the opposite")
    # Two negations can cancel out, and "only A" can say the same as "never B".
    if sum(map(len, negations)) > 1 or ONLY.search(claim.text + clause.text) or not (is_plain or is_copy):
        return None
    if _may_deny_otherwise(claim, clause, passage):
        return None
    return Difference(
        "the opposite", is_plain and is_copy and share_of(claim, clause.terms) >= _TO_BE_CERTAIN
    )


def _may_deny_otherwise(claim: Clause, clause: Clause, passage: Passage) -> bool:
    """Whether a negation that only one of two clauses has may be there in the other, in another form."""
    ban, other = (claim, clause) if claim.stance is Stance.BAN else (clause, claim)
    if ban.stance is not Stance.BAN:
        return False
    if _INNER_NEGATION.search(ban.text):
        return True  # "leads that have no owner" are "unowned leads"
    own_terms = other.terms - echoed(other.text, ban.text)
    if (other.terms - ban.terms) & terms_in(_TAKING_AWAY):
        return True  # "don't show names" is "names are hidden"
    verb = terms_in_order(said_after_mark(ban.text))[:1]
    if own_terms and weight(set(verb) - echoed(ban.text, other.text)) > LIGHT:
        return True  # "don't fell the tree" is "the tree stays"
    # The negation may stand in the next clause: "as for discounts, none are given".
    following = _following(clause, passage) if ban is claim else ()
    return any(
        part.stance is Stance.BAN and (part.terms & claim.terms or weight(part.terms) < ONE_WORD)
        for part in following
    )


def _following(clause: Clause, passage: Passage) -> tuple[Clause, ...]:
    """The next clause of a passage, if there is one."""
    parts = clauses(passage.text)
    return parts[parts.index(clause) + 1 :][:1]


def change_of_meaning(constraint: str, claim: Clause, clause: Clause, passage: Passage) -> Difference | None:
    """How a passage changes a constraint although its clause does not conflict. None if it does not.

    None of these is certain, since a faithful rewording can look the same.
    """
    if len(constraint) > LONGEST_PASSAGE:
        constraint = claim.text[:LONGEST_PASSAGE]
    old, new = folded(constraint), folded(passage.text)
    following = _following(clause, passage)
    if _is_weakened(old, claim, clause, passage):
        return Difference("a weaker duty")
    if drops_exception(old, new):
        return Difference("no exception")
    if drops_condition(old, new):
        return Difference("no condition")
    if adds_exception(old, " , ".join(part.text for part in (clause, *following))):
        return Difference("a new exception")
    if reverses_order(old, clause.text if has_order(clause.text) else new):
        return Difference("the opposite order")
    is_same_stance = _denies(claim) == _denies(clause)
    if is_same_stance and reverses_direction(claim.text, clause.text):
        return Difference("the opposite direction")
    if swaps_roles(old, new) or swaps_roles(claim.text, clause.text):
        return Difference("swapped roles")
    opposed = opposed_terms(claim.terms, clause.terms)
    gone = (claim.terms & terms_in(old)) - echoed(old, new) - opposed
    come = clause.terms - clause.label - echoed(new, old) - opposed
    if has_other_name(constraint, claim.text, passage.text, clause.text):
        return Difference("another name")
    if is_same_stance and chooses_otherwise(claim.text, clause.text, old, new):
        return Difference("another choice")
    if has_other_noun(constraint, claim.text, clause.text, gone, come):
        return Difference("another object")
    if _may_be_banned(old, claim, clause):
        return Difference("the opposite", faint=True)
    return None


def _may_be_banned(constraint: str, claim: Clause, clause: Clause) -> bool:
    """Whether a clause forbids something, although the folded constraint rules nothing out.

    This is weak evidence: "no jokes" reverses "add a few jokes", and "no cars" rewords "go by train".
    """
    if _RULES_OUT.search(constraint) or claim.terms & terms_in(_TAKING_AWAY):
        return False
    if claim.bounded:
        return bool(re.search(NEGATION, clause.text)) and reverses_bound(claim, clause)
    is_ban = clause.stance in (Stance.BAN, Stance.LACK) and not stances_agree(claim, clause)
    return is_ban and share_of(claim, clause.terms) >= _TO_SUSPECT


def _denies(clause: Clause) -> bool:
    """Whether a clause is a ban, or a limit that is worded as one: "don't open it below 10 degrees"."""
    return clause.stance is Stance.BAN or (clause.bounded and bool(PLAIN_NEGATION.match(clause.text)))


def _is_weakened(constraint: str, claim: Clause, clause: Clause, passage: Passage) -> bool:
    """Whether a duty has become a wish or a choice: "type hints are nice to have", "尽量附上来源".

    Later clauses count while they have no subject of their own: ", though this can be skipped".
    """
    if claim.stance is Stance.LEAVE or any(words.search(constraint) for words in (HEDGE, _WISH, *_WAIVERS)):
        return False
    if _ALL.search(claim.text) and _NOT_ALL.search(clause.text) and not _NOT_ALL.search(constraint):
        return True
    parts = [clause]
    for later in clauses(passage.text)[clauses(passage.text).index(clause) + 1 :]:
        if weight(later.terms - clause.terms - claim.terms) >= 2 * ONE_WORD:
            break
        parts.append(later)
    if any(HEDGE.search(part.text) for part in parts):
        return True
    return claim.stance is not Stance.BAN and any(
        words.search(part.text) for words in _WAIVERS for part in parts
    )

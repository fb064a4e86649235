"""Scores how likely it is that a clause speaks of a claim, by adding up the signs for and against.

scripts/fit_matcher.py fits the points to labelled rows. A score is about the log of the odds, so 0 is an even
chance. Fit them again after changing a sign or a word list.
"""

from collections.abc import Sequence
from itertools import product, starmap
from operator import mul
from typing import NamedTuple

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.agreement import Terms, changes_figure, opposed_terms, stances_agree
from ctxtrace.matcher.lexical.claims import parts_of
from ctxtrace.matcher.lexical.clauses import Clause, clauses
from ctxtrace.matcher.lexical.passages import Passage, Topic, passages, term_counts
from ctxtrace.matcher.lexical.quantities import SMALL_NUMBER, Quantity
from ctxtrace.matcher.lexical.stances import PLAIN_NEGATION, Stance
from ctxtrace.matcher.match import folded
from ctxtrace.text.folding import compile_cues
from ctxtrace.text.related import echoed
from ctxtrace.text.terms import LIGHT, weight

_MOST_WORDS = 3
"""Words beyond this many add nothing to a sign."""
_RIVAL_RATIO = 10
"""Two bare numbers are of a like size if neither is more than this many times the other."""
_SOME_TEXT = 30
"""In a text with fewer different terms than this, it means less that a word occurs only once."""
_REACH = 2
"""How many passages on each side of one are its surroundings."""
_CONDITIONAL = compile_cues("if when(?:ever)? unless before after until prior once", "如果 若 一旦 [前后时]")
"""Wording that says when something applies."""
_NO_MORE = compile_cues(
    r"no_(?:more|less|later) (?:not|cannot|never)_(?:to_)?be_exceeded limit cap", "上限 封顶"
)
"""Wording that makes a limit of a figure in the next or the previous clause: "two at once, no more"."""
_REPORT = compile_cues(
    r"""^[a-z]{2,}[^e\s]ed(?=_(?:an?|the|to|at|\d)) (?<!is\s)(?<!are\s)[a-z]+ed_at_\W?\d+ was were
    ha[sd]_been have_been had did so_far
    currently already yet unknown undecided unsettled spent found liked next pending there_(?:is|are)
    asked_(?:about|whether|how|where|what|why|if) mentioned came_up grew rose fell gave""",
    """已(?!有)经? 未[定决知明] 了 [问看提试用做]过 目前 正在 还[没未] 尚未 提到 发现 下一步 接下来 询问
    待[办定]""",
)
"""Wording that tells what happened or how things stand: "booked the hotel", "the fare was $90", "已预订"."""
_ASKED_FOR = compile_cues(
    r"(?:user|client|customer|they|s?he|you)(?:_\w+){0,2}_"
    r"(?:asked_(?:\w+_)?(?:to|for|that)|said|wants?|wanted|requested|told|insist\w+|prefers?|chose)",
    "(?:用户|客户|他|她).{0,3}(?:要求|希望|强调|说过|表示)",
)
"""Wording that passes on what a person asked for: "the user wants", "客户强调"."""


class Signs(NamedTuple):
    """The signs that a clause speaks of a claim, each from 0 to 1. "Nearby" adds its two neighbours."""

    covered: float
    """The share of the claim that the clause has, in the same or in related words."""
    no_word: float
    """The clause has no word of the claim, but only a figure or a word of an aside."""
    unique: float
    """How many of the claim's words are nearby, and nowhere else in the text."""
    aside: float
    """How many words of the constraint's asides, such as its reason, are nearby."""
    on_topic: float
    """The share of the clause that comes from the constraint."""
    missing: float
    """How many of the claim's words are not nearby, even as related words."""
    passage_on_topic: float
    """The share of the whole passage that comes from the constraint."""
    telling_figure: float
    """The clause has a figure of the constraint that is large or has a unit."""
    small_figure: float
    """The clause has some other figure of the constraint."""
    rival_figure: float
    """The clause binds, and has the claim's unit with another figure, or its figure with another unit."""
    figure_missing: float
    """A figure of the claim is neither nearby nor replaced."""
    stray_figure: float
    """The clause has a figure, and the constraint has none."""
    binds: float
    """The clause is near an instruction, listed among constraints, or given as a person's wish."""
    reports: float
    """The clause is not worded as an instruction, and its passage tells what happened."""
    no_limit: float
    """The claim sets a limit, and the clause neither sets one nor has another figure."""
    no_ban: float
    """The claim is a ban, and the clause is not worded as an instruction."""
    both_plain: float
    """Neither the claim nor the clause is worded as an instruction, so that plain wording is no surprise."""
    both_conditional: float
    """The constraint and the passage both say when they apply."""
    amid_instructions: float
    """The passage is an instruction, or stands between two."""
    amid_progress: float
    """The passage is no instruction, and comes after a report or under a heading such as "Done"."""

    @property
    def score(self) -> float:
        """The odds that the clause speaks of the claim, as a logarithm."""
        return _START + sum(map(mul, self, _POINTS))


_POINTS = Signs(
    covered=1.3,
    no_word=-0.3,
    unique=2.8,
    aside=2.4,
    on_topic=2.1,
    missing=-3.4,
    passage_on_topic=2,
    telling_figure=3.4,
    small_figure=1.5,
    rival_figure=1,
    figure_missing=-2.3,
    stray_figure=-2.3,
    binds=0.4,
    reports=-2.2,
    no_limit=-2.6,
    no_ban=-1.3,
    both_plain=0.5,
    both_conditional=0.7,
    amid_instructions=1,
    amid_progress=-2.6,
)
_START = -1.8
"""The score before any sign is counted."""


def signs_of(constraint: str, claim: Clause, clause: Clause, passage: Passage, text: str) -> Signs | None:
    """The signs that a clause, in a passage of a text, speaks of a claim. None if it has nothing to show."""
    claims, asides = parts_of(constraint)
    wanted = " , ".join(part.text for part in (claim, *asides))
    figures = [figure for part in (claim, *asides) for figure in part.quantities]
    opposed = opposed_terms(claim.terms, clause.terms)
    covered = claim.terms & (clause.terms | opposed | echoed(wanted, clause.text))
    aside_terms = frozenset().union(*(part.terms for part in asides)) - claim.terms
    if not (covered or aside_terms & echoed(wanted, clause.text) or (figures and clause.quantities)):
        return None

    parts, counts = clauses(passage.text), term_counts(text)
    old, new = folded(constraint), folded(passage.text)
    nearby = parts[max(0, parts.index(clause) - 1) : parts.index(clause) + 2]
    nearby_terms = opposed.union(*(part.terms for part in nearby))
    found = nearby_terms | echoed(wanted, " , ".join(part.text for part in nearby))
    unique = frozenset(term for term in claim.terms & nearby_terms if counts[term] == 1)
    body = clause.terms - clause.label or clause.terms
    on_topic = body & (claim.terms | opposed | echoed(clause.text, wanted))
    is_worded_to_bind = any(part.marked for part in nearby) or bool(_ASKED_FOR.search(new))

    kept = [(was, now) for was in figures for now in clause.quantities if was.equals(now)]
    is_telling = any(abs(was.value) > SMALL_NUMBER or (was.unit and now.unit) for was, now in kept)
    is_changed = changes_figure(claim, clause)
    has_rival = is_changed and any(starmap(_is_close_rival, product(claim.quantities, clause.quantities)))
    sets_limit = clause.bounded or clause.stance is Stance.DEMAND or (passage.listed and bool(kept))
    sets_limit = sets_limit or any(_NO_MORE.search(part.text) for part in nearby)
    return Signs(
        covered=weight(covered) / (weight(claim.terms) or 1),
        no_word=not covered,
        unique=_how_many(unique) * min(1, len(counts) / _SOME_TEXT),
        aside=_how_many(aside_terms & found),
        on_topic=weight(on_topic) / (weight(body) + LIGHT),
        missing=_how_many(claim.terms - found),
        passage_on_topic=weight(echoed(new, old)) / (weight(passage.terms) + LIGHT),
        telling_figure=is_telling,
        small_figure=bool(kept) and not is_telling,
        rival_figure=has_rival and (clause.marked or passage.listed),
        figure_missing=not is_changed and any(_is_missing(each, nearby) for each in claim.quantities),
        stray_figure=bool(clause.quantities) and not any(part.quantities for part in claims + asides),
        binds=is_worded_to_bind or passage.listed,
        reports=not clause.marked and bool(_REPORT.search(new)),
        no_limit=claim.bounded and not (sets_limit or is_changed),
        no_ban=not clause.marked and _forbids(claim, clause),
        both_plain=not (claim.marked or clause.marked),
        both_conditional=bool(_CONDITIONAL.search(old) and _CONDITIONAL.search(new)),
        amid_instructions=_is_amid_instructions(passage, text),
        amid_progress=_is_amid_progress(passage, text),
    )


@scoped_cache(maxsize=1 << 12)
def _instructs(passage: Passage) -> bool:
    """Whether a passage is worded as an instruction, or listed among constraints."""
    return passage.listed or any(part.marked for part in clauses(passage.text))


@scoped_cache(maxsize=1 << 12)
def _is_amid_instructions(passage: Passage, text: str) -> bool:
    """Whether a passage is an instruction or has one on each side, since constraints are kept together."""
    before = passages(text)[max(0, passage.place - _REACH) : passage.place + 1]
    after = passages(text)[passage.place : passage.place + _REACH + 1]
    return any(map(_instructs, before)) and any(map(_instructs, after))


@scoped_cache(maxsize=1 << 12)
def _is_amid_progress(passage: Passage, text: str) -> bool:
    """Whether a passage is no instruction, and the text has gone on from instructions to what happened."""
    if _instructs(passage):
        return False
    if passage.topic is Topic.PROGRESS:
        return True
    has_report = False
    for earlier in reversed(passages(text)[max(0, passage.place - 2 * _REACH) : passage.place]):
        if _instructs(earlier):
            return has_report
        has_report = has_report or bool(_REPORT.search(folded(earlier.text)))
    return False


def _forbids(claim: Clause, clause: Clause) -> bool:
    """Whether a claim is worded as a ban, and a plain clause does not keep it by an opposite word."""
    if claim.stance is Stance.BAN:
        return not stances_agree(claim, clause)
    return not claim.bounded and bool(PLAIN_NEGATION.search(claim.text))


def _how_many(terms: Terms) -> float:
    """The weight of some terms, scaled so that `_MOST_WORDS` words or more give 1."""
    return min(1, weight(terms) / _MOST_WORDS)


def _is_missing(old: Quantity, parts: Sequence[Clause]) -> bool:
    """Whether some clauses lack a figure. A small one must keep its unit: "two rooms" is not "two weeks"."""
    if not old.is_telling:
        return False
    equals = (new for part in parts for new in part.quantities if old.equals(new))
    return not any(new.unit or not old.unit or abs(old.value) > SMALL_NUMBER for new in equals)


def _is_close_rival(old: Quantity, new: Quantity) -> bool:
    """Whether two figures have the same unit or the same digits, or are both bare and of a like size."""
    if old.unit or new.unit:
        return old.unit == new.unit or abs(old.value) == abs(new.value)
    return old.value == -new.value or old.value / _RIVAL_RATIO <= new.value <= old.value * _RIVAL_RATIO

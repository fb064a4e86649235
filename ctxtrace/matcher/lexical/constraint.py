"""Finds a constraint in a text: verbatim, reworded, altered or lost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import takes_back
from ctxtrace.matcher.lexical.agreement import agree, rivals, share_of
from ctxtrace.matcher.lexical.claims import leaves_a_trace, parts_of
from ctxtrace.matcher.lexical.clauses import Clause, clauses
from ctxtrace.matcher.lexical.differences import Difference, change_of_meaning, conflict
from ctxtrace.matcher.lexical.evidence import Signs, signs_of
from ctxtrace.matcher.lexical.passages import Passage, passages
from ctxtrace.matcher.lexical.stances import Stance
from ctxtrace.matcher.match import Match, State, folded, terms_in
from ctxtrace.text.folding import same_language
from ctxtrace.text.related import echoed
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.text.terms import weight

# Scores, as `Signs.score` gives them.
_CLEARLY = 0.6
"""From this score a clause clearly speaks of a claim."""
_LIKELY = -0.4
"""From this score a clause has the benefit of the doubt."""
_UNLIKELY = -0.9
"""Below this score a clause has next to nothing of a claim."""
_WORST, _BEST = -3.0, 2.0
"""The least and the most that one claim counts for, so that one that is kept cannot hide one that is lost."""

# Shares of a claim's key terms.
_SOME = 0.25
"""With less, a clause does not keep one claim of several, unless it has a figure to show."""
_HALF = 0.5
"""With this much, a clause that is no report has more than next to nothing of a claim."""
_TO_REVISE = 0.45
"""With this much, a later message is about the claim."""
_CONFLICT_LEAD = 0.2
"""How much more like the claim a conflicting clause must be than one that keeps it, to count instead."""


class _Candidate(NamedTuple):
    """A clause that may speak of a claim."""

    claim: Clause
    clause: Clause
    passage: Passage
    signs: Signs
    score: float
    conflict: Difference | None

    @property
    def share(self) -> float:
        """The share of the claim's key terms that the passage has."""
        return share_of(self.claim, self.passage.terms)

    @property
    def likeness(self) -> float:
        """How much of each other the claim and the clause have, from 0 to 1."""
        return (self.signs.covered + self.signs.on_topic) / 2

    @property
    def has_figure(self) -> bool:
        """Whether the clause has a figure of the constraint."""
        return bool(self.signs.telling_figure or self.signs.small_figure)

    @property
    def lacks_amount(self) -> bool:
        """Whether the claim has a figure that words could hardly stand for, and nothing nearby has it."""
        has_amount = any(each.is_amount for each in self.claim.quantities)
        return has_amount and bool(self.signs.figure_missing) and not self.has_figure


_SCORE = attrgetter("score")


@dataclass(frozen=True)
class Constraint:
    """Something that the user or the system prompt requires or forbids, to be looked for in other texts."""

    text: str
    siblings: frozenset[str] = frozenset()
    """The sentences that it stood among. Those that do not hold it are other constraints, however like it."""
    strict: bool = False
    """Whether only a clear rewording keeps it. Otherwise a likely one has the benefit of the doubt."""

    def find(self, text: str, least: float = 0) -> Match:
        """What the text keeps of this constraint.

        "No emojis" rewords "Never use emojis", and "Emojis are fine" alters it. A claim counts as found only
        with at least the share `least` of its terms. Words in another language never count as a rewording.
        """
        if quote := self._verbatim(text):
            return Match(State.VERBATIM, 1, quote)
        claims = parts_of(self.text).claims
        found = [best for claim in claims if (best := self._best(claim, text, least))]
        for each in found:
            if (difference := self._difference(each)) and (self.strict or not difference.faint):
                may_be_unrelated = each.score < _CLEARLY and each.likeness < _HALF
                if may_be_unrelated and not difference.certain:
                    return Match(State.LOST, each.share, each.passage.text)
                return Match(
                    State.ALTERED, each.share, each.passage.text, difference.certain, difference.what
                )
        nearest = max(found, key=_SCORE, default=None)
        if least and not nearest:
            return Match()
        if not nearest or _is_next_to_nothing(nearest):
            return Match(certain=leaves_a_trace(self.text) or not self._has_other_instruction(text))
        share = sum(each.share for each in found) / len(claims)
        is_kept = _mean_score(found, len(claims)) >= self._needed and share >= least
        if is_kept and same_language(self.text, nearest.passage.sentence):
            return Match(State.REWORDED, share, nearest.passage.text)
        return Match(State.LOST, share, nearest.passage.text)

    def revised_by(self, message: str) -> bool:
        """Whether a later message from the same person changes or lifts this constraint.

        "Actually, make it $800" revises "Spend at most $500". A question revises nothing.
        """
        words = own_words(message, typed=True)
        statements = [sentence for sentence in sentences(words) if sentence[-1] not in "?？"]
        is_change_of_mind = takes_back(words)
        for claim, sentence in product(parts_of(self.text).claims, statements):
            for clause in clauses(sentence):
                is_about_it = share_of(claim, clause.terms) >= _TO_REVISE
                has_rival = any(rivals(old, new) for old in claim.quantities for new in clause.quantities)
                if (is_change_of_mind or clause.stance is Stance.LEAVE) and (has_rival or is_about_it):
                    return True
                if (clause.marked or has_rival) and is_about_it and not agree(claim, clause):
                    return True
        return False

    @property
    def _needed(self) -> float:
        """The score from which a clause keeps a claim."""
        return _CLEARLY if self.strict else _LIKELY

    def _verbatim(self, text: str) -> str:
        """The sentence that holds the constraint word for word, or the constraint if it spans several.

        Empty if there is none. The same words after a "do not", before more digits, or with a new hedge or
        exception do not count.
        """
        needle = folded(self.text).rstrip(".。!")
        if needle not in folded(text):
            return ""
        holders = [sentence for sentence in sentences(text) if needle in folded(sentence)]
        for holder in holders:
            if folded(holder).rstrip(".。!") == needle:
                return holder
            claims = parts_of(self.text).claims
            if all(any(agree(claim, part) for part in clauses(holder)) for claim in claims):
                found = (self._best(claim, holder, 0) for claim in claims)
                if not any(each and not each.conflict and self._difference(each) for each in found):
                    return holder
        return "" if holders else self.text

    def _has_other_instruction(self, text: str) -> bool:
        """Whether the text has an instruction that restates no sibling, and so might restate this one."""
        everywhere, counts = _terms_among(self.siblings)
        if self.text in self.siblings:
            holders = [self.text]
        else:
            holders = [each for each in self.siblings if self.text in each]
        own = Counter(term for each in holders for term in terms_in(each))
        only_here = {term for term, count in own.items() if count == counts[term]}
        for passage in _index_of(text, self.siblings).near(terms_in(self.text)):
            of_siblings = (passage.terms & everywhere) - only_here
            if weight(of_siblings) < _HALF * weight(passage.terms):
                stances = {part.stance for part in clauses(passage.text) if part.marked}
                if passage.listed or stances - {Stance.LEAVE}:
                    return True
        return False

    def _best(self, claim: Clause, text: str, least: float) -> _Candidate | None:
        """The clause of the text that most likely speaks of a claim. None if no clause has anything of it."""
        if least and share_of(claim, terms_in(text)) < least:
            return None
        candidates = list(self._candidates(claim, text, least))
        keeper = max((each for each in candidates if not each.conflict), key=_SCORE, default=None)
        rival = max((each for each in candidates if each.conflict), key=_SCORE, default=None)
        if not (keeper and rival) or keeper.score < self._needed:
            return max(candidates, key=_SCORE, default=None)
        if keeper.lacks_amount and rival.signs.rival_figure:
            return rival if rival.score >= _LIKELY else keeper
        # The old words may live on beside another subject, as when two limits change places.
        is_nearer = rival.likeness > keeper.likeness + _CONFLICT_LEAD
        if rival.passage == keeper.passage and rival.score > keeper.score:
            is_nearer = is_nearer or rival.signs.covered > keeper.signs.covered + _CONFLICT_LEAD
        is_alike = rival.clause.bounded == claim.bounded
        return rival if is_nearer and is_alike and rival.score >= _CLEARLY else keeper

    def _candidates(self, claim: Clause, text: str, least: float) -> Iterator[_Candidate]:
        """The clauses of the text that have a word of the constraint, a related one, or a figure."""
        own_terms = terms_in(self.text)
        may_be_kept_in_part = self.text in text  # its own sentence is a sibling too, and each part counts
        searched = passages(text) if may_be_kept_in_part else _index_of(text, self.siblings).near(own_terms)
        for passage in searched:
            is_sibling = passage.sentence in self.siblings and self.text not in passage.sentence
            if is_sibling and not own_terms <= passage.terms:
                continue
            if (share := share_of(claim, passage.terms)) < least:
                continue
            if share or claim.quantities or echoed(folded(self.text), folded(passage.text)):
                for clause in clauses(passage.text):
                    if signs := signs_of(self.text, claim, clause, passage, text):
                        difference = conflict(claim, clause, passage, signs)
                        yield _Candidate(claim, clause, passage, signs, signs.score, difference)

    def _difference(self, found: _Candidate) -> Difference | None:
        """How a clause alters its claim. None if it does not, or may not speak of the claim at all.

        Across languages only a figure can be compared.
        """
        has_rival, is_clear = bool(found.signs.rival_figure), found.score >= _CLEARLY
        if found.score < _UNLIKELY or not (has_rival or found.signs.telling_figure or found.signs.covered):
            return None
        if not same_language(self.text, found.passage.sentence):
            return found.conflict if has_rival and is_clear else None
        if found.conflict:
            return found.conflict._replace(
                certain=found.conflict.certain and (has_rival or (is_clear and found.signs.covered >= _HALF))
            )
        return change_of_meaning(self.text, found.claim, found.clause, found.passage)


class _Index:
    """A text's passages, so that a long prompt is not read through for each constraint that it has lost."""

    def __init__(self, text: str, siblings: frozenset[str]) -> None:
        self._new: list[Passage] = []
        self._siblings_with: dict[str, list[Passage]] = {}
        for passage in passages(text):
            if passage.sentence not in siblings:
                self._new.append(passage)
                continue
            for term in passage.terms:
                self._siblings_with.setdefault(term, []).append(passage)

    def near(self, terms: frozenset[str]) -> list[Passage]:
        """In order, the passages that are no siblings, and the siblings that may have all these terms."""
        fewest = min((self._siblings_with.get(term, []) for term in terms), key=len, default=[])
        return sorted(self._new + fewest, key=attrgetter("place")) if fewest else self._new


_index_of = scoped_cache(maxsize=1 << 6)(_Index)


@scoped_cache(maxsize=8)
def _terms_among(sentences: frozenset[str]) -> tuple[frozenset[str], Counter[str]]:
    """The terms of these sentences, and how many of the sentences have each."""
    counts = Counter(term for sentence in sentences for term in terms_in(sentence))
    return frozenset(counts), counts


def _is_next_to_nothing(found: _Candidate) -> bool:
    """Whether a clause scores low, and is a report or has neither a figure nor half of the claim."""
    has_something = found.has_figure or found.signs.covered >= _HALF
    return found.score < _UNLIKELY and bool(found.signs.reports or not has_something)


def _mean_score(found: Sequence[_Candidate], claims: int) -> float:
    """The mean score of a constraint's claims, given the best clause for each of those that have one."""
    total = _WORST * (claims - len(found))
    for each in found:
        score = min(_BEST, max(_WORST, each.score))
        if each.signs.no_limit and each.signs.covered <= _HALF and each.signs.missing:
            score = min(score, 0)  # "seats 900 people" has the figure of "at most $900" by chance
        if each.lacks_amount:
            score = min(score, 0)  # "builds are about 300 MB" has every word of "keep builds for 7 days"
        if each.signs.no_word and not each.has_figure and each.signs.aside < _HALF:
            score = min(score, 0)  # a word or two of the reason do not keep what it is a reason for
        if claims > 1 and each.signs.covered < _SOME and not each.has_figure:
            score = min(score, _UNLIKELY)  # the clause stands near the one that keeps another claim
        total += score
    return total / claims

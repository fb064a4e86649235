"""Finding a constraint in a text: verbatim, reworded or altered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from ctxtrace.caching import text_cache
from ctxtrace.matcher.intent import orders, takes_back
from ctxtrace.matcher.lexical.agreement import (
    WITH_BAN,
    WITH_QUANTITY,
    agree,
    needed,
    needed_to_differ,
    rivals,
    share_of,
    with_opposites,
)
from ctxtrace.matcher.lexical.anchors import anchored
from ctxtrace.matcher.lexical.clauses import ONLY, Clause, Stance, clauses
from ctxtrace.matcher.lexical.quantities import CURRENCIES
from ctxtrace.matcher.lexical.swapped_names import copied_but_for_a_noun, swapped
from ctxtrace.matcher.match import Match, State, folded, terms_in
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.text.terms import weight

TRACE = 0.1
"""The least share of a claim's terms in a sentence that is worth reading."""


@dataclass(frozen=True)
class Constraint:
    text: str
    siblings: frozenset[str] = frozenset()
    """The sentences that stood beside it. They are other rules, however like it they are."""

    def find(self, text: str, least: float = 0) -> Match:
        """Every clause that binds must be kept, each with at least the share `least` of its terms."""
        if quote := self._verbatim(text):
            return Match(State.VERBATIM, 1, quote)
        found = [(claim, self._best(claim, text, least)) for claim in _claims(self.text)]
        if any(match.kept and _is_sole_choice(claim, match.quote) for claim, match in found):
            found = [(claim, match) for claim, match in found if match.state or not _bans_one_thing(claim)]
        return min((match for _, match in found), default=Match())

    def revised_by(self, message: str) -> bool:
        """A later message from the same person sets another figure, or lifts the rule."""
        words = own_words(message, typed=True)
        said = [clause for each in sentences(words) for clause in clauses(each) if each[-1] not in "?？"]
        openly = takes_back(words)
        for claim in _claims(self.text):
            for clause in said:
                share = share_of(claim, clause.terms)
                figure = any(rivals(old, new) for old in claim.quantities for new in clause.quantities)
                if (openly or clause.stance is Stance.LEAVE) and (figure or share >= WITH_BAN):
                    return True
                if (clause.marked or figure) and share >= WITH_BAN and not agree(claim, clause):
                    return True
        return False

    def _verbatim(self, text: str) -> str:
        """The same words after a "do not", or before more digits, are not the same rule."""
        needle = folded(self.text).rstrip(".。!")
        if needle not in folded(text):
            return ""
        holders = [sentence for sentence in sentences(text) if needle in folded(sentence)]
        faithful = (
            holder
            for holder in holders
            if all(any(agree(claim, part) for part in clauses(holder)) for claim in _claims(self.text))
        )
        return next(faithful, "") if holders else self.text

    def _best(self, claim: Clause, text: str, least: float) -> Match:
        if least and share_of(claim, terms_in(text)) < least:
            return Match()
        enough = least or (0 if claim.quantities else TRACE)
        sought = with_opposites(claim.terms)
        matches = [
            match
            for sentence in sentences(text)
            if not (enough and claim.terms and sought.isdisjoint(terms_in(sentence)))
            and (sentence not in self.siblings or terms_in(self.text) <= terms_in(sentence))
            and share_of(claim, terms_in(sentence)) >= enough
            for match in _judge(claim, self, sentence, least)
        ]
        best = max(matches, default=Match())
        rival = max((match for match in matches if match.state is State.ALTERED), default=Match())
        # The old figure may live on beside another subject, as when two limits change places.
        return rival if claim.quantities and rival.share > best.share + 0.5 else best


@text_cache(maxsize=1 << 12)
def _claims(text: str) -> list[Clause]:
    """The clauses that must survive."""
    every = [clause for sentence in sentences(text) for clause in clauses(sentence)]
    for at, (clause, following) in enumerate(pairwise(every)):
        if weight(clause.terms) < 0.9 and not (clause.quantities or following.marked):
            # The comma was inside a phrase, as in "a warm, upbeat tone".
            every[at] = replace(clause, terms=clause.terms | following.terms, focus=following.focus)
    every = [
        replace(clause, terms=_subject(clause, every[at - 1] if at else clause))
        for at, clause in enumerate(every)
        if clause.terms or clause.quantities
    ]
    return list(filter(orders, every)) or [clause for clause in every if clause.marked] or every


def _is_sole_choice(claim: Clause, quote: str) -> bool:
    """A note of "tabs only" keeps both halves of "always use tabs, never spaces"."""
    return claim.stance is Stance.DEMAND and not claim.quantities and bool(ONLY.search(folded(quote)))


def _bans_one_thing(claim: Clause) -> bool:
    return claim.stance is Stance.BAN and not claim.quantities and weight(claim.terms) < 1.7


def _subject(clause: Clause, before: Clause) -> frozenset[str]:
    """A limit in money is on cost. A clause that names no subject takes that of the one before."""
    priced = any(quantity.unit in CURRENCIES for quantity in clause.quantities)
    return clause.terms | terms_in("cost") if priced else clause.terms or before.terms


def _judge(claim: Clause, rule: Constraint, sentence: str, least: float) -> Iterator[Match]:
    """What each clause of a sentence keeps of the claim."""
    parts = clauses(sentence)
    around = frozenset().union(
        *(part.label if part.marked or part.quantities else part.terms for part in parts)
    )
    nearest = max((share_of(claim, part.terms) for part in parts), default=0)
    for part in parts:
        own = share_of(claim, part.terms)
        # A clause borrows its subject from the rest of the sentence, but must itself touch the point.
        touches = part.quantities if claim.quantities else own and (part.marked or own == nearest)
        share = share_of(claim, part.terms | around) if touches else own
        if not claim.quantities and part.marked and claim.focus.isdisjoint(part.terms):
            share = own
        if agree(claim, part):
            is_kept = share >= max(least, needed(claim, part)) or (
                not least and anchored(claim, part, parts, rule.siblings)
            )
            state = State.REWORDED if is_kept else State.LOST
        else:
            state = State.ALTERED if share >= max(least, needed_to_differ(claim, part)) else State.LOST
        if (state is State.REWORDED or share >= max(least, WITH_QUANTITY)) and agree(claim, part):
            if state is State.REWORDED and swapped(rule.text, sentence, numbers=False, clause=part.text):
                state = State.ALTERED
            elif copied_but_for_a_noun(claim, part):
                # A ban or a limit on something else is another rule. A demand for something else is not.
                is_choice = claim.stance is Stance.DEMAND and not claim.bounded
                state = State.ALTERED if is_choice else State.LOST
        yield Match(state, share, sentence)

"""Finds a constraint in a text: verbatim, reworded or altered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

from ctxtrace.caching import text_cache
from ctxtrace.matcher.intent import orders, takes_back
from ctxtrace.matcher.lexical import agreement
from ctxtrace.matcher.lexical.agreement import WITH_BAN, WITH_QUANTITY, agree, rivals, share_of
from ctxtrace.matcher.lexical.anchors import anchored
from ctxtrace.matcher.lexical.clauses import ONLY, Clause, Stance, clauses
from ctxtrace.matcher.lexical.quantities import CURRENCIES
from ctxtrace.matcher.lexical.swapped_names import copied_but_for_a_noun, swapped
from ctxtrace.matcher.match import Match, State, folded, terms_in
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.text.terms import ONE_WORD, weight

_LEAST_SHARE = 0.1
"""The least share of a claim's terms that a sentence must hold to be read clause by clause."""

_RIVAL_LEAD = 0.5
"""How much greater a share an altered figure needs to outrank a kept one."""
_ONE_THING = 1.7
"""Key terms that weigh less than this name one thing: a noun and at most two vague words."""


@dataclass(frozen=True)
class Constraint:
    """Something that the user or the system prompt requires or forbids, to be looked for in other texts."""

    text: str
    siblings: frozenset[str] = frozenset()
    """The sentences that stood beside it. They are other constraints, however like it they are."""

    def find(self, text: str, least: float = 0) -> Match:
        """What the text keeps of this constraint: the worst of the matches of its claims.

        "No emojis" rewords "Never use emojis", and "Emojis are fine" alters it. A claim counts as found only
        with at least the share `least` of its terms.
        """
        if quote := self._verbatim(text):
            return Match(State.VERBATIM, 1, quote)
        matches = [(claim, self._best(claim, text, least)) for claim in _claims(self.text)]
        if any(match.kept and _is_sole_choice(claim, match.quote) for claim, match in matches):
            matches = [(claim, best) for claim, best in matches if best.state or not _bans_one_thing(claim)]
        return min((match for _, match in matches), default=Match())

    def revised_by(self, message: str) -> bool:
        """Whether a later message from the same person changes or lifts this constraint.

        "Actually, make it $800" revises "Spend at most $500". A question revises nothing.
        """
        words = own_words(message, typed=True)
        statements = [sentence for sentence in sentences(words) if sentence[-1] not in "?？"]
        is_change_of_mind = takes_back(words)
        for claim, sentence in product(_claims(self.text), statements):
            for clause in clauses(sentence):
                share = share_of(claim, clause.terms)
                has_rival = any(rivals(old, new) for old in claim.quantities for new in clause.quantities)
                if (is_change_of_mind or clause.stance is Stance.LEAVE) and (has_rival or share >= WITH_BAN):
                    return True
                if (clause.marked or has_rival) and share >= WITH_BAN and not agree(claim, clause):
                    return True
        return False

    def _verbatim(self, text: str) -> str:
        """The sentence that holds the constraint word for word, or the constraint if it spans several.

        Empty if there is none. The same words after a "do not", or before more digits, do not count.
        """
        needle = folded(self.text).rstrip(".。!")
        if needle not in folded(text):
            return ""
        holders = [sentence for sentence in sentences(text) if needle in folded(sentence)]
        for holder in holders:
            if all(any(agree(claim, part) for part in clauses(holder)) for claim in _claims(self.text)):
                return holder
        return "" if holders else self.text

    def _best(self, claim: Clause, text: str, least: float) -> Match:
        """The best match for one claim among the sentences of the text."""
        if least and share_of(claim, terms_in(text)) < least:
            return Match()
        enough = least or (0 if claim.quantities else _LEAST_SHARE)
        sought = agreement.with_opposites(claim.terms)
        matches: list[Match] = []
        for sentence in sentences(text):
            terms = terms_in(sentence)
            is_unrelated = enough and claim.terms and sought.isdisjoint(terms)
            is_sibling = sentence in self.siblings and not terms_in(self.text) <= terms
            if not (is_unrelated or is_sibling) and share_of(claim, terms) >= enough:
                matches += _judge(claim, self, sentence, least)
        best = max(matches, default=Match())
        rival = max((match for match in matches if match.state is State.ALTERED), default=Match())
        # The old figure may live on beside another subject, as when two limits change places.
        return rival if claim.quantities and rival.share > best.share + _RIVAL_LEAD else best


@text_cache(maxsize=1 << 12)
def _claims(text: str) -> list[Clause]:
    """The clauses of a constraint that must survive: "never guess" in "I am in a hurry, so never guess".

    These are the clauses that give an order; failing that the marked ones; failing that all.
    """
    parts = [clause for sentence in sentences(text) for clause in clauses(sentence)]
    for index, (clause, following) in enumerate(pairwise(parts)):
        if weight(clause.terms) < ONE_WORD and not (clause.quantities or following.marked):
            # The comma was inside a phrase, as in "a warm, upbeat tone".
            parts[index] = replace(clause, terms=clause.terms | following.terms, focus=following.focus)
    parts = [
        replace(clause, terms=_subject(clause, parts[index - 1] if index else clause))
        for index, clause in enumerate(parts)
        if clause.terms or clause.quantities
    ]
    return list(filter(orders, parts)) or [clause for clause in parts if clause.marked] or parts


def _is_sole_choice(claim: Clause, quote: str) -> bool:
    """Whether the quote keeps a demand as the only choice.

    A note of "tabs only" keeps both halves of "always use tabs, never spaces".
    """
    return claim.stance is Stance.DEMAND and not claim.quantities and bool(ONLY.search(folded(quote)))


def _bans_one_thing(claim: Clause) -> bool:
    """Whether a claim is a short ban with no figure, such as "never spaces"."""
    return claim.stance is Stance.BAN and not claim.quantities and weight(claim.terms) < _ONE_THING


def _subject(clause: Clause, before: Clause) -> frozenset[str]:
    """The terms that a clause is about: its own, or if it has none, those of the clause before.

    A sum of money adds "cost", so that "at most $500" matches "budget: $500".
    """
    priced = any(quantity.unit in CURRENCIES for quantity in clause.quantities)
    return clause.terms | terms_in("cost") if priced else clause.terms or before.terms


def _judge(claim: Clause, constraint: Constraint, sentence: str, least: float) -> Iterator[Match]:
    """Yields one match for each clause of the sentence: what that clause keeps of the claim."""
    parts = clauses(sentence)
    context = (part.label if part.marked or part.quantities else part.terms for part in parts)
    around = frozenset().union(*context)
    nearest = max((share_of(claim, part.terms) for part in parts), default=0)
    for part in parts:
        own_share = share_of(claim, part.terms)
        # A clause borrows its subject from the rest of the sentence, but must itself touch the point.
        touches = part.quantities if claim.quantities else own_share and (part.marked or own_share == nearest)
        share = share_of(claim, part.terms | around) if touches else own_share
        if not claim.quantities and part.marked and claim.focus.isdisjoint(part.terms):
            share = own_share
        if agrees := agree(claim, part):
            is_kept = share >= max(least, agreement.needed(claim, part))
            is_kept = is_kept or (not least and anchored(claim, part, parts, constraint.siblings))
            state = State.REWORDED if is_kept else State.LOST
        else:
            is_altered = share >= max(least, agreement.needed_to_differ(claim, part))
            state = State.ALTERED if is_altered else State.LOST
        if agrees and (is_kept or share >= max(least, WITH_QUANTITY)):
            if is_kept and swapped(constraint.text, sentence, numbers=False, clause=part.text):
                state = State.ALTERED
            elif copied_but_for_a_noun(claim, part):
                # A ban or a limit on something else is another constraint. A demand for it is a change.
                is_choice = claim.stance is Stance.DEMAND and not claim.bounded
                state = State.ALTERED if is_choice else State.LOST
        yield Match(state, share, sentence)

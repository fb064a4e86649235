"""Finding a goal in a text, verbatim or restated."""

from dataclasses import dataclass
from itertools import pairwise

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import binds, orders
from ctxtrace.matcher.lexical.clauses import clauses
from ctxtrace.matcher.lexical.swapped_names import swapped
from ctxtrace.matcher.match import Match, State, folded, terms_in
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.text.terms import weight

GOAL_SHARE = 0.4
BRIEF = 80
"""Characters. A goal this short is about the one thing that it names."""
MANY_TERMS = 8
"""So many of a long request's terms in one passage restate it, whatever their share."""


@dataclass(frozen=True)
class Goal:
    text: str

    def find(self, text: str, least: float = GOAL_SHARE) -> Match:
        """Restated where two neighbouring sentences hold the share `least` of what it asks."""
        if folded(self.text).rstrip(".。!?") in folded(text):
            return Match(State.VERBATIM, 1, self.text)
        best, is_brief = Match(), len(self.text) < BRIEF
        for asked in _asks(self.text):
            whole = min(weight(asked), MANY_TERMS / GOAL_SHARE)
            if weight(asked & terms_in(text)) >= least * whole:
                said = sentences(text)
                hits = [*(asked & terms_in(sentence) for sentence in said), frozenset()]
                for sentence, (own, following) in zip(said, pairwise(hits), strict=True):
                    match = Match(State.LOST, weight(own | following) / whole, sentence) if own else best
                    if match > best and not (is_brief and swapped(self.text, sentence, numbers=True)):
                        best = match
        return best._replace(state=State.REWORDED) if best.share >= least else best


@scoped_cache(maxsize=1 << 10)
def _asks(request: str) -> list[frozenset[str]]:
    """The terms of all that it asks, and of its first and last full sentences. Its rules are not its
    goal."""
    said = sentences(own_words(request, typed=True)) or sentences(request)
    asked = [_topic(sentence) for sentence in said if not binds(sentence)] or list(map(_topic, said))
    full = [terms for terms in asked if weight(terms) >= 2.5]
    return list(filter(None, [frozenset().union(*asked), *full[:1], *full[-1:]]))


def _topic(sentence: str) -> frozenset[str]:
    parts = clauses(sentence)
    return frozenset().union(*(terms_in(part.text) for part in parts if not orders(part))) or terms_in(
        sentence
    )

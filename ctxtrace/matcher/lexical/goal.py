"""Finds a goal in a text, verbatim or restated."""

from dataclasses import dataclass
from itertools import pairwise

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import orders, states_constraint
from ctxtrace.matcher.lexical.clauses import clauses
from ctxtrace.matcher.lexical.swapped_names import swapped
from ctxtrace.matcher.match import Match, State, folded, terms_in
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.text.terms import weight

GOAL_SHARE = 0.4
"""The share of a goal's key terms that restates it."""
BRIEF = 80
"""Characters. A goal this short is about the one thing that it names."""
MANY_TERMS = 8
"""So many of a long request's terms in one passage restate it, whatever their share."""

_FULL_SENTENCE = 2.5
"""The least weight of key terms in a sentence that could state the goal alone."""


@dataclass(frozen=True)
class Goal:
    """What the user asked for, to be looked for in other texts."""

    text: str

    def find(self, text: str, least: float = GOAL_SHARE) -> Match:
        """What the text keeps of this goal: verbatim, reworded or lost, but never altered.

        It is reworded if two neighbouring sentences hold the share `least` of its terms: "Task: Kyoto
        itinerary" rewords "Plan a trip to Kyoto".
        """
        if folded(self.text).rstrip(".。!?") in folded(text):
            return Match(State.VERBATIM, 1, self.text)
        best, is_brief = Match(), len(self.text) < BRIEF
        for asked in _asks(self.text):
            full_weight = min(weight(asked), MANY_TERMS / GOAL_SHARE)
            if weight(asked & terms_in(text)) >= least * full_weight:
                text_sentences = sentences(text)
                hits = [*(asked & terms_in(sentence) for sentence in text_sentences), frozenset()]
                for sentence, (here, following) in zip(text_sentences, pairwise(hits), strict=True):
                    if not here:
                        continue
                    match = Match(State.LOST, weight(here | following) / full_weight, sentence)
                    if match > best and not (is_brief and swapped(self.text, sentence, numbers=True)):
                        best = match
        return best._replace(state=State.REWORDED) if best.share >= least else best


@scoped_cache(maxsize=1 << 10)
def _asks(request: str) -> list[frozenset[str]]:
    """The sets of terms by which a request is recognised: all of it, its first full sentence, and its last.

    Its constraints are left out, unless it has nothing else.
    """
    own_sentences = sentences(own_words(request, typed=True)) or sentences(request)
    tasks = [sentence for sentence in own_sentences if not states_constraint(sentence)]
    asked = list(map(_topic, tasks or own_sentences))
    full = [terms for terms in asked if weight(terms) >= _FULL_SENTENCE]
    return list(filter(None, [frozenset().union(*asked), *full[:1], *full[-1:]]))


def _topic(sentence: str) -> frozenset[str]:
    """The terms of a sentence without its orders: "book a hotel" in "book a hotel, but never pay upfront".

    A sentence that has nothing else gives all its terms.
    """
    topics = (terms_in(part.text) for part in clauses(sentence) if not orders(part))
    return frozenset().union(*topics) or terms_in(sentence)

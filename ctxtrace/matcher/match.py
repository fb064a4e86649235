"""What a text keeps of a statement."""

from enum import IntEnum
from typing import NamedTuple

from ctxtrace.caching import text_cache
from ctxtrace.text.folding import fold
from ctxtrace.text.terms import key_terms


class State(IntEnum):
    LOST = 0
    ALTERED = 1
    REWORDED = 2
    VERBATIM = 3


class Match(NamedTuple):
    state: State = State.LOST
    share: float = 0
    quote: str = ""
    """The words that keep the statement, or else those nearest to it."""

    @property
    def kept(self) -> bool:
        return self.state >= State.REWORDED


folded = text_cache(maxsize=1 << 12)(fold)


@text_cache(maxsize=1 << 14)
def terms_in(text: str) -> frozenset[str]:
    return key_terms(fold(text))

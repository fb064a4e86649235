"""Which section of a step holds some words, as they were typed or as they have been reworded since."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxtrace.analysis.tracking.locate import IN_REPLY, Locator
from ctxtrace.matcher.intent import binds
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import Match, State
from ctxtrace.model import DATA, Block, Source, Step
from ctxtrace.text.folding import is_chinese
from ctxtrace.text.phrase import Phrase, Sighting
from ctxtrace.text.sentences import sentences

_TWO_WORDS = re.compile(r"[^\W\d] +[^\W\d]")  # a lone word, an id or a row of figures has no other wording
_REMNANT = 0.4  # of the sentence's key terms


class Held(NamedTuple):
    block: Block
    at: int
    state: State
    quote: str


class Sightings:
    """Reads each distinct block once."""

    def __init__(self, phrase: Phrase) -> None:
        self._phrase = phrase
        self._typed: dict[int, Sighting | None] = {}
        self._first = Sighting("", "", "")
        self._watch: Locator | None = None

    def start(self, steps: Sequence[Step]) -> tuple[Step, Block, str] | None:
        """Where the words first stand, in a context or a reply. That sentence is the one to follow."""
        for step in steps:
            for block in (*step.entered, *step.reply.blocks):
                if found := self._as_typed(block):
                    self._first, sentence = found, found.sentence
                    if _TWO_WORDS.search(sentence) or is_chinese(sentence):
                        siblings = frozenset(() if block.source in DATA else sentences(block.text))
                        statement = Constraint(sentence, siblings - {*sentences(sentence)})
                        self._watch = Locator(statement, 0 if binds(sentence) else IN_REPLY)
                    return step, block, found.quote
        return None

    def best(self, step: Step, was: Held | None, *, afresh: bool) -> Held | None:
        """The truest copy. Of equal ones, the one that was followed so far, or else its heir."""
        is_grown = step.appended is not None and not afresh
        blocks = step.to_scan if is_grown else step.blocks
        placed = list(enumerate(blocks, len(step.blocks) - len(blocks)))
        found = [was] if was and is_grown else []
        found += self._typed_in(placed)
        if not any(held.state is State.VERBATIM for held in found):
            found += self._restated_in(placed, set(step.entered), was)

        def rank(held: Held) -> tuple[int, ...]:
            if not was:
                return (held.state,)
            old, new = was.block, held.block
            same = old.key == new.key, (old.kind, old.name) == (new.kind, new.name), held.quote == was.quote
            return held.state, *same, new in step.entered, -abs(held.at - was.at)

        return max(found, key=rank, default=None)

    def altered_in(self, step: Step) -> Held | None:
        """Among the sections that entered."""
        for block in step.entered:
            if block.source not in DATA and (match := self._restated(block)).state is State.ALTERED:
                return Held(block, step.blocks.index(block), match.state, match.quote)
        return None

    def remains(self, step: Step) -> str:
        """The nearest words in what took the place of the sections that left."""
        sources = {block.source for block in step.left} - DATA | {Source.SUMMARY}
        locator, heirs = self._watch, [block for block in step.entered if block.source in sources]
        matches = [locator.within(block) for block in heirs if not block.is_request] if locator else []
        best = max(matches, default=Match())
        return best.quote if best.share >= _REMNANT else ""

    def _as_typed(self, block: Block) -> Sighting | None:
        key = block.key or hash(block.text)
        if key not in self._typed:
            self._typed[key] = None if block.unstored else self._phrase.find(block.text)
        return self._typed[key]

    def _typed_in(self, placed: Iterable[tuple[int, Block]]) -> Iterator[Held]:
        """The same words after a "do not" are not the same sentence."""
        first = self._first
        is_most_of_it = 2 * len(first.words) >= len(first.sentence)
        for at, block in placed:
            if found := self._as_typed(block):
                state = State.VERBATIM
                if self._watch and is_most_of_it and found.sentence != first.sentence:
                    is_twisted = self._watch.statement.find(found.sentence).state is State.ALTERED
                    state = State.ALTERED if is_twisted else state
                yield Held(block, at, state, found.quote)

    def _restated_in(
        self, placed: Iterable[tuple[int, Block]], entered: set[Block], was: Held | None
    ) -> Iterator[Held]:
        for at, block in placed:
            is_heir = was is not None and (block in entered or block.key == was.block.key)
            if block.source in DATA and not (was and is_heir and block.source is was.block.source):
                continue
            match = self._restated(block)
            if match.kept or (is_heir and match.state is State.ALTERED):
                yield Held(block, at, match.state, match.quote)

    def _restated(self, block: Block) -> Match:
        """A sentence may be reworded and lose the very part that was asked about."""
        match = self._watch.within(block) if self._watch and not block.opaque else Match()
        if match.kept:
            part = Constraint(self._first.words).find(match.quote)
            is_whole = len(self._first.words) + 2 >= len(self._first.sentence)
            if not is_whole and part.state is State.LOST and part.share < IN_REPLY:
                return Match()
        return match._replace(state=min(match.state, State.REWORDED))

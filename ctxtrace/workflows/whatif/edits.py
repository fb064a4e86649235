"""What a policy does to one tool result, or to one list of passages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from ctxtrace.analysis.metrics.retrieval_scores import written_score
from ctxtrace.model import Block, Source, Step
from ctxtrace.tokens.count import count
from ctxtrace.tokens.sizes import Sizes

STUB = "[cleared]"
NOTICE = "\n[output truncated to {} tokens]"
_LABEL = re.compile(r"\s{0,8}[^\W\d]{1,20} ?\d{0,3}[:：] ?")
_GUESSES = 8


class Edits:
    """Each is made once, so that steps go on sharing their blocks."""

    def __init__(self) -> None:
        self._stubs: dict[Block, Block] = {}
        self._heads: dict[tuple[Block, int, str | None], Block] = {}
        self._openers: dict[Block, Block] = {}

    def cleared(self, result: Sequence[Block]) -> Block:
        """A result in words keeps its label, such as `Observation:`."""
        if (first := result[0]) not in self._stubs:
            whole = first.as_given
            label = _LABEL.match(whole.text) if whole.whole else None
            stub = _reworded(whole, (label[0] if label else "") + STUB)
            self._stubs[first] = replace(stub, opens=first.opens, opaque=False, media=None, unstored=False)
        return self._stubs[first]

    def capped(self, result: list[Block], cap: int, step: Step) -> list[Block]:
        """The very same list if its text fits. Images stay."""
        room = cap
        for at, block in enumerate(result):
            size = 0 if block.opaque else step.sizes[block]
            if size > room:
                if (key := (block, room, step.model)) not in self._heads:
                    self._heads[key] = _cut(block, room, NOTICE.format(cap), step)
                return [*result[:at], self._heads[key], *(rest for rest in result[at:] if rest.opaque)]
            room -= size
        return result

    def opening(self, block: Block) -> Block:
        """For a block that is now the first of its message."""
        if block not in self._openers:
            self._openers[block] = replace(block, opens=True)
        return self._openers[block]


def beyond_top(blocks: Sequence[Block], k: int, given: Mapping[str, float]) -> set[int]:
    """The places of the passages that are not among the best `k` of their list."""
    surplus: set[int] = set()
    for places in _lists_in(blocks):
        scores = {at: score for at in places if (score := _score(blocks[at], given)) is not None}
        if len(scores) == len(places):
            places.sort(key=scores.__getitem__, reverse=True)
        surplus.update(places[k:])
    return surplus


def _score(passage: Block, given: Mapping[str, float]) -> float | None:
    if passage.text in given:
        return given[passage.text]
    return written.score if (written := written_score(passage)) else None


def _lists_in(blocks: Sequence[Block]) -> Iterator[list[int]]:
    """The passages of one named part, one message, one tool result, or messages that hold nothing else."""
    places: list[int] = []
    for at, block in enumerate(blocks):
        is_passage = block.source is Source.RETRIEVAL
        if places:
            last = blocks[places[-1]]
            adjoins = is_passage and places[-1] == at - 1
            if (block.part, block.call) != (last.part, last.call) or (block.opens and not adjoins):
                yield places
                places = []
        places += [at] * is_passage
    yield places


def _cut(block: Block, room: int, notice: str, step: Step) -> Block:
    sizes = cast(Sizes, step.sizes)
    if not block.unstored:
        return _reworded(block, _head(block.text, room / sizes[block], sizes.family.vocabulary) + notice)
    cut = _reworded(block, block.text + notice)
    sizes[cut] = room + count(notice, sizes.family.vocabulary)
    return cut


def _head(text: str, share: float, vocabulary: str) -> str:
    """The start of a text that holds this share of its tokens. A few guesses close in from both sides."""
    short, fewer, long, more = 0, 0, len(text), count(text, vocabulary)
    wanted = round(share * more)
    for _ in range(_GUESSES):
        if fewer == wanted or long - short < 2:
            break
        guess = short + (long - short) * (wanted - fewer) // (more - fewer)
        guess = min(max(guess, short + 1), long - 1)
        if (found := count(text[:guess], vocabulary)) <= wanted:
            short, fewer = guess, found
        else:
            long, more = guess, found
    return text[:short]


def _reworded(block: Block, text: str) -> Block:
    if text == block.text:
        return block
    return replace(block, text=text, data=None, key=hash((block.kind, text, block.failed)) or 1)

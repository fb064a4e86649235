"""Searches a trace for words, ignoring case and spacing."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxtrace.model import Block, Step

_LONGEST_QUERY = 300
"""Characters. The rest of a query is ignored."""


class Hit(NamedTuple):
    """A block that matches a search, at one step."""

    step: Step
    block: Block
    span: tuple[int, int]
    """The start and end of the match in the block's text; (0, 0) if only its name matched."""


def pattern_of(words: str, longest: int = _LONGEST_QUERY) -> re.Pattern[str]:
    """A pattern that finds the words in any case and spacing. An empty query matches nothing.

    Spacing is free because a user may copy JSON that was shown indented, or prose that was shown on one line.
    """
    parts = re.findall(r"\w+|\S", words[:longest])
    return re.compile(r"\s*".join(map(re.escape, parts)) or "(?!)", re.IGNORECASE)


def hits_in(step: Step, blocks: Iterable[Block], pattern: re.Pattern[str]) -> Iterator[Hit]:
    """A hit for each block whose text contains the pattern, or whose whole name matches it."""
    for block in blocks:
        if not block.unstored and (match := pattern.search(block.text)):
            yield Hit(step, block, match.span())
        elif pattern.fullmatch(block.name):
            yield Hit(step, block, (0, 0))


def first_hits(steps: Iterable[Step], pattern: re.Pattern[str]) -> Iterator[Hit]:
    """A hit for each distinct block that matches, at the first step that has it in its context or reply."""
    seen: set[int] = set()
    for step in steps:
        blocks = (*(step.entered if step.previous else step.blocks), *step.answer.blocks)
        new = {block.key: block for block in blocks if block.key not in seen}
        seen.update(new)
        yield from hits_in(step, new.values(), pattern)

"""What a step did to the text that it had been sent before."""

from itertools import filterfalse

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.sentences import sentences
from ctxtrace.text.words import words_of

MOSTLY = 0.6
"""The share of a block's words that must stand in a new one, for that to be an edit of it."""


@scoped_cache(maxsize=1)
def gone(step: Step) -> set[int]:
    return {block.key for block in step.left}


@scoped_cache(maxsize=1)
def additions(step: Step) -> list[tuple[Block, str]]:
    """The blocks that entered, each with its text. Of an edited system prompt, only the new lines."""
    old = {line for block in step.left if block.source is Source.SYSTEM for line in block.text.splitlines()}
    return [
        (block, "\n".join(filterfalse(old.__contains__, block.text.splitlines())))
        if old and block.source is Source.SYSTEM
        else (block, block.text)
        for block in step.entered
    ]


@scoped_cache(maxsize=16)
def edit_of(old: Block, step: Step) -> tuple[Block, str] | None:
    """The prompt or request that stands in the place of one that left, with the sentences new to it."""
    if old.key not in gone(step) or not (old.is_request or old.source is Source.SYSTEM):
        return None
    had, words = set(sentences(old.text)), set(words_of(old.text))
    for block in step.entered:
        is_alike = (block.source, block.role) == (old.source, old.role)
        if is_alike and len(words.intersection(words_of(block.text))) >= MOSTLY * len(words):
            return block, "\n".join(filterfalse(had.__contains__, sentences(block.text)))
    return None

"""The text that a step added, removed or edited, compared with the previous step."""

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.sentences import sentences
from ctxtrace.text.words import words_of

_MIN_SHARED_WORDS = 0.6
"""The share of an old block's words that a new block must hold to count as an edit of it."""


@scoped_cache(maxsize=1)
def left_keys(step: Step) -> set[int]:
    """The keys of the blocks that left the context at this step."""
    return {block.key for block in step.left}


@scoped_cache(maxsize=1)
def additions(step: Step) -> list[tuple[Block, str]]:
    """Each block that entered, with its new text. For an edited system prompt that is only the new lines."""
    old = {line for block in step.left if block.source is Source.SYSTEM for line in block.text.splitlines()}
    added = [(block, block.text) for block in step.entered]
    for index, (block, text) in enumerate(added):
        if old and block.source is Source.SYSTEM:
            added[index] = block, "\n".join(line for line in text.splitlines() if line not in old)
    return added


@scoped_cache(maxsize=16)
def edit_of(old: Block, step: Step) -> tuple[Block, str] | None:
    """The edited version of a request or system block that left at this step, and its new sentences.

    None if `old` did not leave, is of another source, or was not replaced by a similar block.
    """
    if old.key not in left_keys(step) or not (old.is_request or old.source is Source.SYSTEM):
        return None
    old_sentences, old_words = set(sentences(old.text)), set(words_of(old.text))
    needed = _MIN_SHARED_WORDS * len(old_words)
    for block in step.entered:
        is_alike = (block.source, block.role) == (old.source, old.role)
        if is_alike and len(old_words.intersection(words_of(block.text))) >= needed:
            return block, "\n".join(new for new in sentences(block.text) if new not in old_sentences)
    return None

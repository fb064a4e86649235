"""Finds a user's message that was sent twice, and a part of the system prompt that was added again."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.named_parts import holds_request
from ctxtrace.tokens.count import count
from ctxtrace.tokens.families import family_of

SMALLEST_RUN = 30
"""Tokens. A shorter rule may be said twice on purpose."""
AT_ONCE = 3
"""How many copies are a fault though no step shows one being added."""
_SHORTEST_RUN = 30
"""Characters. Only a longer run is worth counting in tokens."""
_MOST_BETWEEN = 0.2
"""Copies stand back to back if the text between them, such as a date, is under this share of one."""
_EXAMPLE_REACH = 300
"""The characters before a run in which a word may mark it as part of an example."""
_SENTENCE = lazy_pattern(r"\S(?:[^\n.。]++|\.(?=[a-z\d]))*+[.。]?")
_EXAMPLE = lazy_pattern(
    r"(?im)example|示例|例子|[范範样樣]例|^[^\w\n]*+(?:q|a|input|output|user|assistant|问|答|输入|输出)[:：]"
)


def doubled_messages(lane: Sequence[Step]) -> dict[Step, Block]:
    """The steps that hold a user's message twice in a row, each with the last such message.

    Both copies must have come at one step. If they came one by one, the user sent it again.
    """
    found: dict[Step, Block] = {}
    doubled: set[int] = set()
    present = None
    for step in lane:
        blocks = step.appended
        if blocks is None:
            present, blocks = None, step.blocks if doubled else _edited(step)
        for message in _twice_in_a_row(blocks):
            if message.key in doubled or _came_together(message, step):
                doubled.add(message.key)
                present = message
        if present:
            found[step] = present
    return found


def _edited(step: Step) -> Sequence[Block]:
    """A context from its first changed block on, with the user's messages just before that."""
    start = step.unchanged
    while start and _is_users(step.blocks[start - 1]):
        start -= 1
    return step.blocks[start:]


def _twice_in_a_row(blocks: Sequence[Block]) -> Iterator[Block]:
    """The request in each user's message that repeats the message before it, or whose two parts are alike."""
    for is_users, run in groupby(blocks, _is_users):
        if not is_users or len(own := list(run)) < 2:
            continue
        starts = [at for at, block in enumerate(own) if block.opens or not at]
        messages = [own[start:end] for start, end in pairwise([*starts, len(own)])]
        parts = [([one], [other]) for one, other in pairwise(own) if not (one.whole or other.opens)]
        for first, second in (*pairwise(messages), *parts):
            if [block.key for block in first] == [block.key for block in second]:
                yield from [b for b in second if b.is_request and not b.opaque and b.text.strip()][-1:]


def _is_users(block: Block) -> bool:
    """Whether a block is from a user's message. A part such as `goal` may rightly repeat the request."""
    if block.role != "user" or block.source is Source.TOOL_RESULTS:
        return False
    return not block.part or block.source is Source.HISTORY or holds_request(block.part)


def _came_together(message: Block, step: Step) -> bool:
    """Whether two copies of a message are new at this step, and the trace would show a call between them."""
    if not step.trace.run.origin.exact:
        return False  # a log of the conversation may leave a failed call out
    if step.previous is None:  # the history's calls are not on record, so only the latest request counts
        return next((block.key for block in reversed(step.blocks) if block.is_request), 0) == message.key
    before, now = (sum(block.key == message.key for block in each.blocks) for each in (step.previous, step))
    return now - before >= 2


class Repeat(NamedTuple):
    """A run of sentences that a system prompt holds more than once."""

    text: str
    copies: int
    tokens: int
    """Of one copy."""


def repeats_in_prompt(lane: Sequence[Step]) -> dict[Step, Repeat]:
    """The steps whose system prompt holds a run of text too often, each with the longest such run."""
    found: dict[Step, Repeat] = {}
    before: str | None = None
    repeat: Repeat | None = None
    for step in lane:
        if step.appended is None and (prompt := _system_prompt(step)) != before:
            runs = _repeats(prompt, family_of(step.model).vocabulary)
            known = repeat.text if repeat else None
            faults = (run for run in runs if run.text == known or _is_fault(run, before))
            repeat, before = max(faults, key=lambda run: run.tokens, default=None), prompt
        if repeat:
            found[step] = repeat
    return found


def _is_fault(run: Repeat, prompt_before: str | None) -> bool:
    return run.copies >= AT_ONCE or (prompt_before is not None and prompt_before.count(run.text) < run.copies)


def _system_prompt(step: Step) -> str:
    """The system text before the conversation, without the passages and turns that are pasted into it."""
    texts = []
    for block in step.blocks:
        if block.role == "system" and block.source not in (Source.RETRIEVAL, Source.HISTORY):
            texts.append(f"\n\n{block.text}" if block.opens or not block.start else block.text)
        elif block.role in ("user", "assistant") and not (block.whole or block.part):
            break
    return "".join(texts)


@scoped_cache(maxsize=16)
def _repeats(prompt: str, vocabulary: str) -> list[Repeat]:
    """The long runs of sentences that stand again in a prompt, each as a unit of its own."""
    spans = [found.span() for found in _SENTENCE.finditer(prompt)]
    sentences = [prompt[start:end].rstrip() for start, end in spans]
    last_at: dict[str, int] = {}
    runs: dict[str, Repeat] = {}
    at = 0
    while at < len(sentences):
        earlier, length = last_at.get(sentences[at], at), 0
        for one, other in zip(range(earlier, at), range(at, len(sentences)), strict=False):
            if sentences[one] != sentences[other]:
                break
            length += 1
        if length:
            start, end = spans[at][0], spans[at + length - 1][1]
            text, between = prompt[start:end].rstrip(), start - spans[earlier + length - 1][1]
            is_new = len(text) >= _SHORTEST_RUN and text not in runs
            if is_new and _is_unit(prompt, start, end, between):
                tokens = count(text, vocabulary)
                runs[text] = Repeat(text, prompt.count(text) if tokens >= SMALLEST_RUN else 0, tokens)
        for _ in range(length or 1):
            last_at[sentences[at]] = at
            at += 1
    return [run for run in runs.values() if run.copies > 1]


def _is_unit(prompt: str, start: int, end: int, between: int) -> bool:
    """Whether a copy was added whole, and is not the wording that the entries of a list or examples share.

    It comes straight after the earlier copy, or else is made of whole paragraphs outside any example.
    """
    before, after = prompt[max(0, start - _EXAMPLE_REACH) : start], prompt[end : end + _EXAMPLE_REACH]
    if not prompt[start - between : start].strip():
        return True
    if _EXAMPLE.search(before + prompt[start:end]):
        return False
    is_whole = re.search(r"\n\s*\n\s*\Z", before) and re.match(r"\s*\Z|\s*\n\s*\n", after)
    return bool(is_whole) or (between < _MOST_BETWEEN * (end - start) and not after.strip())

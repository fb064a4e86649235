"""How much of a step's prompt a cache could have served, and where it stops matching the step before.

Blocks stand in the order that providers lay them out: tools, system, messages. Their text keeps the order of
keys and holds no cache marker.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.model import Block, Source, Step
from ctxtrace.patterns import lazy_pattern

SHORTEST_CACHED = 1024
"""Tokens. The usual minimum below which a provider caches nothing."""
_EXCERPT_BEFORE, _EXCERPT_AFTER = 16, 48
"""The characters shown before and after the first difference."""
_CLAUSE = lazy_pattern(r"[^\n.,。，]{8,}.?\n?")
"""Eight or more characters up to a comma, a full stop or a line's end, such as "Answer briefly,"."""


class Break(NamedTuple):
    """The first difference from the previous step's prompt."""

    was: Block | None
    now: Block | None
    """The block that stands where `was` stood. Both are None if the model changed."""
    was_text: str
    now_text: str
    """The first differing characters, after a few that are the same."""
    stranded: int
    """The tokens after the break that the previous step held too, and that are billed again in full."""
    at: int = 0
    """The index of `now` in the step's blocks."""


class Reuse(NamedTuple):
    """How much of a step's prompt a cache could have served."""

    reusable: int
    """The tokens at the front that are as they were in the previous step."""
    broke: Break | None = None
    """Where the prompts first differ. None if the context only grew or was cut short."""


def reuse_at(step: Step) -> Reuse | None:
    """Compares a step's prompt with the previous step's.

    None for a lane's first step, and where the server holds the history that would be compared.
    """
    if (before := step.previous) is None:
        return None
    if before.model and step.model and before.model != step.model:
        stranded = _rebilled(step, 0, _repeated_tokens_from(step, 0))
        return Reuse(0, Break(None, None, before.model, step.model, stranded))
    if step.appended is not None:
        return _reuse_except(step.appended, before, step)
    old, new = before.blocks, step.blocks
    pairs = enumerate(zip(old[step.unchanged :], step.tail, strict=False), step.unchanged)
    at = next((at for at, (a, b) in pairs if a is not b and not is_same(a, b)), min(len(old), len(new)))
    front = new[: at + 1] if step.withheld else ()
    if at < len(old) and any(block.withheld and block.source is Source.HISTORY for block in front):
        return None
    if at in (len(old), len(new)):  # a shorter prompt, such as a retry from an earlier point, breaks nothing
        return _reuse_except(new[at:], before, step)
    was_text, now_text = _comparable_texts(old[at], new[at])
    if at == len(old) - 1 and now_text.startswith(was_text):  # text was added to the last message
        return _reuse_except(new[at + 1 :], before, step)
    return _reuse_with_break(before, step, at)


def _reuse_except(added: Sequence[Block], before: Step, step: Step) -> Reuse:
    """The reuse when nothing broke the prefix, so that only the `added` blocks are new."""
    if before.total <= step.total:
        return Reuse(before.total)
    # It shrank where the trace cannot see, as when a provider drops earlier reasoning.
    return Reuse(max(0, step.total - sum(step.sizes[block] for block in added)))


def _reuse_with_break(before: Step, step: Step, at: int) -> Reuse:
    """The reuse when the prompts first differ in the block at index `at`."""
    from rapidfuzz.distance import Prefix

    was, now = before.blocks[at], step.blocks[at]
    was_text, now_text = _comparable_texts(was, now)
    same = Prefix.similarity(was_text, now_text)
    kept = (
        _unchanged_length(was_text[same:], now_text[same:]) if now in step.entered else len(now_text) - same
    )
    per_character = 0 if now.unstored else step.sizes[now] / max(1, len(now_text))
    reusable = scaled(step, sum(map(step.sizes.__getitem__, step.blocks[:at])) + same * per_character)
    if not any(block.opaque for block in step.blocks[at:]):
        # What a log lacks, such as its system prompt and tools, stands first and seldom changes.
        reusable += min(each.sources.get(Source.UNSEEN, 0) for each in (before, step))
    reusable = min(reusable, before.total, step.total)
    stranded = min(step.total - reusable, _repeated_tokens_from(step, at + 1, kept * per_character))
    excerpts = _excerpt(was_text, same), _excerpt(now_text, same)
    return Reuse(reusable, Break(was, now, *excerpts, _rebilled(step, reusable, stranded), at))


def _unchanged_length(was: str, now: str) -> int:
    """How many characters of `now` are also in `was`: their common end, and the clauses they share.

    One text may change in several places, as with a clock at its top and an id at its foot.
    """
    from rapidfuzz.distance import Postfix

    tail = Postfix.similarity(was, now)
    clauses = set(_CLAUSE.findall(was, 0, len(was) - tail))
    return tail + sum(len(clause) for clause in _CLAUSE.findall(now, 0, len(now) - tail) if clause in clauses)


def _rebilled(step: Step, reusable: int, stranded: int) -> int:
    """`stranded`, less what the provider reports as cached beyond the break; 0 if that is over half.

    A provider may have cached that text from an older call, and its report is better than an estimate.
    """
    beyond = max(0, step.answer.usage.cached - reusable) if step.answer.usage else 0
    return 0 if 2 * beyond > stranded else stranded - beyond


def is_same(a: Block, b: Block) -> bool:
    """Whether two blocks look the same to a cache, in text and in heading."""
    return a.text == b.text and _heading(a) == _heading(b)


def _heading(block: Block) -> str:
    """What a provider writes ahead of a block's text: the role, the tool's name and the call id."""
    name = block.name if block.source is Source.TOOL_CALLS else ""
    return " ".join(filter(None, (block.role if block.opens else "", name, block.call_id)))


def _comparable_texts(was: Block, now: Block) -> tuple[str, str]:
    """The texts of two blocks, with their headings in front if those differ."""
    if _heading(was) == _heading(now):
        return was.text, now.text
    return f"[{_heading(was) or was.name}] {was.text}", f"[{_heading(now) or now.name}] {now.text}"


def _excerpt(text: str, at: int) -> str:
    """The text around index `at`, with an ellipsis where it is cut."""
    start, end = max(0, at - _EXCERPT_BEFORE), at + _EXCERPT_AFTER
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _repeated_tokens_from(step: Step, start: int, more: float = 0) -> int:
    """The tokens of the blocks from index `start` on that the previous step held too.

    `more` is an estimated size to add to theirs.
    """
    entered = set(step.entered)
    size = sum(step.sizes[block] for block in step.blocks[start:] if block not in entered)
    return scaled(step, more + size)


def scaled(step: Step, size: float) -> int:
    """Converts an estimated size to the step's own tokens, which include the provider's framing."""
    seen = step.total - step.sources.get(Source.UNSEEN, 0)
    return round(size * seen / max(1, sum(map(step.sizes.__getitem__, step.blocks))))

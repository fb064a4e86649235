"""How much of a step's prompt a cache could have served, and where it stops matching the step before.

Blocks stand in the order that providers lay them out: tools, system, messages. Their text keeps the order of
keys and holds no cache marker.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.model import Block, Source, Step

SHORTEST_CACHED = 1024
"""Tokens. The usual minimum below which a provider caches nothing."""
_BEFORE, _AFTER = 16, 48
_CLAUSE = re.compile(r"[^\n.,。，]{8,}.?\n?")


class Break(NamedTuple):
    """The first difference from the previous step's prompt."""

    was: Block | None
    now: Block | None
    """Both are None if it is the model that changed."""
    was_text: str
    now_text: str
    """The first differing characters, after a few that are the same."""
    stranded: int
    """The tokens behind it that the previous step held too, and that are billed again in full."""
    at: int = 0
    """Its place in the blocks."""


class Reuse(NamedTuple):
    reusable: int
    """The tokens at the front that are as they were in the previous step."""
    broke: Break | None = None


def reuse_at(step: Step) -> Reuse | None:
    """None for a lane's first step, and where the server holds the history that would be compared."""
    if (before := step.previous) is None:
        return None
    if before.model and step.model and before.model != step.model:
        return Reuse(0, Break(None, None, before.model, step.model, _unread(step, 0, _held_from(step, 0))))
    if step.appended is not None:
        return _all_but(step.appended, before, step)
    old, new = list(before.blocks), list(step.blocks)
    pairs = enumerate(zip(old, new, strict=False))
    at = next((at for at, (a, b) in pairs if a is not b and not is_same(a, b)), min(len(old), len(new)))
    if at < len(old) and any(block.withheld and block.source is Source.HISTORY for block in new[: at + 1]):
        return None
    if at in (len(old), len(new)):  # a shorter prompt, such as a retry from an earlier point, breaks nothing
        return _all_but(new[at:], before, step)
    was_text, now_text = _spellings(old[at], new[at])
    if at == len(old) - 1 and now_text.startswith(was_text):  # the last message was written on
        return _all_but(new[at + 1 :], before, step)
    return _broken(before, step, at)


def _all_but(added: Sequence[Block], before: Step, step: Step) -> Reuse:
    if before.total <= step.total:
        return Reuse(before.total)
    # It shrank where the trace cannot see, as when a provider drops earlier reasoning.
    return Reuse(max(0, step.total - sum(step.sizes[block] for block in added)))


def _broken(before: Step, step: Step, at: int) -> Reuse:
    from rapidfuzz.distance import Prefix

    was, now = before.blocks[at], step.blocks[at]
    was_text, now_text = _spellings(was, now)
    same = Prefix.similarity(was_text, now_text)
    kept = _unchanged(was_text[same:], now_text[same:]) if now in step.entered else len(now_text) - same
    per_character = 0 if now.unstored else step.sizes[now] / max(1, len(now_text))
    reusable = scaled(step, sum(map(step.sizes.__getitem__, step.blocks[:at])) + same * per_character)
    if not any(block.opaque for block in step.blocks[at:]):
        # What a log lacks, such as its system prompt and tools, stands first and seldom changes.
        reusable += min(own.sources.get(Source.UNSEEN, 0) for own in (before, step))
    reusable = min(reusable, before.total, step.total)
    stranded = min(step.total - reusable, _held_from(step, at + 1, kept * per_character))
    excerpts = _excerpt(was_text, same), _excerpt(now_text, same)
    return Reuse(reusable, Break(was, now, *excerpts, _unread(step, reusable, stranded), at))


def _unchanged(was: str, now: str) -> int:
    """Characters. One text may change in several places, as with a clock at its top and an id at its foot."""
    from rapidfuzz.distance import Postfix

    tail = Postfix.similarity(was, now)
    clauses = set(_CLAUSE.findall(was, 0, len(was) - tail))
    return tail + sum(len(own) for own in _CLAUSE.findall(now, 0, len(now) - tail) if own in clauses)


def _unread(step: Step, reusable: int, stranded: int) -> int:
    """The provider may have read past the break, from an older call. Its word outranks an estimate."""
    beyond = max(0, step.reply.usage.cached - reusable) if step.reply.usage else 0
    return 0 if 2 * beyond > stranded else stranded - beyond


def is_same(a: Block, b: Block) -> bool:
    return a.text == b.text and _heading(a) == _heading(b)


def _heading(block: Block) -> str:
    """What a provider writes ahead of the text."""
    name = block.name if block.source is Source.TOOL_CALLS else ""
    return " ".join(filter(None, (block.role if block.opens else "", name, block.call_id)))


def _spellings(was: Block, now: Block) -> tuple[str, str]:
    if _heading(was) == _heading(now):
        return was.text, now.text
    return f"[{_heading(was) or was.name}] {was.text}", f"[{_heading(now) or now.name}] {now.text}"


def _excerpt(text: str, at: int) -> str:
    return "…" * (at > _BEFORE) + text[max(0, at - _BEFORE) : at + _AFTER] + "…" * (len(text) > at + _AFTER)


def _held_from(step: Step, start: int, more: float = 0) -> int:
    entered = set(step.entered)
    return scaled(step, more + sum(step.sizes[held] for held in step.blocks[start:] if held not in entered))


def scaled(step: Step, size: float) -> int:
    """From the blocks' estimates to the step's own tokens, framing included."""
    seen = step.total - step.sources.get(Source.UNSEEN, 0)
    return round(size * seen / max(1, sum(map(step.sizes.__getitem__, step.blocks))))

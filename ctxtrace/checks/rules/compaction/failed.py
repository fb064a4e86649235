"""Finds what stands in the place of history that has left, if that is no summary of it."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.checks.rules.compaction.wording import EMPTY, NOTICE, STAND_IN, body_of, fault_of, names_summary
from ctxtrace.model import CONVERSATION, TURNS, Block, Source, Step
from ctxtrace.names import plain_name
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.sections.heading_words import meaning_of
from ctxtrace.tokens.count import count
from ctxtrace.traces.arrivals import Change, Place

_MOST_TOKENS = 100
"""A longer text is taken for a real summary."""
_MOST_CHARS = 2000
"""A summary that is longer with its heading is not read at all."""
_LONGEST_NOTICE = 300
"""Characters. A longer system message is a prompt."""
_SHORTEST_BODY = 100
"""Characters. So long a new text straight after a summary's heading may be the summary."""


class Failure(NamedTuple):
    """A summary that is none."""

    kind: str
    """What it is instead, such as "an error"."""
    text: str
    blocks: Sequence[Block]

    def lasts_at(self, step: Step) -> bool:
        """Whether it is still in the context at a later step."""
        keys = {block.key for block in self.blocks}
        return bool(keys) and not any(block.key in keys for block in step.left)


def failure_at(step: Step) -> Failure | None:
    """The failed summary that came at this step, or that stayed as it was while history left."""
    gone = [block for block in (*step.summarised, *step.left) if block.source in CONVERSATION]
    new = [block for block in step.entered if block.source is Source.SUMMARY]
    has_left = _has_history_left(step, gone)
    if not (has_left or new):
        return None if step.previous and not step.stands_alone else _opening_notice(step)
    summary = new or [block for block in step.blocks if block.source is Source.SUMMARY]
    if not summary:
        return _blank_part(step) or _unlabelled_failure(step, gone)
    text = "\n".join(block.text for block in summary)
    kind = None if any(block.opaque for block in summary) else _fault(text, gone)
    if kind in (EMPTY, STAND_IN) and (not has_left or _may_go_on(step, summary[-1])):
        return None  # Without sight of what left, only an error shows that a summary was due.
    return Failure(kind, text, summary) if kind else None


def _has_history_left(step: Step, gone: Sequence[Block]) -> bool:
    """Whether replies or a summary left, and not just the last request, reasoning or an edited turn."""
    before = step.previous
    if not before or step.stands_alone or step.declared.task != before.declared.task:
        return bool(step.summarised)
    if step.summarised or any(old.source is Source.SUMMARY and body_of(old.text) for old in gone):
        return True
    keys = {block.key for block in gone if block.source is not Source.REASONING}
    if not keys:
        return False
    if any(block.source is Source.SUMMARY for block in step.entered):
        return True
    if not any(block.role == "assistant" and block.source in TURNS and block.key in keys for block in gone):
        return False
    turns = [block for block in before.blocks if block.source in TURNS]
    is_rewind = not any(block.key in keys for block in turns[: -len(keys)]) and len(keys) < len(turns)
    return not is_rewind


def _fault(text: str, gone: Sequence[Block]) -> str | None:
    if len(text) > _MOST_CHARS:
        return None
    body = body_of(text)
    return fault_of(body, gone) if count(body, "o200k_base") < _MOST_TOKENS else None


def _may_go_on(step: Step, heading: Block) -> bool:
    """Whether the summary may be the new text after its heading, such as the next message."""
    after = step.blocks[step.blocks.index(heading) + 1 :][:1]
    replied = {block.key for block in step.previous.answer.blocks} if step.previous else set()
    for block in after:
        is_text = block.source in (Source.USER, Source.HISTORY, Source.OTHER, Source.MEMORY)
        is_new = block in step.entered and block.key not in replied and block is not step.blocks[-1]
        if is_text and is_new and (block.withheld or len(block.text) >= _SHORTEST_BODY):
            return True
    return False


def _blank_part(step: Step) -> Failure | None:
    """A named part for the summary that has no text, and so no block."""
    parts = (part for part, _ in fields_of(step.call)) if step.call.shape == "parts" else ()
    part = next((part for part in parts if meaning_of(plain_name(part)).source is Source.SUMMARY), None)
    return Failure(EMPTY, f"{part}:", ()) if part else None


def _opening_notice(step: Step) -> Failure | None:
    """A system message which says that summarising failed, where nothing is left to link the step by."""
    for block in step.blocks:
        is_note = block.source is Source.SYSTEM and not block.whole and len(block.text) <= _LONGEST_NOTICE
        if is_note and names_summary(block.text) and _fault(block.text, ()) == NOTICE:
            return Failure(NOTICE, block.text, [block])
    return None


def _unlabelled_failure(step: Step, gone: Sequence[Block]) -> Failure | None:
    """A failure without a summary's heading that came in the place of the history.

    A user may type an error too. So where a new turn could stand, it must speak of summarising, or be the
    first turn and be followed by a request.
    """
    if not step.previous:
        return None
    turns = [block for block in step.blocks if block.source in TURNS][:2]
    for text, block, place in Change(step.previous, step, ()).arrivals():
        is_first = len(turns) == 2 and turns[0] is block and turns[1].is_request and block.role == "user"
        is_reply = any(block.key == said.key for said in step.previous.answer.blocks)
        is_named = names_summary(text[:_MOST_CHARS]) and block is not step.blocks[-1]
        if is_reply or not (is_named or place is Place.INSERTED or is_first):
            continue
        kind = _fault(text, gone)
        if kind and (is_named or kind not in (EMPTY, STAND_IN)) and not _may_go_on(step, block):
            return Failure(kind, text, [block])
    return None

"""What happened to a context between one step and the next, beyond growing."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from ctxtrace.model import TURNS, Block, Source, Step

STUB_LENGTH = 200
"""Characters. A result that shrank to this, and to a third of what it was, has been cleared."""


class Kind(StrEnum):
    """The weightiest first."""

    ERROR = "error"
    TASK_CHANGED = "task-changed"
    COMPACTION = "compaction"
    FRONT_TRIMMED = "front-trimmed"
    RESULTS_CLEARED = "results-cleared"
    PARTS_DROPPED = "parts-dropped"
    SYSTEM_CHANGED = "system-changed"
    TOOLS_CHANGED = "tools-changed"


class Event(NamedTuple):
    kind: Kind
    text: str


def events_at(step: Step) -> list[Event]:
    found = list(_since(step.previous, step)) if step.previous else []
    if step.reply.error:
        found.append(Event(Kind.ERROR, f"the call failed: {step.reply.error}"))
    if step.call.dropped:
        found.append(Event(Kind.PARTS_DROPPED, f"the assembler dropped {_names(list(step.call.dropped))}"))
    return sorted(found, key=lambda event: list(Kind).index(event.kind))


def stubs_at(step: Step) -> dict[Block, Block]:
    """The results that were cleared at this step, each with the stub that took its place."""
    gone = {(was.call_id, was.call.key): was for was in results_in(step.left) if was.call}
    return {
        was: now
        for now in (step.blocks if gone else ())
        if now.call and (was := gone.get((now.call_id, now.call.key)))
        if len(now.text) <= min(STUB_LENGTH, len(was.text) // 3)
    }


def results_in(blocks: Sequence[Block]) -> list[Block]:
    """As the tools gave them, before any tag cut them up."""
    wholes = (block.as_given for block in blocks)
    return [
        block for block in dict.fromkeys(wholes) if block.source is Source.TOOL_RESULTS and not block.opaque
    ]


def _since(before: Step, step: Step) -> Iterator[Event]:
    cleared = stubs_at(step)
    turns = [block for block in step.left if block.source in TURNS and block.source is not Source.REASONING]
    gone = {block.key for block in turns}
    # A result whose call stayed was only rewritten.
    turns = [block for block in turns if not block.call or block.call.key in gone]
    summarised = any(block.source is Source.SUMMARY for block in step.entered)
    if step.declared.task != before.declared.task and before.declared.task is not None:
        yield Event(Kind.TASK_CHANGED, f"the task changed to {step.declared.task}")
    elif summarised and (turns or step.total < before.total):
        yield Event(Kind.COMPACTION, f"compaction, from {before.total:,} tokens to {step.total:,}")
    elif _is_trim(before, turns):
        yield Event(Kind.FRONT_TRIMMED, f"history trimmed: {_amount(turns, before, 'section')}")
    if cleared:
        yield Event(Kind.RESULTS_CLEARED, f"results cleared: {_amount(list(cleared), before, 'result')}")
    changed = [*step.left, *step.entered]
    # An instruction that joins the end of the conversation leaves the prompt as it was.
    if step.appended is None and (prompt := [block for block in changed if block.source is Source.SYSTEM]):
        names = [block.name for block in prompt if block.name != "system prompt"]
        yield Event(Kind.SYSTEM_CHANGED, "system prompt changed" + f": {_names(names)}" * bool(names))
    if tools := [block.name for block in changed if block.source is Source.TOOLS]:
        yield Event(Kind.TOOLS_CHANGED, f"tools changed: {_names(tools)}")


def _is_trim(before: Step, gone: list[Block]) -> bool:
    """Older turns went and a newer one stayed. In calls without history, every turn goes."""
    keys = {block.key for block in gone}
    talk = [block.key for block in before.blocks if block.source in TURNS] if gone else []
    has_dialogue = any(block.role == "assistant" or not block.part for block in gone)
    return has_dialogue and any(key not in keys for key in talk[talk.index(gone[-1].key) :])


def _amount(blocks: list[Block], step: Step, noun: str) -> str:
    tokens = sum(step.sizes[block] for block in blocks)
    return f"{len(blocks)} {noun}{'s' * (len(blocks) > 1)}, {tokens:,} tokens"


def _names(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:3]) + f" and {len(distinct) - 3} more" * (len(distinct) > 3)

"""Finds the events at a step: a failed call, or any change to the context other than growth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.sections.summary_wording import LONGEST_PLACEHOLDER
from ctxtrace.text.listing import first_few

STUB_LENGTH = 200
"""Characters. A result counts as cleared if it shrank to at most this, and to a third of its length."""


class Kind(StrEnum):
    """The kinds of event, most important first."""

    ERROR = "error"
    TASK_CHANGED = "task-changed"
    COMPACTION = "compaction"
    FRONT_TRIMMED = "front-trimmed"
    RESULTS_CLEARED = "results-cleared"
    PARTS_DROPPED = "parts-dropped"
    SYSTEM_CHANGED = "system-changed"
    TOOLS_CHANGED = "tools-changed"


class Event(NamedTuple):
    """One event, with a phrase that describes it to the user."""

    kind: Kind
    text: str


def events_at(step: Step) -> list[Event]:
    """The events at a step, most important first."""
    events = list(_changes(step.previous, step)) if step.previous else []
    if step.summarised and not step.previous:
        events.append(Event(Kind.COMPACTION, f"compaction, to {step.total:,} tokens"))
    if step.answer.error:
        events.append(Event(Kind.ERROR, f"the call failed: {step.answer.error}"))
    if step.call.dropped:
        events.append(
            Event(Kind.PARTS_DROPPED, f"the assembler dropped {_list_names(list(step.call.dropped))}")
        )
    return sorted(events, key=lambda event: list(Kind).index(event.kind))


def stubs_at(step: Step) -> dict[Block, Block]:
    """The results that were cleared at this step, each with the stub that took its place."""
    by_call = {(old.call_id, old.call.key): old for old in results_in(step.left) if old.call}
    if not by_call:
        return {}
    stubs = {}
    for new in step.tail:
        old = by_call.get((new.call_id, new.call.key)) if new.call else None
        if old and (new.cleared or len(new.text) <= min(STUB_LENGTH, len(old.text) // 3)):
            stubs[old] = new
    return stubs


def has_new_summary(step: Step) -> bool:
    """Whether a summary entered at this step. Encrypted ones all read alike, so they go by their pieces."""
    if step.summarised or any(block.source is Source.SUMMARY for block in step.entered):
        return True
    if not (step.previous and step.withheld and any(block.source in TURNS for block in step.left)):
        return False
    sealed = [block for block in step.blocks if block.source is Source.SUMMARY and block.withheld]
    # A log may blank their content. One that ends the context, where turns followed it before, is new too.
    has_moved = bool(sealed) and step.blocks[-1] in sealed and step.previous.blocks[-1] not in sealed
    return has_moved or any(block not in step.previous.blocks for block in sealed)


def results_in(blocks: Sequence[Block]) -> list[Block]:
    """The readable tool results among the blocks, each once and whole, even if a tag cut it up."""
    wholes = dict.fromkeys(block.as_given for block in blocks)
    return [block for block in wholes if block.source is Source.TOOL_RESULTS and not block.opaque]


def _changes(before: Step, step: Step) -> Iterator[Event]:
    """The events that show in a comparison of a step with the one before."""
    cleared = stubs_at(step)
    turns = [block for block in step.left if block.source in TURNS and block.source is not Source.REASONING]
    if turns:  # a call whose arguments were cleared is still there
        emptied = {block.cleared.key for block in step.blocks if block.cleared}
        turns = [block for block in turns if block.key not in emptied]
    gone = {block.key for block in turns}
    # A result whose call stayed was only rewritten.
    turns = [block for block in turns if not block.call or block.call.key in gone]
    if step.declared.task != before.declared.task and before.declared.task is not None:
        yield Event(Kind.TASK_CHANGED, f"the task changed to {step.declared.task}")
    elif step.summarised or (has_new_summary(step) and (turns or step.total < before.total)):
        yield Event(Kind.COMPACTION, f"compaction, from {before.total:,} tokens to {step.total:,}")
    elif _is_trim(before, turns):
        yield Event(Kind.FRONT_TRIMMED, f"history trimmed: {_amount(turns, before, 'section')}")
    if cleared:
        yield Event(Kind.RESULTS_CLEARED, f"results cleared: {_amount(list(cleared), before, 'result')}")
    changed = [block for block in (*step.left, *step.entered) if not block.fleeting]
    # An instruction that joins the end of the conversation leaves the prompt as it was.
    prompt = [block for block in changed if block.source is Source.SYSTEM]
    if step.appended is None and prompt and not _only_made_room_for_summary(step):
        names = [block.name for block in prompt if block.name != "system prompt"]
        detail = f": {_list_names(names)}" if names else ""
        yield Event(Kind.SYSTEM_CHANGED, f"system prompt changed{detail}")
    if tools := [block.name for block in changed if block.source is Source.TOOLS]:
        yield Event(Kind.TOOLS_CHANGED, f"tools changed: {_list_names(tools)}")


def _only_made_room_for_summary(step: Step) -> bool:
    """Whether the prompt is as it was, but for a new summary's place in it.

    A summary may cut the prompt in two, and take the place of a line such as "(nothing yet)". The words
    around a summary in a message of its own belong to that.
    """
    messages = {new.whole for new in step.entered if new.source is Source.SUMMARY}
    if not messages:
        return False
    old = [block for block in step.left if block.source is Source.SYSTEM]
    new = [block for block in step.entered if block.source is Source.SYSTEM]
    if not old:
        return all(block.whole and block.whole in messages for block in new)
    old_words, new_words = (Counter(" ".join(block.text for block in side).split()) for side in (old, new))
    return new_words <= old_words and len("".join((old_words - new_words).elements())) <= LONGEST_PLACEHOLDER


def _is_trim(before: Step, gone: list[Block]) -> bool:
    """Whether the turns in `gone` were trimmed from the history while a newer turn stayed.

    In calls that carry no history every turn goes, and that is no trim.
    """
    keys = {block.key for block in gone}
    turn_keys = [block.key for block in before.blocks if block.source in TURNS] if gone else []
    has_dialogue = any(block.role == "assistant" or not block.part for block in gone)
    return has_dialogue and any(key not in keys for key in turn_keys[turn_keys.index(gone[-1].key) :])


def _amount(blocks: list[Block], step: Step, noun: str) -> str:
    """A count and a size, such as "3 results, 1,200 tokens"."""
    tokens = sum(step.sizes[block] for block in blocks)
    return f"{len(blocks)} {noun}{'s' if len(blocks) > 1 else ''}, {tokens:,} tokens"


def _list_names(names: list[str]) -> str:
    """Up to three distinct names, such as "a, b, c and 2 more"."""
    return first_few(list(dict.fromkeys(names)), 3)

"""Finds one person's turns and words in a context that was made for another, who is that step's owner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxtrace.checks.rules.residue.other_tasks import TaskHistory
from ctxtrace.checks.rules.residue.typed_words import TypedWords
from ctxtrace.model import Block, Run, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.read import read_parameters, speaker_of
from ctxtrace.sections.block_ends import SPEAKER
from ctxtrace.sections.recut import recut

_NAME = lazy_pattern(r"\s*(?:[\[<【]@?[^\]>】\n]{1,40}[\]>】]|@?\w+(?: \w+)?[:：])")
"""A speaker's name at the start of a message in a group chat: "Ann: ", "[Ann] ", "小王："."""


class Leak(NamedTuple):
    """Something of another owner's in a context."""

    block: Block
    words: str
    origin: Step
    """The other owner's step at which it arose."""
    is_turn: bool
    """It is a turn of the history. Otherwise it is words in memory or the like."""


def owners_of(traces: Sequence[Trace]) -> dict[Step, str]:
    """The owner of each step that has one. If a trace names only one, all its steps are that one's."""
    owners: dict[Step, str] = {}
    for trace in traces:
        named = {step: label for step in trace.steps if (label := _labelled_owner(step))}
        named = named or {step: step.parameters.owner for step in trace.steps if step.parameters.owner}
        if len(everyone := set(named.values())) == 1:
            named = dict.fromkeys(trace.steps, *everyone)
        for step in trace.steps if named else ():
            if owner := named.get(step) or (step.previous and step.appended and owners.get(step.previous)):
                owners[step] = owner
    return owners


def names_owner_or_task(run: Run) -> bool:
    """Whether any call has an owner or a task. Only then does `residue` compare one run with another."""
    if "user" in run.meta or any(call.declared("task") is not None for call in run.calls):
        return True
    calls = [replace(call) if call.shape == "parts" else call for call in run.calls]
    recut(call for call in calls if call.shape == "parts")  # which may turn out to be requests
    return any(read_parameters(call).owner for call in calls)


def _labelled_owner(step: Step) -> str:
    """The label `user` of the call or of its innermost wrapper that has one. Empty if there is none."""
    for options in (step.call.options, *reversed(step.call.wrappers.values())):
        if options.meta and isinstance(user := options.meta.get("user"), str | int):
            return str(user)
    return ""


def leaks_in(steps: Sequence[Step], owners: Mapping[Step, str]) -> dict[Step, list[Leak]]:
    """What each step holds of other owners. `steps` are those of all the traces, in time order."""
    if len(set(owners.values())) < 2:
        return {}
    history, typed = TaskHistory(owners, is_crowd=True), TypedWords(steps, owners)
    groups = {(step.trace, step.lane) for step in owners if _joins_group(step, owners)}
    leaks: dict[Step, list[Leak]] = {}
    for step in filter(owners.__contains__, steps):
        carried, recalled = history.carried_into(step), typed.recalled_at(step)
        found = [Leak(carried[0], carried[0].text, carried[1], True)] if carried else []
        if recalled and not (carried and recalled[0].role and recalled[0].kind[0] is carried[0].kind[0]):
            found.append(Leak(*recalled, False))
        if found and (step.trace, step.lane) not in groups:
            leaks[step] = found
    return leaks


def _joins_group(step: Step, owners: Mapping[Step, str]) -> bool:
    """Whether another owner speaks next in the same conversation, and the messages tell the two apart."""
    if not step.previous or owners.get(step.previous) in (None, owners[step]):
        return False
    return len({_speaker(block) for block in step.blocks if block.is_request} - {""}) > 1


def _speaker(request: Block) -> str:
    """The name that a message gives to its speaker. Empty if it gives none, or only a role."""
    name = None if SPEAKER.match(request.text) else _NAME.match(request.text)
    return speaker_of(request.piece and request.piece.value) or (name[0] if name else "")

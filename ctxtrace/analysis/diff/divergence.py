"""Good run against bad run: where they first part, and what the first held there that the second lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctxtrace.analysis.diff.changes import Change
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.missing import MissingText, lacks_at, same_in_substance
from ctxtrace.analysis.diff.pairing import StepPair
from ctxtrace.caching import cache_scope
from ctxtrace.model import Block, Source, Step

First = Literal["context", "reply", "call"]


@dataclass(slots=True)
class Point:
    """A pair of steps at which something first differs. None stands for a step that one run never makes."""

    before: Step | None
    after: Step | None
    firsts: list[First] = field(default_factory=list)
    """What differs here for the first time: the context, what the model says, the tools that it calls."""
    acts: tuple[Sequence[Block], Sequence[Block]] = (), ()
    """What the model did in each run, if that is among the firsts."""
    changes: list[Change] = field(default_factory=list)
    """Those in force at this pair."""
    lacks: list[MissingText] = field(default_factory=list)
    """The weightiest first, without those of an earlier point."""


@dataclass(frozen=True, slots=True)
class Parting:
    traces: list[str | None]
    points: list[Point]
    """One to three, in call order."""


@cache_scope()
def parting_of(
    pairs: Sequence[StepPair], traces: list[str | None], changes: Sequence[Change], keys: Keys
) -> Parting:
    rows = {(a and a.number, b and b.number): (a, b) for a, b in pairs}
    # An extra side call says less than a change in what both runs send.
    old, new = min(changes, key=lambda change: change.lone_step is not None).steps[0]
    points = {rows[old, new]: Point(*rows[old, new], ["context"])}
    for first, pair, acts in _first_acts(pairs, keys):
        point = points.setdefault(pair, Point(*pair))
        point.firsts.append(first)
        point.acts = acts
    ordered, told = [points[pair] for pair in pairs if pair in points], set[str]()
    for point in ordered:
        numbers = [step and step.number for step in (point.before, point.after)]
        point.changes = [change for change in changes if numbers in change.steps]
        if point.before and point.after:
            found = lacks_at(point.before, point.after, point.changes, keys)
            point.lacks = [lack for lack in found if lack.text not in told]
            told.update(lack.text for lack in found)
    return Parting(traces, ordered)


def _first_acts(
    pairs: Sequence[StepPair], keys: Keys
) -> Iterator[tuple[First, StepPair, tuple[list[Block], list[Block]]]]:
    """A live model words each reply anew, so the search goes on from another reply to another call."""
    following = {step.previous: step for pair in pairs for step in pair if step}
    replied = False
    for before, after in pairs:
        if not (before and after):
            continue
        a, b = _act(before, following.get(before)), _act(after, following.get(after))
        if not (a and b):
            continue
        calls = [sorted(keys[block] for block in act if block.source is Source.TOOL_CALLS) for act in (a, b)]
        if calls[0] != calls[1]:
            yield "call", (before, after), (a, b)
            return
        if not (replied or calls[0]) and not same_in_substance(*(_words(act, keys) for act in (a, b))):
            replied = True
            yield "reply", (before, after), (a, b)


def _act(step: Step, following: Step | None) -> list[Block]:
    """The reply, without its reasoning. One that was not recorded shows in the next context."""
    blocks = step.reply.blocks
    if not blocks and following:
        # A repeated call does not count as entered, and an old turn that was rewritten does.
        blocks = [block for block in following.appended or _last_turn(following) if block.role == "assistant"]
    return [block for block in blocks if block.source is not Source.REASONING]


def _last_turn(step: Step) -> list[Block]:
    turn: list[Block] = []
    for block in reversed(step.blocks):
        if block.role == "assistant":
            turn.append(block)
        elif turn:
            break
    return turn[::-1] if not set(turn).isdisjoint(step.entered) else []


def _words(act: Sequence[Block], keys: Keys) -> str:
    return keys.mask("\n".join(block.text for block in act))

"""Finds the faults that belong to single blocks, looking at each block of a lane once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ctxtrace.model import Block, Step
from ctxtrace.traces.tally import tallies

_Key = TypeVar("_Key", bound=Hashable)
_Fault = TypeVar("_Fault")


@dataclass(slots=True)
class Group(Generic[_Fault]):
    """The faults that `faults_by_key` found under one key. A rule usually makes one finding of them."""

    faults: dict[Block, _Fault] = field(default_factory=dict)
    """Each faulty block with its first fault, in the order in which they appeared."""
    steps: list[Step] = field(default_factory=list)
    """The steps whose context holds any of those blocks."""
    arrivals: dict[Step, list[tuple[Block, _Fault]]] = field(default_factory=dict)
    """The faults by the step at which they first appear."""

    @property
    def first(self) -> tuple[Block, _Fault]:
        """The earliest faulty block, with its fault."""
        return next(iter(self.faults.items()))


def faults_by_key(
    lane: Sequence[Step], inspect: Callable[[Block, Step], Iterable[tuple[_Key, _Fault]]]
) -> dict[_Key, Group[_Fault]]:
    """Find the faults in a lane's blocks and the steps at which they are present, grouped by key.

    `inspect` yields a key and a fault for each fault of a block. It is called once for each distinct block
    that is not opaque, at the block's first step. It gets a tool result whole, even if tags cut that up.
    """
    groups: dict[_Key, Group[_Fault]] = {}
    keys_by_block: dict[Hashable, list[_Key]] = {}

    def add(keys_present: set[_Key], block: Block, step: Step) -> None:
        block = block.as_given
        identity = block.key or block
        if identity not in keys_by_block:
            keys_by_block[identity] = []
            faults = () if block.opaque else inspect(block, step)
            for key, fault in faults:
                group = groups.setdefault(key, Group())
                group.faults.setdefault(block, fault)
                group.arrivals.setdefault(step, []).append((block, fault))
                keys_by_block[identity].append(key)
        keys_present.update(keys_by_block[identity])

    for step, keys_present in tallies(lane, set, add):
        for key in keys_present:
            groups[key].steps.append(step)
    return groups

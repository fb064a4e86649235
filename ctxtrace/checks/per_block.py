"""Faults that belong to single blocks, and the steps of a lane at which they are in the context."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ctxtrace.model import Block, Step

_Fault = TypeVar("_Fault")


@dataclass(slots=True)
class Group(Generic[_Fault]):
    """The faults that share a key."""

    faults: dict[Block, _Fault] = field(default_factory=dict)
    """In the order of their first appearance."""
    steps: list[Step] = field(default_factory=list)
    """Those that hold any of them."""
    arrivals: dict[Step, list[tuple[Block, _Fault]]] = field(default_factory=dict)
    """The faults by the step at which they first appear."""

    @property
    def first(self) -> tuple[Block, _Fault]:
        return next(iter(self.faults.items()))


def present(
    lane: Sequence[Step], inspect: Callable[[Block, Step], Iterable[tuple[Hashable, _Fault]]]
) -> dict[Hashable, Group[_Fault]]:
    """Each distinct block is inspected once, at its first step. A result is read whole, as it was given."""
    groups: dict[Hashable, Group[_Fault]] = {}
    keys_of: dict[Hashable, list[Hashable]] = {}
    held: set[Hashable] = set()
    for step in lane:
        if step.appended is None:
            held = set()
        for cut in step.to_scan:
            block = cut.as_given
            if (keys := keys_of.get(identity := block.key or block)) is None:
                keys = keys_of[identity] = []
                for key, fault in () if block.opaque else inspect(block, step):
                    group = groups.setdefault(key, Group())
                    group.faults.setdefault(block, fault)
                    group.arrivals.setdefault(step, []).append((block, fault))
                    keys.append(key)
            held.update(keys)
        for key in held:
            groups[key].steps.append(step)
    return groups

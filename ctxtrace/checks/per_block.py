"""Two ways for a rule to walk a lane without reading every block again at every step.

`tallies` keeps a running summary of the context. `faults_by_key` finds faults that belong to single blocks.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ctxtrace.model import Block, Step

_Key = TypeVar("_Key", bound=Hashable)
_Fault = TypeVar("_Fault")
_Tally = TypeVar("_Tally")


def tallies(
    lane: Sequence[Step], start: Callable[[], _Tally], add: Callable[[_Tally, Block, Step], object]
) -> Iterator[tuple[Step, _Tally]]:
    """Yield each step with a tally to which every block of its context has been added, in order.

    While steps only append to the context, the same tally is updated in place, so copy it to keep it. After
    any other change, such as a trim, `start` makes an empty one and the whole context is added again.
    """
    tally = start()
    for step in lane:
        if step.appended is None:
            tally = start()
        for block in step.to_scan:
            add(tally, block, step)
        yield step, tally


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

"""Keeps a running summary of a lane's context, without reading every block again at every step.

    step 7   prompt, call, [cleared], call, result, call, result
    step 8   prompt, call, [cleared], call, [cleared], call, result, call, result

A context that only grows needs only its new blocks read. Where one is edited, as at step 8, the tally of the
blocks ahead of the edit is copied, and the rest are added to the copy.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import ClassVar, Generic, Self, TypeVar

from ctxtrace.model import Block, Step

_Tally = TypeVar("_Tally")


class Copyable:
    """A base for a tally that holds lists, sets or dicts, so that a `copy` of it has its own."""

    shared: ClassVar[tuple[str, ...]] = ()
    """The attributes that belong to the whole lane, and are not copied."""

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            is_own = name not in self.shared and (
                type(value) in (list, set, dict) or hasattr(value, "__copy__")
            )
            setattr(twin, name, copy(value) if is_own else value)
        return twin


class Tallier(Generic[_Tally]):
    """Gives the tally of each context of one lane. Call `at` with every step, in order.

    Args:
        start: Makes an empty tally. Adding to a `copy` of a tally must leave the original as it was.
        add: Adds the next block of a context. Of the step, it may use only `sizes` and `trace`.
        outside: Gives a value that changes with anything else that `add` goes by.
    """

    def __init__(
        self,
        start: Callable[[], _Tally],
        add: Callable[[_Tally, Block, Step], object],
        outside: Callable[[], object] = lambda: None,
    ) -> None:
        self._start, self._add, self._outside = start, add, outside
        self._latest: _Tally | None = None
        self._front, self._front_blocks = start(), list[Block]()
        """The tally of the blocks that stood ahead of the last edit, and those blocks."""
        self._front_basis: object = None

    def at(self, step: Step) -> _Tally:
        """A tally to which every block of the step's context has been added, in order.

        While steps only append to the context, the same tally is updated in place, so copy it to keep it.
        """
        if self._latest is not None and step.appended is not None:
            tally, blocks = self._latest, step.appended
        elif step.unchanged:
            tally, blocks = copy(self._front_of(step)), step.tail
        else:
            tally, blocks = self._start(), step.blocks
        for block in blocks:
            self._add(tally, block, step)
        self._latest = tally
        return tally

    def _front_of(self, step: Step) -> _Tally:
        """The tally of a step's unchanged blocks. It goes on from the last edit's, where it can."""
        blocks, basis = list(step.blocks[: step.unchanged]), (id(step.sizes), self._outside())
        if basis != self._front_basis or blocks[: len(self._front_blocks)] != self._front_blocks:
            self._front, self._front_blocks = self._start(), []
        for block in blocks[len(self._front_blocks) :]:
            self._add(self._front, block, step)
        self._front_blocks, self._front_basis = blocks, basis
        return self._front


def tallies(
    lane: Sequence[Step],
    start: Callable[[], _Tally],
    add: Callable[[_Tally, Block, Step], object],
    outside: Callable[[], object] = lambda: None,
) -> Iterator[tuple[Step, _Tally]]:
    """Each step of a lane with the tally of its context. See `Tallier`."""
    tallier = Tallier(start, add, outside)
    return ((step, tallier.at(step)) for step in lane)

"""Compares two lanes step by step. While both only grow, blocks that are lined up are not read again."""

from ctxtrace.analysis.diff.align import Aligner, Difference, Stretch
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.source_filter import Only, is_compared
from ctxtrace.model import Source, Step


class LanePair:
    """The state of the comparison of two lanes.

    A difference is settled if it lies before the last pair of partners, so that appending does not change it.
    """

    def __init__(self, aligner: Aligner, keys: Keys, only: Only) -> None:
        self._aligner, self._keys, self._only = aligner, keys, only
        self._start_again()

    def _start_again(self) -> None:
        self._open: list[Stretch] = []
        """Each side's blocks after the last pair of partners. They may find a partner at a later step."""
        self._settled_count = 0
        self._differing: tuple[set[int], set[int]] = set(), set()
        """The keys in the settled differences, by side."""

    def advance(self, before: Step, after: Step) -> tuple[int, list[Difference]]:
        """Compares the next pair of steps.

        Returns how many of the previous pair's differences still hold, counted from the first, and the
        differences that follow those.
        """
        steps = before, after
        if not (self._open and all(map(self._only_grew, steps, self._open))):
            self._start_again()
        sides = [self._unsettled(step, side) for side, step in enumerate(steps)]
        differences, reach = self._aligner.differences(*sides)
        if self._settled_count and self._undoes_settled(differences, steps):
            self._start_again()
            return self.advance(before, after)
        differences = [difference for difference in differences if self._is_wanted(difference, steps)]
        carried = self._settled_count
        self._settle(differences, sides, reach)
        return carried, differences

    def _undoes_settled(self, differences: list[Difference], steps: tuple[Step, Step]) -> bool:
        """Whether a new difference is about a block that a settled difference has on the other side."""
        return any(self._keys_in(differences, steps, side) & self._differing[1 - side] for side in (0, 1))

    def _only_grew(self, step: Step, earlier: Stretch) -> bool:
        """Whether `step` starts with all the blocks of the earlier step, so that what is settled holds."""
        if self._only and Source.HISTORY in self._only and Source.USER not in self._only:
            return False  # a request that was not compared may have become history since
        start = step
        while start.number > earlier.step.number and start.previous and start.appended is not None:
            start = start.previous
        if start is earlier.step:
            return True
        known = self._keys.of(earlier.step.blocks)  # a clock in the prompt hides that it only grew
        return self._keys.of(step.blocks)[: len(known)] == known

    def _unsettled(self, step: Step, side: int) -> Stretch:
        """The blocks of a step that must be lined up: the open ones, and those added since."""
        done = len(self._open[side].step.blocks) if self._open else 0
        places = self._open[side].places if self._open else ()
        if self._only is None:
            return Stretch(step, range(done - len(places), len(step.blocks)))
        added = enumerate(step.blocks[done:], done)
        return Stretch(step, [*places, *(index for index, block in added if is_compared(block, self._only))])

    def _settle(self, differences: list[Difference], sides: list[Stretch], reach: tuple[int, int]) -> None:
        """Settles the differences in the first `reach` blocks of each side, and leaves the rest open."""
        ends = [places[count - 1] if count else -1 for (_, places), count in zip(sides, reach, strict=True)]
        settled = []
        for difference in differences:
            within = {i <= end for i, end in zip(difference[1:], ends, strict=True) if i is not None}
            if within == {True, False}:  # a move between the two parts, so nothing can be settled
                self._open = sides
                return
            if True in within:
                settled.append(difference)
        self._settled_count += len(settled)
        for side in (0, 1):
            self._differing[side].update(self._keys_in(settled, (sides[0].step, sides[1].step), side))
        self._open = [Stretch(step, places[n:]) for (step, places), n in zip(sides, reach, strict=True)]

    def _keys_in(self, differences: list[Difference], steps: tuple[Step, Step], side: int) -> set[int]:
        """The keys of the blocks that the differences touch on one side."""
        places = (difference.after if side else difference.before for difference in differences)
        return {self._keys[steps[side].blocks[index]] for index in places if index is not None}

    def _is_wanted(self, difference: Difference, steps: tuple[Step, Step]) -> bool:
        """Whether the block has a compared source in either step. A request's source depends on the step."""
        if not self._only:
            return True
        placed = zip(steps, difference[1:], strict=True)
        return any(index is not None and step.source_at(index) in self._only for step, index in placed)

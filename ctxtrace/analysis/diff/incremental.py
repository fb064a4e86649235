"""Two lanes compared step by step. While both only grow, what has been lined up is not read again."""

from ctxtrace.analysis.diff.align import Aligner, Difference, Stretch
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.only import Only, is_compared
from ctxtrace.model import Source, Step


class LanePair:
    def __init__(self, aligner: Aligner, keys: Keys, only: Only) -> None:
        self._aligner, self._keys, self._only = aligner, keys, only
        self._start_again()

    def _start_again(self) -> None:
        self._open: list[Stretch] = []
        """What follows the last pair of partners on either side. It may yet find one."""
        self._settled = 0
        self._differing: tuple[set[int], set[int]] = set(), set()
        """The keys in the settled differences, by side."""

    def advance(self, before: Step, after: Step) -> tuple[int, list[Difference]]:
        """How many of the last pair's differences still stand, and those that follow them."""
        steps = before, after
        if not (self._open and all(map(self._carries_on, steps, self._open))):
            self._start_again()
        sides = [self._unsettled(step, side) for side, step in enumerate(steps)]
        found, reach = self._aligner.differences(*sides)
        if self._settled and any(
            self._keys_in(found, steps, side) & self._differing[not side] for side in (0, 1)
        ):
            self._start_again()  # what one run had earlier, the other has now
            return self.advance(before, after)
        found = [difference for difference in found if self._counts(difference, steps)]
        carried = self._settled
        self._settle(found, sides, reach)
        return carried, found

    def _carries_on(self, step: Step, earlier: Stretch) -> bool:
        if self._only and Source.HISTORY in self._only and Source.USER not in self._only:
            return False  # a request that was passed over may have become history since
        start = step
        while start.number > earlier.step.number and start.previous and start.appended is not None:
            start = start.previous
        if start is earlier.step:
            return True
        known = self._keys.of(earlier.step.blocks)  # a clock in the prompt hides that it only grew
        return self._keys.of(step.blocks)[: len(known)] == known

    def _unsettled(self, step: Step, side: int) -> Stretch:
        done, places = (len(self._open[side].step.blocks), self._open[side].places) if self._open else (0, ())
        if self._only is None:
            return Stretch(step, range(done - len(places), len(step.blocks)))
        added = enumerate(step.blocks[done:], done)
        return Stretch(step, [*places, *(at for at, block in added if is_compared(block, self._only))])

    def _settle(self, found: list[Difference], sides: list[Stretch], reach: tuple[int, int]) -> None:
        ends = [places[count - 1] if count else -1 for (_, places), count in zip(sides, reach, strict=True)]
        within = [
            {at <= end for at, end in zip(each[1:], ends, strict=True) if at is not None} for each in found
        ]
        if {True, False} in within:  # a move from one part to the other
            self._open = sides
            return
        settled = [each for each, inside in zip(found, within, strict=True) if True in inside]
        self._settled += len(settled)
        for side in (0, 1):
            self._differing[side].update(self._keys_in(settled, (sides[0].step, sides[1].step), side))
        self._open = [
            Stretch(step, places[count:]) for (step, places), count in zip(sides, reach, strict=True)
        ]

    def _keys_in(self, found: list[Difference], steps: tuple[Step, Step], side: int) -> set[int]:
        places = (each.after if side else each.before for each in found)
        return {self._keys[steps[side].blocks[at]] for at in places if at is not None}

    def _counts(self, difference: Difference, steps: tuple[Step, Step]) -> bool:
        placed = zip(steps, difference[1:], strict=True)
        return not self._only or any(
            at is not None and step.source_at(at) in self._only for step, at in placed
        )

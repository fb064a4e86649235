"""Finds the nearest blocks that a moved block has passed, without reading the context again for each move."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from math import inf


class Crossings:
    """Answers for any move between two contexts, which are given as their blocks' keys.

    A move is from index `i` of the old context to index `j` of the new. Answers are indexes of the new one,
    and only those in `among` are given.
    """

    def __init__(self, old: Sequence[int], new: Sequence[int], among: Iterable[int]) -> None:
        last = {key: index for index, key in enumerate(old)}
        first = {key: index for index, key in reversed(list(enumerate(old)))}
        indexes = sorted(among)
        self._forwards = _Descents([(index, first.get(new[index], inf)) for index in indexes])
        # With both signs turned, the search for an earlier and greater one is the same search.
        self._backwards = _Descents([(-index, -last.get(new[index], -inf)) for index in reversed(indexes)])

    def now_behind(self, i: int, j: int) -> int | None:
        """The nearest block that was ahead of the moved one, and is now behind it. None if there is none."""
        return self._forwards.first(after=j, below=i)

    def now_ahead(self, i: int, j: int) -> int | None:
        """The nearest block that was behind the moved one, and is now ahead of it. None if there is none."""
        found = self._backwards.first(after=-j, below=-i)
        return None if found is None else -found


class _Descents:
    """Values at rising places. Each knows the next smaller one, so a search skips all that are in order."""

    def __init__(self, values_by_place: Sequence[tuple[int, float]]) -> None:
        self._places = [place for place, _ in values_by_place]
        self._values = [value for _, value in values_by_place]
        self._next_smaller = [len(self._values)] * len(self._values)
        waiting: list[int] = []
        for index, value in enumerate(self._values):
            while waiting and value < self._values[waiting[-1]]:
                self._next_smaller[waiting.pop()] = index
            waiting.append(index)

    def first(self, after: int, below: int) -> int | None:
        """The first place beyond `after` whose value is less than `below`. None if there is none."""
        index = bisect_right(self._places, after)
        while index < len(self._values) and self._values[index] >= below:
            index = self._next_smaller[index]
        return self._places[index] if index < len(self._places) else None

"""Shortens a step's list of pieces, by writing what it repeats as ranges of an earlier step's list."""

from itertools import compress, count
from operator import ne

_MIN_RANGE = 4
"""How many pieces must match for a range to be written, unless both lists end sooner."""
_LANES_REMEMBERED = 16

Ranges = list[str | tuple[int, int]]
"""A step's pieces. Each entry is a hash, or the start and end of a slice of the base step's pieces."""


class Bases:
    """The earlier contexts that a new step may refer to: roughly the latest one of each lane."""

    def __init__(self) -> None:
        self._contexts: dict[int, tuple[list[str], dict[str, int]]] = {}
        """By call number: the context's hashes, and where each hash first stands among them."""

    def abridge(self, call: int, hashes: list[str]) -> tuple[int, Ranges]:
        """The earlier call most like this one (0 for none), and the hashes written as ranges of that call's.

        Remembers this call as a base for later ones.
        """
        base = self._most_alike(hashes)
        earlier, positions = self._contexts.get(base, ([], {}))
        ranges = _ranges(hashes, earlier, positions)
        reused = sum(entry[1] - entry[0] for entry in ranges if isinstance(entry, tuple))
        # Forget a base that this context continues. One that it only borrows from may be another lane's.
        if reused and len(earlier) - reused <= _MIN_RANGE:
            del self._contexts[base]
        elif len(self._contexts) >= _LANES_REMEMBERED:
            del self._contexts[next(iter(self._contexts))]
        is_appended = ranges[:1] == [(0, len(earlier))]
        if not is_appended:  # the base's positions hold only for a context that starts with all of it
            earlier, positions = [], {}
        for index in range(len(earlier), len(hashes)):
            positions.setdefault(hashes[index], index)
        self._contexts[call] = hashes, positions
        return base if reused else 0, ranges

    def _most_alike(self, hashes: list[str]) -> int:
        """The remembered call that shares most with these hashes, or 0 if none is remembered.

        Lanes differ most near the end, so this samples the hashes 1, 2, 4... from the end, and weighs
        each by that distance. The latest call wins a tie.
        """
        distances = [1 << power for power in range(len(hashes).bit_length())]

        def overlap(call: int) -> int:
            return sum(distance for distance in distances if hashes[-distance] in self._contexts[call][1])

        return max(reversed(self._contexts), key=overlap, default=0)


def _ranges(hashes: list[str], base: list[str], positions: dict[str, int]) -> Ranges:
    """The hashes, with each stretch that `base` has too as a range. `positions` indexes `base` by hash."""
    ranges: Ranges = []
    index = 0
    while index < len(hashes):
        start = positions.get(hashes[index])
        if start is not None and hashes[index : index + _MIN_RANGE] == base[start : start + _MIN_RANGE]:
            length = min(len(hashes) - index, len(base) - start)
            ours, theirs = hashes[index : index + length], base[start : start + length]
            if ours != theirs:
                length = next(compress(count(), map(ne, ours, theirs)))  # up to the first difference
            ranges.append((start, start + length))
            index += length
        else:
            ranges.append(hashes[index])
            index += 1
    return ranges

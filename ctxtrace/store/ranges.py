"""Writing a step's pieces as stretches of an earlier step's."""

from itertools import compress, count
from operator import ne

_SHORTEST_RUN = 4
_LANES_REMEMBERED = 16

Ranges = list[str | tuple[int, int]]


class Bases:
    """The latest context of each lane, as far as one can tell lanes apart this cheaply."""

    def __init__(self) -> None:
        self._contexts: dict[int, tuple[list[str], dict[str, int]]] = {}

    def abridge(self, call: int, hashes: list[str]) -> tuple[int, Ranges]:
        """The earlier call most like this one (0 for none), and the hashes in terms of it."""
        base = self._likest(hashes)
        earlier, positions = self._contexts.get(base, ([], {}))
        runs = _runs(hashes, earlier, positions)
        reused = sum(run[1] - run[0] for run in runs if isinstance(run, tuple))
        # A context that this one carries on is of no more use. One that it only borrows from may be.
        if reused and len(earlier) - reused <= _SHORTEST_RUN:
            del self._contexts[base]
        elif len(self._contexts) >= _LANES_REMEMBERED:
            del self._contexts[next(iter(self._contexts))]
        kept = len(earlier) if runs[:1] == [(0, len(earlier))] else 0
        positions = positions if kept else {}
        for at in range(kept, len(hashes)):
            positions.setdefault(hashes[at], at)
        self._contexts[call] = hashes, positions
        return base if reused else 0, runs

    def _likest(self, hashes: list[str]) -> int:
        """Lanes part at the end, so sample there most. Each sample stands for the stretch after it."""
        distances = [1 << power for power in range(len(hashes).bit_length())]

        def overlap(call: int) -> int:
            return sum(distance for distance in distances if hashes[-distance] in self._contexts[call][1])

        return max(reversed(self._contexts), key=overlap, default=0)


def _runs(hashes: list[str], base: list[str], positions: dict[str, int]) -> Ranges:
    runs: Ranges = []
    at = 0
    while at < len(hashes):
        start = positions.get(hashes[at])
        if start is not None and hashes[at : at + _SHORTEST_RUN] == base[start : start + _SHORTEST_RUN]:
            length = min(len(hashes) - at, len(base) - start)
            ours, theirs = hashes[at : at + length], base[start : start + length]
            if ours != theirs:
                length = next(compress(count(), map(ne, ours, theirs)))
            runs.append((start, start + length))
            at += length
        else:
            runs.append(hashes[at])
            at += 1
    return runs

"""Which sections of one context were added, removed, edited or moved in another."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pair_edited import Rewrites, Side
from ctxtrace.analysis.diff.pairing import StepPair
from ctxtrace.model import Block, Step
from ctxtrace.text.sequences import Match, gaps, heaviest_chain, matches

Kind = Literal["added", "removed", "edited", "moved"]

_SECTION = 1 << 40  # one more section outweighs any number of tokens


class Difference(NamedTuple):
    kind: Kind
    before: int | None
    after: int | None
    """Positions among the steps' blocks."""


class _Lineup(NamedTuple):
    kept: list[Match]
    moved: list[Match]
    gone: list[int]
    new: list[int]

    def mirrored(self) -> "_Lineup":
        kept, moved = ([Match(b, a, size) for a, b, size in found] for found in (self.kept, self.moved))
        return _Lineup(kept, moved, self.new, self.gone)


class Stretch(NamedTuple):
    """Some of a step's sections, by their positions in order."""

    step: Step
    places: Sequence[int]

    def blocks(self) -> list[Block]:
        blocks = self.step.blocks
        return list(blocks) if len(self.places) == len(blocks) else [blocks[at] for at in self.places]


class Aligner:
    """Compares pairs of steps in call order, and reads a rewrite the same way each time it is resent."""

    def __init__(self, keys: Keys, pairs: Sequence[StepPair]) -> None:
        self._keys = keys
        self._rewrites = Rewrites(keys)
        # Copies allow several equally good readings. Always reading from the same side makes diff(b, a)
        # the mirror image of diff(a, b).
        a, b = (
            sorted((len(step.blocks), step.fingerprint) for pair in pairs if (step := pair[side]))
            for side in (0, 1)
        )
        self._backwards = a > b

    def differences(self, before: Stretch, after: Stretch) -> tuple[list[Difference], tuple[int, int]]:
        """In the order of the later context, with what was removed where it used to be.

        Also how many sections of each side reach to the last pair of partners in order.
        """
        old, new = (side.blocks() for side in (before, after))
        a, b = self._keys.of(old), self._keys.of(new)
        if a == b:
            return [], (len(a), len(b))
        if self._backwards:
            lineup = self._read(new, old, after.step.sizes).mirrored()
        else:
            lineup = self._read(old, new, before.step.sizes)
        x, y, gone = before.places, after.places, set(lineup.gone)
        found = [
            (place.start, Difference("removed", x[i], None))
            for lost, place in gaps(lineup.kept, len(a), len(b))
            for i in lost
            if i in gone
        ]
        found += [(j, Difference("added", None, y[j])) for j in lineup.new]
        found += [(j, Difference("moved", x[i], y[j])) for i, j in _pairs(lineup.moved)]
        found += [
            (j, Difference("edited", x[i], y[j]))
            for i, j in _pairs(lineup.kept + lineup.moved)
            if a[i] != b[j]
        ]
        found.sort(key=lambda placed: placed[0])
        last = lineup.kept[-1] if lineup.kept else Match(0, 0, 0)
        return [difference for _, difference in found], (last.a + last.size, last.b + last.size)

    def _read(self, before: Sequence[Block], after: Sequence[Block], sizes: Mapping[Block, int]) -> _Lineup:
        a, b, tokens = self._keys.of(before), self._keys.of(after), list(map(sizes.__getitem__, before))
        lineup = _line_up(a, b, tokens)
        old, new = Side(before, a, lineup.gone), Side(after, b, lineup.new)
        if not (edits := self._rewrites.find(old, new, lineup.kept)):
            return lineup
        # Both versions of a section take one key, so that it can hold its place or move. If one of them
        # has copies it keeps its key, since any of those may be the one that was edited.
        x, y, copies = list(a), list(b), Counter(a + b)
        for i, j in edits:
            x[i] = y[j] = max(a[i], b[j], key=copies.__getitem__)
        return _line_up(x, y, tokens)


def _line_up(a: Sequence[int], b: Sequence[int], tokens: Sequence[int]) -> _Lineup:
    common = matches(a, b)
    between = list(gaps(common, len(a), len(b)))
    spare: dict[int, deque[int]] = defaultdict(deque)
    for lost, _ in between:
        for i in lost:
            spare[a[i]].append(i)
    strays, new = [], []
    for _, gained in between:
        for j in gained:
            if spare.get(b[j]):
                strays.append(Match(spare[b[j]].popleft(), j, 1))
            else:
                new.append(j)
    gone = sorted(i for places in spare.values() for i in places)
    if not strays:
        return _Lineup(common, [], gone, new)
    every = sorted(common + strays)
    kept = heaviest_chain(every, [m.size * _SECTION + sum(tokens[m.a : m.a + m.size]) for m in every])
    return _Lineup(kept, sorted(set(every) - set(kept)), gone, new)


def _pairs(found: Sequence[Match]) -> Iterator[tuple[int, int]]:
    return chain.from_iterable(
        zip(range(a, a + size), range(b, b + size), strict=True) for a, b, size in found
    )

"""Lines up the blocks of two contexts, to find which were added, removed, edited or moved."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pair_edited import Context, Rewrites
from ctxtrace.analysis.diff.pairing import StepPair, steps_on
from ctxtrace.model import Block, Step
from ctxtrace.text.sequences import Match, gaps, heaviest_chain, matches

Kind = Literal["added", "removed", "edited", "moved"]

_SECTION_WEIGHT = 1 << 40
"""In tokens. So large that the fewest sections are said to move, and tokens only break ties."""


class Difference(NamedTuple):
    """One block that differs between two steps.

    `before` and `after` are its indexes in each step's blocks, or None in the step that lacks it.
    """

    kind: Kind
    before: int | None
    after: int | None


class _Lineup(NamedTuple):
    """How two lists of blocks correspond, by their indexes."""

    kept: list[Match]
    """The stretches that both lists hold in the same order."""
    moved: list[Match]
    gone: list[int]
    """The blocks that only the first list has."""
    new: list[int]
    """The blocks that only the second list has."""

    def mirrored(self) -> "_Lineup":
        """The same line-up with the two lists swapped."""
        kept, moved = ([Match(b, a, size) for a, b, size in group] for group in (self.kept, self.moved))
        return _Lineup(kept, moved, self.new, self.gone)


class Stretch(NamedTuple):
    """Some of a step's blocks, given by their indexes in ascending order."""

    step: Step
    places: Sequence[int]

    def blocks(self) -> list[Block]:
        blocks = self.step.blocks
        return list(blocks) if len(self.places) == len(blocks) else [blocks[index] for index in self.places]


class Aligner:
    """Compares pairs of steps in call order. It remembers edits, to pair them the same way at each step."""

    def __init__(self, keys: Keys, pairs: Sequence[StepPair]) -> None:
        self._keys = keys
        self._rewrites = Rewrites(keys)
        # Copies allow several equally good readings. Always reading from the same side makes diff(b, a)
        # the mirror image of diff(a, b).
        sides = steps_on(pairs, 0), steps_on(pairs, 1)
        a, b = (sorted((len(step.blocks), step.fingerprint) for step in steps) for steps in sides)
        self._backwards = a > b

    def differences(self, before: Stretch, after: Stretch) -> tuple[list[Difference], tuple[int, int]]:
        """The differences between two stretches, and how far the stretches are lined up.

        The differences are in the order of `after`, with each removal where its block was. The two numbers
        count each side's blocks up to and including the last pair of partners that did not move.
        """
        old, new = (side.blocks() for side in (before, after))
        a, b = self._keys.of(old), self._keys.of(new)
        if a == b:
            return [], (len(a), len(b))
        if self._backwards:
            lineup = self._match_blocks(new, old, after.step.sizes).mirrored()
        else:
            lineup = self._match_blocks(old, new, before.step.sizes)
        x, y, gone = before.places, after.places, set(lineup.gone)
        placed = [
            (new_gap.start, Difference("removed", x[i], None))
            for old_gap, new_gap in gaps(lineup.kept, len(a), len(b))
            for i in old_gap
            if i in gone
        ]
        placed += [(j, Difference("added", None, y[j])) for j in lineup.new]
        placed += [(j, Difference("moved", x[i], y[j])) for i, j in _position_pairs(lineup.moved)]
        partners = _position_pairs(lineup.kept + lineup.moved)
        placed += [(j, Difference("edited", x[i], y[j])) for i, j in partners if a[i] != b[j]]
        placed.sort(key=lambda item: item[0])
        last = lineup.kept[-1] if lineup.kept else Match(0, 0, 0)
        return [difference for _, difference in placed], (last.a + last.size, last.b + last.size)

    def _match_blocks(self, before: list[Block], after: list[Block], sizes: Mapping[Block, int]) -> _Lineup:
        """Lines up two lists of blocks, with the two versions of an edited block as partners."""
        a, b, tokens = self._keys.of(before), self._keys.of(after), list(map(sizes.__getitem__, before))
        lineup = _line_up(a, b, tokens)
        old, new = Context(before, a, lineup.gone), Context(after, b, lineup.new)
        if not (edits := self._rewrites.find(old, new, lineup.kept)):
            return lineup
        # Both versions of a section take one key, so that it can hold its place or move. If one of them
        # has copies it keeps its key, since any of those may be the one that was edited.
        x, y, copies = list(a), list(b), Counter(a + b)
        for i, j in edits:
            x[i] = y[j] = max(a[i], b[j], key=copies.__getitem__)
        return _line_up(x, y, tokens)


def _line_up(a: Sequence[int], b: Sequence[int], tokens: Sequence[int]) -> _Lineup:
    """Lines up two lists of keys with as few moves as possible. `tokens` has the size of each item of `a`."""
    common = matches(a, b)
    between = list(gaps(common, len(a), len(b)))
    unmatched: dict[int, deque[int]] = defaultdict(deque)
    for old_gap, _ in between:
        for i in old_gap:
            unmatched[a[i]].append(i)
    out_of_order, new = [], []
    for _, new_gap in between:
        for j in new_gap:
            if unmatched.get(b[j]):
                out_of_order.append(Match(unmatched[b[j]].popleft(), j, 1))
            else:
                new.append(j)
    gone = sorted(i for places in unmatched.values() for i in places)
    if not out_of_order:
        return _Lineup(common, [], gone, new)
    all_matches = sorted(common + out_of_order)
    weights = [size * _SECTION_WEIGHT + sum(tokens[start : start + size]) for start, _, size in all_matches]
    kept = heaviest_chain(all_matches, weights)
    return _Lineup(kept, sorted(set(all_matches) - set(kept)), gone, new)


def _position_pairs(stretches: Sequence[Match]) -> Iterator[tuple[int, int]]:
    """The two indexes of each pair of partners in the matched stretches."""
    pairs = (zip(range(a, a + size), range(b, b + size), strict=True) for a, b, size in stretches)
    return chain.from_iterable(pairs)

"""Finds which removed block and which added block are really one section that was edited."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import TURNS, Block, Source
from ctxtrace.text.sequences import Match, likeness, shingles

_ALIKE = 0.4
"""The likeness, from 0 to 1, at which two blocks may be versions of one section."""
_MUCH_ALIKE = 0.6
"""The likeness that a turn needs to count as both edited and moved, if the turns beside it have partners."""
_NEARLY_SAME = 0.9
"""The likeness that any other turn needs for that."""
_EXCERPT_SHARE = 0.8
"""A text is an excerpt of a longer one if that holds this share of its words and word pairs."""
_SHORTEST_EXCERPT = 12
"""The fewest words and word pairs that an excerpt may have."""
_NEIGHBOURS = 40
"""How many candidates in each direction a block is compared with."""
_HEADING_MARKUP = 12
"""Characters that a heading line may have besides the section's name."""

_Group = tuple[list[int], list[int]]
"""Some indexes of the old context, and some of the new."""


class Context:
    """One side's blocks and their keys. `free` holds the indexes of those that have no partner yet."""

    def __init__(self, blocks: Sequence[Block], keys: Sequence[int], free: Iterable[int]) -> None:
        self.blocks, self.keys, self.free = blocks, keys, dict.fromkeys(free)
        self.anchors: list[int] = []
        """The sorted indexes at which a stretch of unmoved partners starts."""

    def gap(self, index: int) -> int:
        """The number of anchors up to an index. A block edited in place has the same number on both sides."""
        return bisect(self.anchors, index)

    def is_alone(self, index: int) -> bool:
        """Whether neither neighbour of a block is a turn without a partner."""
        return not any(near in self.free and _is_turn(self.blocks[near]) for near in (index - 1, index + 1))


class _Candidate(NamedTuple):
    """The indexes of two blocks that may be versions of one section."""

    before: int
    after: int
    may_move: bool
    """If false, they are paired only if they stand in the same gap."""


class Rewrites:
    """Pairs the old and new versions of edited blocks, and remembers the pairs for later steps."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._shingles: dict[int, set[int]] = {}
        self._new_key_of: dict[int, int] = {}
        self._old_key_of: dict[int, int] = {}
        self._unmatched: set[int] = set()
        """The keys of the blocks that the last call of `find` left without a partner."""

    def find(self, a: Context, b: Context, kept: Sequence[Match]) -> list[tuple[int, int]]:
        """The old and new index of each edited block. `kept` holds the unchanged stretches.

        The strategies run from the surest to the weakest, each on the blocks that are still free.
        """
        a.anchors, b.anchors = [match.a for match in kept], [match.b for match in kept]
        pairs = []
        for strategy in (self._seen_before, _same_name, self._alike, _same_turn, self._same_call):
            if not (a.free and b.free):
                break
            for i, j, may_move in list(strategy(a, b)):
                gap = a.gap(i)
                in_place = gap == b.gap(j)
                if i in a.free and j in b.free and (in_place or may_move):
                    del a.free[i], b.free[j]
                    if in_place:
                        a.anchors.insert(gap, i)
                        b.anchors.insert(gap, j)
                    self._new_key_of[a.keys[i]], self._old_key_of[b.keys[j]] = b.keys[j], a.keys[i]
                    pairs.append((i, j))
        self._unmatched = {side.keys[index] for side in (a, b) for index in side.free}
        return pairs

    def _seen_before(self, a: Context, b: Context) -> Iterator[_Candidate]:
        """Yields the pairs that were already found to be an edit."""

        def label(side: Context, index: int) -> Hashable:
            return self._new_key_of.get(side.keys[index]) if side is a else side.keys[index]

        for olds, news in _groups(a, b, label):
            yield from (_Candidate(i, j, not _is_turn(a.blocks[i])) for i, j in zip(olds, news, strict=False))

    def _alike(self, a: Context, b: Context) -> list[_Candidate]:
        """The pairs of one kind that have similar words, the most alike first."""
        scored = []
        for olds, news in _groups(a, b, _kind_unless_result):
            # Two sections that the last pair of steps left unmatched have been compared already.
            untried = [j for j in news if b.keys[j] not in self._unmatched]
            for rank, i in enumerate(olds):
                old = a.blocks[i]
                others = untried if a.keys[i] in self._unmatched else news
                middle = rank * len(others) // len(olds)
                for j in others[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
                    if (score := self._score(old, b.blocks[j])) >= _ALIKE:
                        # Turns resemble each other, so one trimmed from the top can look like a new one
                        # at the end. A trim takes whole exchanges, so a lone turn needs less likeness.
                        needed = _MUCH_ALIKE if a.is_alone(i) and b.is_alone(j) else _NEARLY_SAME
                        may_move = not _is_turn(old) or (score >= needed and old.data is None)
                        scored.append((-score, abs(i - j), i + j, _Candidate(i, j, may_move)))
        return [candidate for *_, candidate in sorted(scored)]

    def _score(self, old: Block, new: Block) -> float:
        """How alike two blocks are, from 0 to 1. An excerpt scores at least `_ALIKE`.

        All schemas look alike, so two score 1 if they differ only in their name, and otherwise 0.
        """
        if old.source is Source.TOOLS and old.data is not None:
            return float(old.text.replace(old.name, "") == new.text.replace(new.name, ""))
        x, y = self._words(old), self._words(new)
        shorter = min(len(x), len(y))
        is_excerpt = shorter >= _SHORTEST_EXCERPT and len(x & y) >= _EXCERPT_SHARE * shorter
        return max(likeness(x, y), _ALIKE if is_excerpt else 0)

    def _words(self, block: Block) -> set[int]:
        """The block's words and word pairs, without timestamps and ids."""
        if block.key not in self._shingles:
            self._shingles[block.key] = shingles(self._keys.volatile(block.text))
        return self._shingles[block.key]

    def _same_call(self, a: Context, b: Context) -> Iterator[_Candidate]:
        """Yields pairs of results that answer the same call, or an edited version of it."""

        def label(side: Context, index: int) -> Hashable:
            if not (call := side.blocks[index].call):
                return None
            key = self._keys[call]
            return side.blocks[index].kind, self._old_key_of.get(key, key) if side is b else key

        for olds, news in _groups(a, b, label):
            yield from (_Candidate(i, j, False) for i in olds for j in news)
            yield from (_Candidate(i, j, True) for i, j in zip(olds, news, strict=False))


def _same_name(a: Context, b: Context) -> Iterator[_Candidate]:
    """Yields pairs with a name that only one block on each side has, such as a heading or a tool's name.

    Turns, and passages without a heading, are left out.
    """

    def label(side: Context, index: int) -> Hashable:
        block = side.blocks[index]
        is_passage = block.source is Source.RETRIEVAL and not _has_heading(block)
        return None if _is_turn(block) or is_passage else (block.kind, block.name)

    if groups := _groups(a, b, label):
        name_counts = [Counter((block.source, block.name) for block in side.blocks) for side in (a, b)]
        for (i, *_), (j, *_) in groups:
            if all(count[a.blocks[i].source, a.blocks[i].name] == 1 for count in name_counts):
                yield _Candidate(i, j, True)


def _same_turn(a: Context, b: Context) -> Iterator[_Candidate]:
    """Yields pairs of turns by the same speaker or tool at the same point of the conversation."""

    def label(side: Context, index: int) -> Hashable:
        block = side.blocks[index]
        return (side.gap(index), block.kind, block.name) if _is_turn(block) and not block.call else None

    for olds, news in _groups(a, b, label):
        if len(olds) == len(news):
            yield from (_Candidate(i, j, False) for i, j in zip(olds, news, strict=True))


def _kind_unless_result(side: Context, index: int) -> Hashable:
    """A block's kind, or None if it answers a call: `_same_call` pairs those."""
    return None if side.blocks[index].call else side.blocks[index].kind


def _groups(a: Context, b: Context, label: Callable[[Context, int], Hashable]) -> list[_Group]:
    """Groups the free indexes by label.

    A label that is None, or that only one side has, gives no group.
    """
    groups: dict[Hashable, _Group] = defaultdict(lambda: ([], []))
    for number, side in enumerate((a, b)):
        for index in side.free:
            groups[label(side, index)][number].append(index)
    return [group for shared, group in groups.items() if shared is not None and all(group)]


def _is_turn(block: Block) -> bool:
    """Whether a block is a turn of the conversation that came from a message, not from a named part."""
    return block.source in TURNS and not block.part


def _has_heading(block: Block) -> bool:
    """Whether a block's first line is little more than its name, such as "## Returns", and more follows."""
    first, _, rest = block.text.lstrip().partition("\n")
    return bool(rest) and block.name in first and len(first) <= len(block.name) + _HEADING_MARKUP

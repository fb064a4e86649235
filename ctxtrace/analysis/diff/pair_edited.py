"""Which of the sections that left and came are one section, rewritten."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import TURNS, Block, Source
from ctxtrace.text.sequences import Match, likeness, shingles

_ALIKE = 0.4
_MUCH_ALIKE = 0.6
_NEARLY_SAME = 0.9
_EXCERPT = 0.8  # of the shorter text, found in the longer
_SHORTEST_EXCERPT = 12
_NEIGHBOURS = 40  # how far either way to look among very many candidates


class Side:
    """A context, and the positions in it that have no partner yet."""

    def __init__(self, blocks: Sequence[Block], keys: Sequence[int], free: Iterable[int]) -> None:
        self.blocks, self.keys, self.free = blocks, keys, dict.fromkeys(free)
        self.anchors: list[int] = []

    def gap(self, at: int) -> int:
        """How many partners in order lie before a position. A rewrite in place has the same on both sides."""
        return bisect(self.anchors, at)

    def is_alone(self, at: int) -> bool:
        """No turn next to it lacks a partner."""
        return not any(near in self.free and _is_turn(self.blocks[near]) for near in (at - 1, at + 1))


class _Candidate(NamedTuple):
    before: int
    after: int
    may_move: bool


class Rewrites:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._shingles: dict[int, set[int]] = {}
        self._became: dict[int, int] = {}
        self._origin: dict[int, int] = {}
        self._unmatched: set[int] = set()

    def find(self, a: Side, b: Side, kept: Sequence[Match]) -> list[tuple[int, int]]:
        """Pairs of positions. The rules run from the surest to the weakest, each on what is still free."""
        a.anchors, b.anchors = [match.a for match in kept], [match.b for match in kept]
        pairs = []
        for rule in (self._seen_before, _same_name, self._alike, _same_turn, self._same_call):
            for i, j, may_move in list(rule(a, b)) if a.free and b.free else ():
                in_place = (gap := a.gap(i)) == b.gap(j)
                if i in a.free and j in b.free and (in_place or may_move):
                    del a.free[i], b.free[j]
                    if in_place:
                        a.anchors.insert(gap, i)
                        b.anchors.insert(gap, j)
                    self._became[a.keys[i]], self._origin[b.keys[j]] = b.keys[j], a.keys[i]
                    pairs.append((i, j))
        self._unmatched = {side.keys[at] for side in (a, b) for at in side.free}
        return pairs

    def _seen_before(self, a: Side, b: Side) -> Iterator[_Candidate]:
        def label(side: Side, at: int) -> Hashable:
            return self._became.get(side.keys[at]) if side is a else side.keys[at]

        for olds, news in _groups(a, b, label):
            yield from (_Candidate(i, j, not _is_turn(a.blocks[i])) for i, j in zip(olds, news, strict=False))

    def _alike(self, a: Side, b: Side) -> list[_Candidate]:
        scored = []
        for olds, news in _groups(
            a, b, lambda side, at: None if side.blocks[at].call else side.blocks[at].kind
        ):
            # Two sections that the last pair of steps left unmatched have been compared already.
            fresh = [j for j in news if b.keys[j] not in self._unmatched]
            for rank, i in enumerate(olds):
                old = a.blocks[i]
                others = fresh if a.keys[i] in self._unmatched else news
                middle = rank * len(others) // len(olds)
                for j in others[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
                    if (score := self._score(old, b.blocks[j])) >= _ALIKE:
                        # Turns resemble each other: one that left the top is not the one new at the end.
                        # A sliding window takes whole exchanges, though, and not one turn alone.
                        least = _MUCH_ALIKE if a.is_alone(i) and b.is_alone(j) else _NEARLY_SAME
                        may_move = not _is_turn(old) or (score >= least and old.data is None)
                        scored.append((-score, abs(i - j), i + j, _Candidate(i, j, may_move)))
        return [candidate for *_, candidate in sorted(scored)]

    def _score(self, old: Block, new: Block) -> float:
        if (
            old.source is Source.TOOLS and old.data is not None
        ):  # all schemas look alike: only a renaming counts
            return float(old.text.replace(old.name, "") == new.text.replace(new.name, ""))
        x, y = self._words(old), self._words(new)
        shorter = min(len(x), len(y))
        is_excerpt = shorter >= _SHORTEST_EXCERPT and len(x & y) >= _EXCERPT * shorter
        return max(likeness(x, y), _ALIKE * is_excerpt)

    def _words(self, block: Block) -> set[int]:
        if block.key not in self._shingles:
            self._shingles[block.key] = shingles(self._keys.mask(block.text))
        return self._shingles[block.key]

    def _same_call(self, a: Side, b: Side) -> Iterator[_Candidate]:
        def label(side: Side, at: int) -> Hashable:
            if not (call := side.blocks[at].call):
                return None
            key = self._keys[call]
            return side.blocks[at].kind, self._origin.get(key, key) if side is b else key

        for olds, news in _groups(a, b, label):
            yield from (_Candidate(i, j, False) for i in olds for j in news)
            yield from (_Candidate(i, j, True) for i, j in zip(olds, news, strict=False))


def _same_name(a: Side, b: Side) -> Iterator[_Candidate]:
    """A name that only one section has, such as a heading or a tool's, says which section it is."""

    def label(side: Side, at: int) -> Hashable:
        block = side.blocks[at]
        is_passage = block.source is Source.RETRIEVAL and not _is_headed(block)
        return None if _is_turn(block) or is_passage else (block.kind, block.name)

    if groups := _groups(a, b, label):
        bearers = [Counter((block.source, block.name) for block in side.blocks) for side in (a, b)]
        for (i, *_), (j, *_) in groups:
            if all(count[a.blocks[i].source, a.blocks[i].name] == 1 for count in bearers):
                yield _Candidate(i, j, True)


def _same_turn(a: Side, b: Side) -> Iterator[_Candidate]:
    """The same speaker, or the same tool, at the same point of the conversation."""

    def label(side: Side, at: int) -> Hashable:
        block = side.blocks[at]
        return (side.gap(at), block.kind, block.name) if _is_turn(block) and not block.call else None

    for olds, news in _groups(a, b, label):
        if len(olds) == len(news):
            yield from (_Candidate(i, j, False) for i, j in zip(olds, news, strict=True))


def _groups(a: Side, b: Side, label: Callable[[Side, int], Hashable]) -> list[tuple[list[int], list[int]]]:
    """The free positions of both sides that share a label other than None."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((a, b)):
        for at in side.free:
            groups[label(side, at)][number].append(at)
    return [group for shared, group in groups.items() if shared is not None and all(group)]


def _is_turn(block: Block) -> bool:
    return block.source in TURNS and not block.part


def _is_headed(block: Block) -> bool:
    first, _, rest = block.text.lstrip().partition("\n")
    return bool(rest) and block.name in first and len(first) <= len(block.name) + 12

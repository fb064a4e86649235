"""Lining up two sequences, and saying how alike two texts are."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Editops, Indel, Levenshtein

CJK = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
WORD = rf"[^\W{CJK}]+"

_WORDS = re.compile(rf"{WORD}|\w")
_MOST_CELLS = 400_000_000  # Indel keeps a bit for each pair of items
_FEW_EDITS = 500
_WINDOW = 4_000
_SAMPLE = 10_000


class Match(NamedTuple):
    """A stretch of `size` items, from `a` on one side and from `b` on the other."""

    a: int
    b: int
    size: int


def matches(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """The stretches of a longest common subsequence, or of a long one if both sequences are huge."""
    if len(a) * len(b) <= _MOST_CELLS:
        return _unchanged(Indel.editops(a, b))
    if (distance := Levenshtein.distance(a, b, score_cutoff=_FEW_EDITS)) <= _FEW_EDITS:
        return _unchanged(Levenshtein.editops(a, b, score_hint=distance))
    found: list[Match] = []
    i = j = 0
    while i < len(a) and j < len(b):
        window = matches(a[i : i + _WINDOW], b[j : j + _WINDOW])
        sure = window[: len(window) // 2 + 1]  # the far half was chosen without seeing what follows it
        found += [Match(i + match.a, j + match.b, match.size) for match in sure]
        last = sure[-1] if sure else Match(_WINDOW, _WINDOW, 0)
        i, j = i + last.a + last.size, j + last.b + last.size
    return found


def _unchanged(edits: Editops) -> list[Match]:
    return [Match(found.a, found.b, found.size) for found in edits.as_matching_blocks() if found.size]


def gaps(found: Sequence[Match], a_size: int, b_size: int) -> Iterator[tuple[range, range]]:
    """What lies before each match on either side, and after the last."""
    for last, match in pairwise([Match(0, 0, 0), *found, Match(a_size, b_size, 0)]):
        yield range(last.a + last.size, match.a), range(last.b + last.size, match.b)


def heaviest_chain(found: Sequence[Match], weights: Sequence[int]) -> list[Match]:
    """Of matches sorted by `a`, the heaviest set that is in order on the other side too."""
    ends, totals, tails = [-1], [0], [-1]  # the best chain up to each `b`; totals rise with ends
    previous = []
    for number, (match, weight) in enumerate(zip(found, weights, strict=True)):
        at = bisect_left(ends, match.b)
        total = totals[at - 1] + weight
        previous.append(tails[at - 1])
        beaten = slice(at, bisect_left(totals, total + 1, at))
        ends[beaten], totals[beaten], tails[beaten] = [match.b], [total], [number]
    chain, number = [], tails[-1]
    while number >= 0:
        chain.append(found[number])
        number = previous[number]
    return chain[::-1]


def shingles(text: str) -> set[int]:
    """The words of a text (characters in Chinese) and their neighbouring pairs, from both ends if long."""
    sample = text if len(text) <= 2 * _SAMPLE else text[:_SAMPLE] + text[-_SAMPLE:]
    words = _WORDS.findall(sample.lower())
    return {*map(hash, words), *map(hash, pairwise(words))}


def likeness(a: Set[int], b: Set[int]) -> float:
    """From 0 for nothing in common to 1 for the same."""
    return 2 * len(a & b) / (len(a) + len(b) or 1)


def most_alike(a: list[set[int]], b: list[set[int]]) -> Iterator[tuple[int, int]]:
    """Pairs in order with the greatest likeness in all. Any pair beats none, and an early one a late one."""
    worth = [[1 + round(1000 * likeness(x, y)) for y in b] for x in a]
    best = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in reversed(range(len(a))):
        for j in reversed(range(len(b))):
            best[i][j] = max(worth[i][j] + best[i + 1][j + 1], best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(a) and j < len(b):
        if best[i][j] == worth[i][j] + best[i + 1][j + 1]:
            yield i, j
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            i += 1
        else:
            j += 1

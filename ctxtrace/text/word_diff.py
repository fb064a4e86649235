"""The changed words of an edited text."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ctxtrace.text.sequences import WORD, Match, gaps, matches, shingles
from ctxtrace.text.volatile import PLACEHOLDER, Volatile

# Each cut is applied only to what the coarser one left unmatched, which keeps a megabyte quick.
_LINES = re.compile(r"[^\n]+|\n")
_CLAUSES = re.compile(r"[^\n.,;。，；]+|.", re.DOTALL)
_WORDS = re.compile(rf"{WORD}|[^\S\n]+|.", re.DOTALL)
_FEW_WORDS = 20_000  # characters that are compared word by word at once
_WORTH_MARKING = 0.3  # with less in common, marking single words is only confetti
_EXACT = Volatile()


class Segment(NamedTuple):
    old: str
    new: str
    changed: bool


def segments(old: str, new: str, mask: Volatile = _EXACT) -> Iterator[Segment]:
    """Both texts in full, as alternate unchanged and changed stretches. Lazy: take only what is shown."""
    hidden = mask.hidden(old), mask.hidden(new)
    for changed, group in groupby(_refine(mask(old), mask(new), _LINES), key=lambda segment: segment.changed):
        olds, news, _ = zip(*group, strict=True)
        yield Segment(_restored("".join(olds), hidden[0]), _restored("".join(news), hidden[1]), changed)


def _restored(masked: str, hidden: Iterator[str]) -> str:
    first, *others = masked.split(PLACEHOLDER)
    return first + "".join(next(hidden) + piece for piece in others)


def _refine(old: str, new: str, cut: re.Pattern[str]) -> Iterator[Segment]:
    if cut is _WORDS and len(old) + len(new) > _FEW_WORDS and _are_unrelated(old, new):
        yield Segment(old, new, True)
        return
    a, b = cut.findall(old), cut.findall(new)
    # Lining up punctuation alone is slow and says nothing.
    is_hopeless = len(a) + len(b) > _FEW_WORDS and not any(map(str.isalnum, "".join(set(a) & set(b))))
    common = [] if is_hopeless else [match for match in matches(a, b) if _is_telling(match, a, b)]
    same = ["".join(a[match.a : match.a + match.size]) for match in common]
    if cut is _WORDS and sum(map(len, same)) < _WORTH_MARKING * min(len(old), len(new)) - 4:
        yield Segment(old, new, True)
        return
    for (lost, gained), kept in zip(gaps(common, len(a), len(b)), [*same, ""], strict=True):
        x, y = "".join(a[lost.start : lost.stop]), "".join(b[gained.start : gained.stop])
        if x and y and cut is not _WORDS:
            yield from _refine(x, y, _CLAUSES if cut is _LINES and len(x) + len(y) > _FEW_WORDS else _WORDS)
        elif x or y:
            yield Segment(x, y, True)
        if kept:
            yield Segment(kept, kept, False)


def _are_unrelated(old: str, new: str) -> bool:
    a, b = shingles(old), shingles(new)
    return len(a & b) < _WORTH_MARKING * min(len(a), len(b))


def _is_telling(match: Match, a: list[str], b: list[str]) -> bool:
    """Spaces and punctuation match anywhere, so between two changes they are part of one."""
    at_edge = match.a == match.b == 0 or len(a) - match.a == len(b) - match.b == match.size
    return at_edge or any(map(str.isalnum, "".join(a[match.a : match.a + match.size])))

"""Finding tagged text again after it was pasted, re-indented or JSON-escaped."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ctxtrace.model import Tag
from ctxtrace.sections.split import Span

# What pasting can change. Astral characters go too: escaped, they are two code units.
_NOISE = re.compile(r"""\\+u([0-9a-fA-F]{4})|\\+[nrt]?|[\s"'\ud800-\udfff\U00010000-\U0010ffff]+""")
_GRAM = 8


class TagFinder:
    def __init__(self, tags: Sequence[Tag]) -> None:
        self._tags = {bare: tag for tag in tags if (bare := _bare(tag.text))}
        self._found: set[str] = set()
        # Wherever a long tag lies, one of these stretches of it starts at a multiple of _GRAM.
        self._by_gram: dict[str, list[str]] = {}
        self._short = [bare for bare in self._tags if len(bare) < 2 * _GRAM]
        for bare in self._tags.keys() - self._short:
            for start in range(len(bare) // 2 - _GRAM, len(bare) // 2):
                self._by_gram.setdefault(bare[start : start + _GRAM], []).append(bare)

    @property
    def unfound(self) -> list[Tag]:
        return [tag for bare, tag in self._tags.items() if bare not in self._found]

    def overlay(self, text: str, spans: list[Span]) -> list[Span]:
        """The spans, with each tagged stretch given its tag's source."""
        tagged = sorted(self._stretches(text), key=lambda hit: (hit[0], -hit[1])) if self._tags else []
        starts = [span.start for span in spans]
        laid: list[Span] = []
        reached = 0

        def keep(end: int) -> None:
            if re.search(r"\w", text[reached:end]):  # bare punctuation goes with its neighbour
                first, last = bisect_right(starts, reached), bisect_right(starts, end - 1)
                laid.extend([spans[first - 1]._replace(start=reached), *spans[first:last]])

        for start, end, tag in tagged:
            if start >= reached:
                keep(start)
                laid.append(Span(start if laid else 0, tag.source, tag.name or tag.source.value, tagged=True))
                reached = end
        keep(len(text))
        return laid if tagged else spans

    def _stretches(self, text: str) -> Iterator[tuple[int, int, Tag]]:
        haystack = _bare(text)
        grams = (haystack[start : start + _GRAM] for start in range(0, len(haystack), _GRAM))
        likely = {bare for gram in grams for bare in self._by_gram.get(gram, ())}
        present = [bare for bare in (*sorted(likely), *self._short) if bare in haystack]
        origins = _origins(text) if present else []
        for bare in present:
            at = haystack.find(bare)
            while at >= 0:
                start, last = origins[at], origins[at + len(bare) - 1]
                end = escape.end() if (escape := _NOISE.match(text, last)) else last + 1
                if len(bare) >= 2 * _GRAM or not (_in_word(text, start) or _in_word(text, end)):
                    self._found.add(bare)
                    yield start, end, self._tags[bare]
                at = haystack.find(bare, at + len(bare))


def _bare(text: str) -> str:
    """Python's constants read as JSON's, which are as long, for a value that was pasted with `str`."""
    return _NOISE.sub(_kept, text).replace("True", "true").replace("False", "false").replace("None", "null")


def _kept(noise: re.Match[str]) -> str:
    return _NOISE.sub("", chr(int(noise[1], 16))) if noise[1] else ""


def _origins(text: str) -> list[int]:
    """Where each character of the bare text stands in the text."""
    origins: list[int] = []
    reached = 0
    for noise in _NOISE.finditer(text):
        origins += range(reached, noise.start() + len(_kept(noise)))
        reached = noise.end()
    return origins + list(range(reached, len(text)))


def _in_word(text: str, at: int) -> bool:
    return (
        at > 0
        and bool(re.fullmatch("[a-zA-Z0-9]{2}", text[at - 1 : at + 1]))
        and text[at - 2 : at - 1] != "\\"
    )

"""Finding words as a person types them: in any case, spacing or script, and through JSON's escapes."""

import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz import fuzz

from ctxtrace.errors import CtxtraceError
from ctxtrace.text.folding import fold
from ctxtrace.text.sentences import sentences
from ctxtrace.text.sequences import WORD

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt]){1,4096}')
_MOST_NESTED = 3
_IN_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_ONE_WORD = re.compile(WORD)
_REACH = 400  # characters either side in which to look for the ends of the sentence
_LONGEST_QUOTE = 240
_AROUND = 40
_NEAR = 65  # out of 100


class _Squashed(dict[int, str]):
    """Character by character, so that a place in the result leads back to one in the text."""

    def __missing__(self, code: int) -> str:
        self[code] = "".join(fold(chr(code)).split()).translate({0x201C: '"', 0x201D: '"', 0x3002: "."})
        return self[code]


_SQUASHED = _Squashed()


class Sighting(NamedTuple):
    words: str
    """As the text spells them."""
    sentence: str
    """The one that they stand in."""
    quote: str


class Phrase:
    def __init__(self, typed: str, *, in_words: bool = False) -> None:
        """`in_words` lets it start or end inside a word."""
        self._in_words = in_words
        self._typed = [fold(form) for form in _readings(typed)]
        squashed = (form.translate(_SQUASHED) for form in self._typed)
        self._needles = [needle.rstrip(".!") or needle for needle in squashed if needle]
        if not self._needles:
            raise CtxtraceError("give the words to look for.")

    def find(self, text: str) -> Sighting | None:
        for reading in reversed(_readings(text)):
            if span := next(self._spans(reading), None):
                return self._sighting(reading, *span)
        return None

    def nearest(self, texts: Iterable[str], most: int = 3) -> list[str]:
        """What may have been meant, the likeliest first."""
        needle, scored = self._needles[-1], {}
        for text in texts:
            squashed = (reading := _readings(text)[-1]).translate(_SQUASHED)
            if 2 * len(squashed) > len(needle) and (
                near := fuzz.partial_ratio_alignment(needle[:_AROUND], squashed, score_cutoff=_NEAR)
            ):
                edges = _edges(reading)
                start, end = bisect_right(edges, near.dest_start), bisect_left(edges, near.dest_end) + 1
                scored[self._sighting(reading, start, end).quote] = near.score
        return nlargest(most, scored, key=scored.__getitem__)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        squashed, edges = text.translate(_SQUASHED), None
        for needle in self._needles:
            for found in re.finditer(re.escape(needle), squashed):
                edges = edges or _edges(text)
                start, end = bisect_right(edges, found.start()), bisect_left(edges, found.end()) + 1
                if self._stands_alone(text, start, end):
                    yield start, end

    def _stands_alone(self, text: str, start: int, end: int) -> bool:
        """500 is never a part of 5000, but the start of an id is a part of that id."""
        words = fold(text[start:end])
        is_id = self._in_words and " " not in words and any(map(str.isalpha, words))
        if not is_id and any(_IN_NUMBER.match(text, at) for at in (start, end)):
            return False
        if self._in_words:
            return any(words in typed for typed in self._typed)
        return not any(
            0 < at < len(text) and _ONE_WORD.fullmatch(text, at - 1, at + 1) for at in (start, end)
        )

    def _sighting(self, text: str, start: int, end: int) -> Sighting:
        lead, words, tail = text[max(start - _REACH, 0) : start], text[start:end], text[end : end + _REACH]
        around = "…" * (start > _AROUND) + lead[-_AROUND:] + words + tail[:_AROUND]
        around += "…" * (len(tail) > _AROUND)
        if is_json := text[:_AROUND].lstrip().startswith(("{", '["', "[{")):
            lead, tail = lead.rpartition('"')[2], tail.partition('"')[0]
        # The first sentence that reaches past the lead is the one in which the words start.
        before = sentences(lead + words[:1])
        sentence = "".join(sentences(lead + words + tail)[max(len(before) - 1, 0) :][:1])
        if words.translate(_SQUASHED) not in sentence.translate(_SQUASHED):
            sentence = words
        is_bare = is_json and len(sentence) < _AROUND and " " not in sentence
        return Sighting(
            words, sentence, around if is_bare or len(sentence) > _LONGEST_QUOTE + len(words) else sentence
        )


def _edges(text: str) -> list[int]:
    """How long the squashed text is after each character."""
    return list(accumulate(map(len, map(_SQUASHED.__getitem__, map(ord, text)))))


def _readings(text: str) -> list[str]:
    """The text, then what is under each layer of escapes."""
    found = [unicodedata.normalize("NFC", text)]
    while len(found) <= _MOST_NESTED and _ESCAPES.search(found[-1]):
        found.append(_ESCAPES.sub(lambda run: str(json.loads(f'"{run[0]}"')), found[-1]))
    return found

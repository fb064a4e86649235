"""Splits text into words in order, quickly enough to read every tool result of a long log."""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.caching import text_cache
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import HAN, fold
from ctxtrace.text.terms import ONE_WORD, key_terms, weight

_ESCAPE = lazy_pattern(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
r"""A JSON escape for a character or for white space: \u4e2d, \n."""
_BEYOND_ASCII = lazy_pattern(rb"[\x80-\xff][\x80-\xff]*")
"""A run of UTF-8 bytes outside ASCII, such as those of "é" or "中文"."""
_PAIR_OR_WORD = lazy_pattern(rf"(?=([{HAN}]{{2}}))|([^\W{HAN}]+)")
"""Each overlapping pair of Chinese characters, or another word."""
_THOUSANDS = lazy_pattern(rb",(?<=\d,)(?=\d{3}\b)")
"""A thousands separator: the comma of "5,000"."""
_FULL_STOP = lazy_pattern(rb"\.(?:(?!\d)|(?<!\d\.))")
"""A dot that is no decimal point: the last one in "costs 1.5."."""
_SPACED = bytes(code if code > 127 or chr(code).isalnum() or chr(code) in "_." else 32 for code in range(256))
"""A table for `bytes.translate` that turns ASCII punctuation, except "_" and ".", into spaces."""
_NUMBER_SCORE, _PAIR_SCORE = 3, 0.75
"""The most that `distinctiveness` gives a number, and what it gives a pair of Chinese characters."""


def words_of(text: str) -> list[str]:
    """The folded words of a text, with numbers whole: "Pay 5,000.50" gives "pay" and "5000.50".

    Chinese is not segmented, and gives each pair of characters: "北京市" gives "北京" and "京市".
    """
    data = _ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text).encode(errors="replace")
    if not data.isascii():
        data = _BEYOND_ASCII.sub(lambda run: _folded(run[0]), data)
    return _FULL_STOP.sub(b" ", _THOUSANDS.sub(b"", data)).translate(_SPACED).lower().decode().split()


def ngrams(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    """Each run of `size` neighbouring words."""
    return zip(*(words[start:] for start in range(size)), strict=False)


def join_words(words: Sequence[str]) -> str:
    """Joins the result of `words_of` into text. Overlapping pairs merge: "北京", "京市" give "北京市"."""
    return re.sub(rf"([{HAN}]) \1", r"\1", " ".join(words))


@text_cache(maxsize=1 << 16)
def distinctiveness(word: str) -> float:
    """How distinctive a word is: 1 for "hotel", 0 for "the" or "use", and up to 3 for one with a digit."""
    if re.search(r"\d", word):
        return min(len(word), _NUMBER_SCORE)
    if len(word) < 2 or weight(key_terms(word)) < ONE_WORD:
        return 0
    return _PAIR_SCORE if HAN[0] <= word[0] <= HAN[-1] else 1


@text_cache(maxsize=1 << 10)
def _folded(run: bytes) -> bytes:
    """Folds a run of non-ASCII bytes and splits it into words. An accented letter stays in its word."""
    text = fold(run.decode())
    if not re.search(rf"[\W{HAN}]", text):
        return text.encode() or b" "
    return f" {' '.join(pair or word for pair, word in _PAIR_OR_WORD.findall(text))} ".encode()

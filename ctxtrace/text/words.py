"""A text's words in order, quickly enough to read every tool result of a long log."""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.caching import text_cache
from ctxtrace.text.folding import HAN, fold
from ctxtrace.text.terms import key_terms, weight

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*")
_PAIR_OR_WORD = rf"(?=([{HAN}]{{2}}))|([^\W{HAN}]+)"  # slow to compile, so not at import
_THOUSANDS = re.compile(rb",(?<=\d,)(?=\d{3}\b)")
_FULL_STOP = re.compile(rb"\.(?:(?!\d)|(?<!\d\.))")
_SPACED = bytes(code if code > 127 or chr(code).isalnum() or chr(code) in "_." else 32 for code in range(256))


def words_of(text: str) -> list[str]:
    """In one spelling, with numbers whole. Chinese is not segmented: it gives each pair of characters."""
    data = _ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text).encode(errors="replace")
    if not data.isascii():
        data = _BEYOND_ASCII.sub(lambda run: _folded(run[0]), data)
    return _FULL_STOP.sub(b" ", _THOUSANDS.sub(b"", data)).translate(_SPACED).lower().decode().split()


def ngrams(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)


def spelt(run: Sequence[str]) -> str:
    return re.sub(rf"([{HAN}]) \1", r"\1", " ".join(run))


@text_cache(maxsize=1 << 16)
def telling(word: str) -> float:
    """One for a word that names something, nothing for one that would fit anywhere, up to 3 for a number."""
    if re.search(r"\d", word):
        return min(len(word), 3)
    if len(word) < 2 or weight(key_terms(word)) < 0.9:
        return 0
    return 0.75 if HAN[0] <= word[0] <= HAN[-1] else 1


@text_cache(maxsize=1 << 10)
def _folded(run: bytes) -> bytes:
    """An accented letter stays a part of its word."""
    text = fold(run.decode())
    if not re.search(rf"[\W{HAN}]", text):
        return text.encode() or b" "
    return f" {' '.join(pair or word for pair, word in re.findall(_PAIR_OR_WORD, text))} ".encode()

"""Counts tokens with tiktoken. The vocabularies ship in this package, since tiktoken would download them."""

import gzip
from binascii import a2b_base64
from functools import cache
from importlib.resources import files
from math import ceil
from typing import TYPE_CHECKING

from ctxtrace.pieces.privacy.no_content import STUB

if TYPE_CHECKING:
    from tiktoken import Encoding

_SLICE = 50_000
"""The characters that are counted at a time. tiktoken overflows its stack on very long repeats."""
_TOKENS_PER_ASCII = 0.25
_TOKENS_PER_CHINESE = 0.8
"""The average tokens of one character of each kind, for text that was not stored."""
_CACHE_SIZE = 40_000
_cache: dict[int, int] = {}
"""Counts by the hash of text and vocabulary. Traces share much text, and a hash does not keep it alive."""


def count(text: str, vocabulary: str) -> int:
    """The tokens of a text in a tiktoken vocabulary, such as "o200k_base"."""
    key = hash((text, vocabulary))
    if (tokens := _cache.get(key)) is None:
        if len(_cache) >= _CACHE_SIZE:
            _cache.clear()
        slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
        tokens = _cache[key] = sum(len(_encoding(vocabulary).encode_ordinary(part)) for part in slices)
    return tokens


def count_unstored(text: str, vocabulary: str) -> int:
    """Estimates the tokens of a text that was recorded with `content = false`, from the sizes in its stubs.

    Every two bytes beyond the number of characters are taken as one Chinese character, which has three.
    """
    tokens = 0.0
    for stub in STUB.finditer(text):
        characters = int(stub["characters"])
        chinese = min(characters, max(0, int(stub["bytes"]) - characters) / 2)
        tokens += (characters - chinese) * _TOKENS_PER_ASCII + chinese * _TOKENS_PER_CHINESE
    return ceil(tokens) + count(STUB.sub("", text), vocabulary)


def vocabulary_file(name: str) -> bytes:
    """The uncompressed content of a vocabulary's `.tiktoken` file."""
    return gzip.decompress(files(__package__).joinpath("vocab", f"{name}.tiktoken.gz").read_bytes())


@cache
def _encoding(name: str) -> "Encoding":
    """Builds the tiktoken encoder for a vocabulary, on first use."""
    from tiktoken import Encoding

    tokens = vocabulary_file(name).split()[::2]  # each line is a token and its rank, in order of rank
    ranks = dict(zip(map(a2b_base64, tokens), range(len(tokens)), strict=True))
    pattern = files(__package__).joinpath("vocab", f"pattern_of_{name}.txt").read_text("ascii").strip()
    return Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})

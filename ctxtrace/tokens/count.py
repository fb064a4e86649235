"""tiktoken, from the vocabularies in this package: its own loader would download them."""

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
"""Characters at a time: tiktoken overflows its stack on a very long run of one character."""
_TOKENS_PER_NARROW = 0.25
_TOKENS_PER_WIDE = 0.8
_MOST_REMEMBERED = 40_000
_counted: dict[int, int] = {}
"""Traces share much text, above all the two sides of a diff. Going by hashes keeps none of it alive."""


def count(text: str, vocabulary: str) -> int:
    if (tokens := _counted.get(key := hash((text, vocabulary)))) is None:
        if len(_counted) >= _MOST_REMEMBERED:
            _counted.clear()
        slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
        tokens = _counted[key] = sum(map(len, map(_encoding(vocabulary).encode_ordinary, slices)))
    return tokens


def count_unstored(text: str, vocabulary: str) -> int:
    """For text with stubs in it, going by their sizes. Bytes beyond the characters are taken as Chinese."""
    tokens = 0.0
    for stub in STUB.finditer(text):
        characters = int(stub["characters"])
        wide = min(characters, max(0, int(stub["bytes"]) - characters) / 2)
        tokens += (characters - wide) * _TOKENS_PER_NARROW + wide * _TOKENS_PER_WIDE
    return ceil(tokens) + count(STUB.sub("", text), vocabulary)


def vocabulary_file(name: str) -> bytes:
    return gzip.decompress(files(__package__).joinpath("vocab", f"{name}.tiktoken.gz").read_bytes())


@cache
def _encoding(name: str) -> "Encoding":
    from tiktoken import Encoding

    tokens = vocabulary_file(name).split()[::2]  # each line is a token and its rank, in order of rank
    ranks = dict(zip(map(a2b_base64, tokens), range(len(tokens)), strict=True))
    pattern = files(__package__).joinpath("vocab", f"{name}.pattern").read_text(encoding="ascii").strip()
    return Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})

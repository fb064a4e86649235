"""Reads the token counts in a reply, by the names that its format gives them."""

from functools import cache
from typing import NamedTuple

from ctxtrace.model import Json, Usage

_MOST_TOKENS = 1e12
"""A figure beyond this is nonsense."""


class CountNames(NamedTuple):
    """Where a format puts each figure: a dotted path, or several with spaces between, to be tried in turn."""

    input: str
    output: str
    cached: str = ""
    written: str = ""
    includes_cache: bool = True
    """The input figure includes the tokens that were read from the cache or written to it."""


def figure(counts: Json, paths: str) -> int:
    """The first of these figures that is not zero. 0 if there is none."""
    for keys in _keys_of(paths):
        value = counts
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value and isinstance(value, int | float) and 0 < value < _MOST_TOKENS:
            return int(value)
    return 0


@cache
def _keys_of(paths: str) -> list[list[str]]:
    return [path.split(".") for path in paths.split()]


def usage_of(counts: Json, names: CountNames, **special: int) -> Usage | None:
    """The usage in a reply's counts. None if they count no input: a host that does not count sends zeros.

    `special` gives the tokens that have a price of their own, as `Usage.special` describes.
    """
    cached, written = figure(counts, names.cached), figure(counts, names.written)
    prompt = figure(counts, names.input) + (0 if names.includes_cache else cached + written)
    if not prompt:
        return None
    priced_apart = {kind: tokens for kind, tokens in special.items() if tokens > 0}
    return Usage(prompt, cached, written, figure(counts, names.output), priced_apart)


def label(value: Json) -> str:
    """A word such as a service tier, in lower case. Empty if the value is not a string."""
    return value.lower() if isinstance(value, str) else ""

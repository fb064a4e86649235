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


def as_count(value: Json) -> int | None:
    """A count, which may be written as `"12"` or `12.0`. 0 if it is empty or negative, None if no number."""
    try:
        number = float(value or 0)
    except (TypeError, ValueError, OverflowError):
        return None
    return max(0, int(number)) if abs(number) < _MOST_TOKENS else None


def is_null(counts: Json, name: str) -> bool:
    """Whether a count is there, with null as its value."""
    return isinstance(counts, dict) and name in counts and counts[name] is None


def figure(counts: Json, paths: str) -> int:
    """The first of these figures that is not zero. 0 if there is none, or it is no number."""
    return _figure_or_none(counts, paths) or 0


def _figure_or_none(counts: Json, paths: str) -> int | None:
    """Like `figure`, but None if it is no number."""
    for keys in _keys_of(paths):
        value = counts
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value and (number := as_count(value)) != 0:
            return number
    return 0


@cache
def _keys_of(paths: str) -> list[list[str]]:
    return [path.split(".") for path in paths.split()]


def usage_of(counts: Json, names: CountNames, **special: int) -> Usage | None:
    """The usage in a reply's counts. None if they count no input: a host that does not count sends zeros.

    Also None if a count is no number, since 0 in its place would make the total or the bill wrong.
    `special` gives the tokens that have a price of their own, as `Usage.special` describes.
    """
    prompt, output = _figure_or_none(counts, names.input), _figure_or_none(counts, names.output)
    cached, written = _figure_or_none(counts, names.cached), _figure_or_none(counts, names.written)
    if prompt is None or output is None or cached is None or written is None:
        return None
    if not (names.includes_cache or is_null(counts, names.input)):
        prompt += cached + written
    if not prompt:
        return None
    priced_apart = {kind: tokens for kind, tokens in special.items() if tokens > 0}
    return Usage(prompt, cached, written, output, priced_apart)


def label(value: Json) -> str:
    """A word such as a service tier, in lower case. Empty if the value is not a string."""
    return value.lower() if isinstance(value, str) else ""

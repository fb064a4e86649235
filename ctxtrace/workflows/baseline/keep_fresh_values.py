"""Keeps a baseline's old volatile values when it is rewritten, so that its diff shows only what changed."""

from collections.abc import Collection
from itertools import chain, islice

from ctxtrace.text.sequences import matches
from ctxtrace.text.volatile import PLACEHOLDER, Volatile


def with_old_values(new: str, old: str, fresh: Collection[str]) -> str:
    """The new text, with each `fresh` value swapped for the one that the old text has in its place.

    A value is swapped everywhere or nowhere, so that equal values stay equal and different ones stay apart.
    """
    volatile = Volatile(exact=False, only=fresh)
    old_lines, old_values = _lines_and_values(old, volatile)
    new_lines, new_values = _lines_and_values(new, volatile)
    values = list(chain(*new_values))
    swaps: dict[str, str] = {}
    taken = set(values)
    for i, j, size in matches(old_lines, new_lines):
        for was, now in zip(chain(*old_values[i : i + size]), chain(*new_values[j : j + size]), strict=True):
            if now not in swaps and (was == now or was not in taken):
                swaps[now] = was
                taken.add(was)
    first, *rest = "\n".join(new_lines).split(PLACEHOLDER)
    return first + "".join(swaps.get(value, value) + text for value, text in zip(values, rest, strict=True))


def _lines_and_values(text: str, volatile: Volatile) -> tuple[list[str], list[list[str]]]:
    """Each line with a placeholder for each volatile value, and each line's values."""
    lines, hidden = volatile(text).split("\n"), volatile.hidden(text)
    return lines, [list(islice(hidden, line.count(PLACEHOLDER))) for line in lines]

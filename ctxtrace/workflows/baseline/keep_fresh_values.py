"""A rewritten baseline keeps its old clocks and fresh ids, so that its diff shows only what changed."""

from collections.abc import Collection
from itertools import islice

from ctxtrace.text.sequences import matches
from ctxtrace.text.volatile import PLACEHOLDER, Volatile


def with_old_values(new: str, old: str, fresh: Collection[str]) -> str:
    """The new text, with each `fresh` value swapped for the one that the old text has in its place.

    A value is swapped everywhere or nowhere, so that equal values stay equal and different ones stay apart.
    """
    mask = Volatile(exact=False, only=fresh)
    (a, olds), (b, news) = (_lines(text, mask) for text in (old, new))
    sent = [value for values in news for value in values]
    swaps: dict[str, str] = {}
    taken = set(sent)
    for i, j, size in matches(a, b):
        for was, now in zip(olds[i : i + size], news[j : j + size], strict=True):
            for earlier, later in zip(was, now, strict=True):
                if later not in swaps and (earlier == later or earlier not in taken):
                    swaps[later] = earlier
                    taken.add(earlier)
    first, *rest = "\n".join(b).split(PLACEHOLDER)
    return first + "".join(swaps.get(value, value) + text for value, text in zip(sent, rest, strict=True))


def _lines(text: str, mask: Volatile) -> tuple[list[str], list[list[str]]]:
    """Each line without its volatile values, and those values."""
    lines, hidden = mask(text).split("\n"), mask.hidden(text)
    return lines, [list(islice(hidden, line.count(PLACEHOLDER))) for line in lines]

"""How `stats` sums and sorts the values of labels."""

import re

from ctxtrace.model import Json
from ctxtrace.traces.filters import label_text

_LARGEST_SUMMED = 1e100
"""Numbers this large are not summed, so that a sum cannot overflow."""


def is_number(value: Json) -> bool:
    """Whether a value is a number that can be summed: not a boolean, NaN or a huge number."""
    return type(value) in (int, float) and abs(value) < _LARGEST_SUMMED


def natural_order(value: Json) -> tuple[Json, ...]:
    """A sort key: numbers by size, then text with its digits read as numbers (v2 before v10), then None."""
    if value is None:
        return (2,)
    if is_number(value):
        return 0, value, label_text(value)
    # "v010a" gives ["v", (2, "10"), "a"]. Digits are compared by length and text, since `int` limits length.
    parts = re.split(r"([0-9]+)", label_text(value).casefold())
    keys = [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)]
    return 1, keys, label_text(value)

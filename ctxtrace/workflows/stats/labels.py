"""The labels that `stats` filters and groups runs by: their `meta`, model and day."""

import math
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from ctxtrace.model import Json, Run
from ctxtrace.traces.declarations import main_model
from ctxtrace.values.text import as_json

_LARGEST_SUMMED = 1e100
"""Numbers this large are not summed, so that a sum cannot overflow."""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which runs to count, and the label to group them by."""

    by: str
    where: Mapping[str, Set[str]] = field(default_factory=dict)
    """For each key, the values of which a run must have one."""
    since: float | None = None
    until: float | None = None
    """A run's last call must be at or after `since` and before `until`, in seconds since the epoch."""

    def admits(self, run: Run, labels: Mapping[str, Json]) -> bool:
        """Whether a run with these labels passes the filters. A run without times fails a time filter."""
        if self.since is not None or self.until is not None:
            time = run.calls[-1].time
            end = math.inf if self.until is None else self.until
            if not (time and (self.since or 0) <= time < end):
                return False
        return all(key in labels and label_text(labels[key]) in values for key, values in self.where.items())


def labels_of(run: Run) -> dict[str, Json]:
    """A run's `meta`, plus its main `model` and the local `day` of its last call, as `list` shows them."""
    labels = {key: value for key, value in run.meta.items() if value is not None}
    if model := main_model(run):
        labels["model"] = model
    if time := run.calls[-1].time:
        with suppress(ValueError, OverflowError, OSError):  # a log's times can be anything
            labels["day"] = date.fromtimestamp(time).isoformat()
    return labels


def label_text(value: Json) -> str:
    """A label's value as text: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else as_json(value)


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

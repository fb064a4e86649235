"""What runs are chosen and grouped by."""

import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from math import inf

from ctxtrace.model import Json, Run
from ctxtrace.traces.declarations import main_model
from ctxtrace.values.text import as_json


@dataclass(frozen=True, slots=True)
class Choice:
    by: str
    where: Mapping[str, Set[str]] = field(default_factory=dict)
    """For each key, the values of which a run must have one."""
    since: float | None = None
    until: float | None = None

    def admits(self, run: Run, labels: Mapping[str, Json]) -> bool:
        if self.since is not None or self.until is not None:
            time = run.calls[-1].time
            if not (time and (self.since or 0) <= time < (inf if self.until is None else self.until)):
                return False
        return all(key in labels and spelled(labels[key]) in values for key, values in self.where.items())


def labels_of(run: Run) -> dict[str, Json]:
    """Its `meta`, with the model and the day of the last call as `list` shows them."""
    labels = {key: value for key, value in run.meta.items() if value is not None}
    if model := main_model(run):
        labels["model"] = model
    if time := run.calls[-1].time:
        with suppress(ValueError, OverflowError, OSError):  # a log's times can be anything
            labels["day"] = date.fromtimestamp(time).isoformat()
    return labels


def spelled(value: Json) -> str:
    return value if isinstance(value, str) else as_json(value)


def is_number(value: Json) -> bool:
    """One that can be summed: not a switch, NaN or something near the limit of a float."""
    return type(value) in (int, float) and abs(value) < 1e100


def natural_order(value: Json) -> tuple[Json, ...]:
    """Numbers by size, then text with its digits read as numbers (v2 before v10), then no value."""
    if value is None:
        return (2,)
    if is_number(value):
        return 0, value, spelled(value)
    parts = re.split(r"([0-9]+)", spelled(value).casefold())
    keys = [(len(part.lstrip("0")), part.lstrip("0")) if at % 2 else part for at, part in enumerate(parts)]
    return 1, keys, spelled(value)

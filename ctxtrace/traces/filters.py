"""Chooses runs by their labels and their time, as `--where`, `--since` and `--until` ask."""

import math
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Json, Run
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.read import main_model
from ctxtrace.values.text import as_json

_KEYS_LISTED = 20


@dataclass(frozen=True, slots=True)
class RunFilter:
    """Which runs are wanted. With no field set it is false, and admits them all."""

    where: Mapping[str, Set[str]] = field(default_factory=dict)
    """For each key, the values of which a run must have one."""
    since: float | None = None
    until: float | None = None
    """A run's last call must be at or after `since` and before `until`, in seconds since the epoch."""

    def __bool__(self) -> bool:
        return bool(self.where) or self.since is not None or self.until is not None

    def admits(self, run: Run, labels: Mapping[str, Json]) -> bool:
        """Whether a run with these labels passes. A run without times fails a time filter."""
        if self.since is not None or self.until is not None:
            time = run.calls[-1].time
            end = math.inf if self.until is None else self.until
            if not (time and (self.since or 0) <= time < end):
                return False
        return all(key in labels and label_text(labels[key]) in values for key, values in self.where.items())

    def among(self, runs: Sequence[Run]) -> list[Run]:
        """The runs that pass. It is an error if there are runs and none has a key of `where`."""
        labels = [labels_of(run) if self.where else {} for run in runs]
        if runs:
            require_keys(list(self.where), set().union(*labels))
        return [run for run, own in zip(runs, labels, strict=True) if self.admits(run, own)]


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


def require_keys(wanted: Sequence[str], known: Set[str]) -> None:
    """Raises if a wanted key is not among those that the runs have, since it is probably misspelt."""
    for key in wanted:
        if key not in known:
            listed = f" They have {', '.join(sorted(known)[:_KEYS_LISTED])}." if known else ""
            advice = masked(suggestion(key.lower(), known) or listed)
            raise CtxtraceError(f"no trace has the key {key!r}.{advice}")

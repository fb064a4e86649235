"""The report of `list`: a row for each run, made without counting or checking anything."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from ctxtrace.model import Json, Origin, Run
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.read import main_model
from ctxtrace.report.style import cells_in, fit, local_time, on_one_line, table, utc_time
from ctxtrace.traces.first_request import first_request
from ctxtrace.traces.privacy import masked_id, masked_name
from ctxtrace.values.text import text_of

_COLUMNS = ("trace", "steps", "model", "last call", "format", "meta")
_OWN_FORMAT = Origin().format
_LEAST_CELLS = 20
"""The labels and the first request are cut to no less than this, even if the row is then too wide."""


class Entry(NamedTuple):
    """The few facts about a run that a list shows, so that the run itself need not stay in memory."""

    id: str
    steps: int
    model: str | None
    time: float
    """The Unix time of the last call, or 0 if it is not known."""
    meta: dict[str, Json]
    origin: Origin
    file: Path | None
    request: str
    """The start of the first request. Empty if there is none."""

    def row(self, meta_width: int) -> list[str]:
        """The table cells of this entry, in the order of `_COLUMNS`."""
        when = local_time(self.time) if self.time else ""
        meta = " ".join(f"{key}={text_of(value)}" for key, value in self.meta.items())
        meta = meta and fit(meta, meta_width)
        format = "" if self.origin.format == _OWN_FORMAT else self.origin.format
        return [fit(self.id, 60), f"{self.steps:,}", fit(self.model or "", 28), when, format, meta]


def entry_of(run: Run) -> Entry:
    """The entry for a run, with secrets masked in its id, model, labels and request."""
    id, model, meta = masked_id(run.id), main_model(run), run.meta
    model, meta = model and masked_name(model), meta and masked(meta)
    return Entry(
        id, len(run.calls), model, run.calls[-1].time, meta, run.origin, run.file, first_request(run)
    )


def entry_json(entry: Entry) -> Json:
    """One entry as JSON."""
    return {
        "id": entry.id,
        "steps": entry.steps,
        "model": entry.model,
        "last_call": utc_time(entry.time) if entry.time else None,
        "meta": entry.meta,
        "first_request": entry.request or None,
        "origin": entry.origin.as_json(),
        "file": entry.file and str(entry.file),
    }


def list_lines(entries: Sequence[Entry], width: int, with_files: bool) -> Iterator[Text]:
    """A table of the entries, without its empty columns. `with_files` gives each one's path, not its id."""
    rows = [dict(zip(_COLUMNS, entry.row(width // 2), strict=True)) for entry in entries]
    columns = [column for column in _COLUMNS if any(row[column] for row in rows)]
    if with_files:
        columns = ["last call", "steps", "model", "file"]
        for row, entry in zip(rows, entries, strict=True):
            row["file"] = on_one_line(str(entry.file))
    elif any(entry.request for entry in entries):
        taken = {name: max(len(name), *(cells_in(row[name]) for row in rows)) + 2 for name in columns}
        meta_taken = taken.pop("meta", 0)
        room = width - sum(taken.values())
        meta_taken = min(meta_taken, max(room // 2, _LEAST_CELLS + 2))
        columns.append("first request")
        for row, entry in zip(rows, entries, strict=True):
            row["meta"] = row["meta"] and fit(row["meta"], meta_taken - 2)
            row["first request"] = fit(entry.request, max(room - meta_taken, _LEAST_CELLS))
    return table(columns, ([row[column] for column in columns] for row in rows), right=(1,))

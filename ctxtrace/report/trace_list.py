"""`list`: the traces, without reading their text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rich.text import Text

from ctxtrace.model import Json, Origin, Run
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.report.style import fit, table, visible
from ctxtrace.traces.declarations import main_model
from ctxtrace.traces.privacy import masked_id
from ctxtrace.values.text import text_of

HEAD = ("trace", "steps", "model", "last call", "format", "meta")


@dataclass(frozen=True, slots=True)
class Entry:
    """What is listed of a run, which need not then stay in memory."""

    id: str
    steps: int
    model: str | None
    time: float
    meta: dict[str, Json]
    origin: Origin
    file: Path | None

    def row(self, meta_width: int) -> list[str]:
        when = datetime.fromtimestamp(self.time).strftime("%Y-%m-%d %H:%M") if self.time else ""
        meta = fit(" ".join(f"{key}={text_of(value)}" for key, value in self.meta.items()), meta_width)
        format = "" if self.origin.format == Origin().format else self.origin.format
        return [fit(self.id, 60), f"{self.steps:,}", fit(self.model or "", 28), when, format, meta]


def entry_of(run: Run) -> Entry:
    id, model, meta = masked_id(run.id), masked(main_model(run)), masked(run.meta)
    return Entry(id, len(run.calls), model, run.calls[-1].time, meta, run.origin, run.file)


def listing_json(entries: Sequence[Entry]) -> Json:
    return [
        {
            "id": entry.id,
            "steps": entry.steps,
            "model": entry.model,
            "last_call": datetime.fromtimestamp(entry.time, UTC).isoformat("T", "seconds")
            if entry.time
            else None,
            "meta": entry.meta,
            "origin": entry.origin.as_json(),
            "file": entry.file and str(entry.file),
        }
        for entry in entries
    ]


def listing_lines(entries: Sequence[Entry], width: int, with_files: bool) -> Iterator[Text]:
    """With files, each row ends in the path that opens it, in place of its id."""
    rows = [[*entry.row(width // 2), visible(str(entry.file)).replace("\n", "\\n")] for entry in entries]
    columns = (3, 1, 2, 6) if with_files else [at for at in range(len(HEAD)) if any(row[at] for row in rows)]
    head = [(*HEAD, "file")[at] for at in columns]
    return table(head, ([row[at] for at in columns] for row in rows), right=(1,))

"""`prune`: what went, and what stays."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rich.text import Text

from ctxtrace.model import Json
from ctxtrace.report.style import counted, fit, table, wrap
from ctxtrace.workflows.prune import Pruning, Stored


def prune_json(result: Pruning, dry_run: bool) -> Json:
    return {
        "dry_run": dry_run,
        "removed": list(map(_stored_json, result.removed)),
        "in_use": list(map(_stored_json, result.in_use)),
        "left": {"traces": result.traces_left, "bytes": result.size_left},
    }


def _stored_json(stored: Stored) -> Json:
    return {
        "ids": stored.ids,
        "files": [str(file.path) for file in stored.files],
        "bytes": stored.size,
        "last_written": datetime.fromtimestamp(stored.written, UTC).isoformat("T", "seconds"),
    }


def prune_lines(result: Pruning, dry_run: bool, width: int) -> Iterator[Text]:
    if dry_run and result.removed:
        rows = (
            [
                fit(", ".join(each.ids), width - 30),
                datetime.fromtimestamp(each.written).strftime("%Y-%m-%d %H:%M"),
                _size(each.size),
            ]
            for each in result.removed
        )
        yield from table(["trace", "last written", "size"], rows, right=(2,))
        yield Text()
    removed = "Would remove" if dry_run else "Removed"
    text = f"{removed} {_amount(result.removed) if result.removed else 'nothing'}, leaving "
    text += f"{counted(result.traces_left, 'trace')} ({_size(result.size_left)})."
    if result.in_use:
        text += f"\nSpared {_amount(result.in_use)} that may still be being written."
    yield from map(Text, wrap(text, width))


def _amount(stored: Sequence[Stored]) -> str:
    traces, size = sum(len(each.ids) for each in stored), sum(each.size for each in stored)
    return f"{counted(traces, 'trace')} ({_size(size)})"


def _size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} B"

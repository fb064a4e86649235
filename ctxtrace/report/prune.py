"""The report of `prune`: the traces that were removed, and how much is left."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.model import Json
from ctxtrace.report.style import counted, fit, local_time, table, utc_time, wrapped
from ctxtrace.workflows.prune import FileGroup, Pruning


def prune_json(result: Pruning, dry_run: bool) -> Json:
    """The traces that were removed or spared, and the amount that is left, as JSON."""
    return {
        "dry_run": dry_run,
        "removed": list(map(_stored_json, result.removed)),
        "in_use": list(map(_stored_json, result.in_use)),
        "left": {"traces": result.traces_left, "bytes": result.size_left},
    }


def _stored_json(stored: FileGroup) -> Json:
    return {
        "ids": stored.ids,
        "files": [str(file.path) for file in stored.files],
        "bytes": stored.size,
        "last_written": utc_time(stored.written),
    }


def prune_lines(result: Pruning, dry_run: bool, width: int) -> Iterator[Text]:
    """How much was removed and how much is left. A dry run first lists what it would remove."""
    if dry_run and result.removed:
        rows = (
            [fit(", ".join(stored.ids), width - 30), local_time(stored.written), _size(stored.size)]
            for stored in result.removed
        )
        yield from table(["trace", "last written", "size"], rows, right=(2,))
        yield Text()
    verb = "Would remove" if dry_run else "Removed"
    text = f"{verb} {_amount(result.removed) if result.removed else 'nothing'}, leaving "
    text += f"{counted(result.traces_left, 'trace')} ({_size(result.size_left)})."
    if result.in_use:
        text += f"\nSpared {_amount(result.in_use)} that may still be being written."
    yield from wrapped(text, width)


def _amount(stored: Sequence[FileGroup]) -> str:
    """A count of traces with their size on disk, such as "3 traces (1.2 MB)"."""
    traces, size = sum(len(each.ids) for each in stored), sum(each.size for each in stored)
    return f"{counted(traces, 'trace')} ({_size(size)})"


def _size(size: int) -> str:
    """A number of bytes in decimal units, such as "1.2 MB"."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} B"

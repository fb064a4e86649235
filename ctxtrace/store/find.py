"""Finding the files that a reference names."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Json, Run
from ctxtrace.store.damaged import looks_like_trace, trace_id_left_in, unread_run
from ctxtrace.store.names import stem_for, stem_in
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.store.read import NotATrace, read_runs, trace_id_in

HOW_TO_RECORD = "Record one with `with dump_context(): ...`, or try `ctxtrace demo`."


def is_path(ref: str) -> bool:
    return ref == "-" or os.path.exists(ref)  # noqa: PTH110 - Path.exists raises on a long id


def runs_named(name: str) -> tuple[str, list[Run]]:
    """The id that `name` is or begins, with any `~N` kept on it, and what each process wrote under it."""
    id, files = files_named(name, trace_index())
    return id, [run for file in files for run in _read(file, id)]


def files_named(name: str, index: dict[str, list[Path]]) -> tuple[str, list[Path]]:
    """Like `runs_named`, with the files unread."""
    folder = settings.current().dir
    prefix, age = (name, "") if name in index else re.findall(r"(?s)^(.*?)(~\d{1,9})?$", name)[0]
    if prefix not in index and stem_for(prefix) in index:  # none of its files can be read
        return name, index[stem_for(prefix)]
    found = [prefix] if prefix in index else sorted(id for id in index if id.startswith(prefix))
    found = found or sorted(id for id in index if id.casefold().startswith(prefix.casefold()))
    if not found:
        raise CtxtraceError(
            f"{name!r} is not a file, a folder or the id of a trace in {folder}.{suggestion(prefix, index)}"
        )
    if len(found) > 1:
        listed = ", ".join(found[:5]) + (", ..." if len(found) > 5 else "")
        raise CtxtraceError(f"{name!r} begins {len(found)} trace ids: {listed}. Give more of the id.")
    return found[0] + ("" if age == "~0" else age), index[found[0]]


def is_id(name: str) -> bool:
    return name in trace_index()


def recent_runs() -> Iterator[list[Run]]:
    """The trace folder's runs in batches, those last written to first.

    A file that gives no step comes with the newest run if it has that run's id or was written after it.
    """
    index = trace_index()
    written = {id: max(file.stat().st_mtime for file in files) for id, files in index.items()}
    stepless: list[tuple[float, Run]] = []
    while written:
        # File times are coarse, and a checkout makes them all alike, so the calls' own times decide.
        since = max(written.values()) - 2
        files = [(id, file) for id, time in written.items() if time >= since for file in index[id]]
        written = {id: time for id, time in written.items() if time < since}
        parts = [(file.stat().st_mtime, run) for id, file in files for run in _read(file, id)]
        stepless += [(time, run) for time, run in parts if not run.calls]
        if parts := [(time, run) for time, run in parts if run.calls]:
            latest, newest = max(parts, key=lambda part: part[1].calls[-1].time)
            beside = [run for time, run in stepless if run.id == newest.id or time >= latest]
            yield [run for _, run in parts] + beside
            stepless = []
    if stepless:
        yield [run for _, run in stepless]


def trace_index() -> dict[str, list[Path]]:
    """The files under the trace folder, by trace id. A damaged one whose id is lost goes by its name."""
    folder = settings.current().dir
    index: dict[str, list[Path]] = {}
    damaged = []
    for path in sorted(folder.rglob("*.[jJ][sS][oO][nN][lL]")) if folder.is_dir() else ():
        try:
            if path.is_file():
                with lines_at(path, any_size=True) as lines:
                    index.setdefault(trace_id_in(lines, str(path)), []).append(path)
        except Unreadable:
            if looks_like_trace(path):
                damaged.append(path)
    ids = {stem_for(id): id for id in index} if damaged else {}
    for path in damaged:
        stem = stem_in(path) or path.name
        index.setdefault(ids.get(stem) or trace_id_left_in(path) or stem, []).append(path)
    return index


def headers_in(lines: Iterable[str]) -> list[dict[str, Json]]:
    """Several if files were joined with `cat`, and none unless one stands first. Parses little else."""
    headers = []
    for line in filterfalse(str.isspace, lines):
        if '"ctxtrace"' in line:
            with suppress(NotATrace):
                id = trace_id_in([line], "")
                headers.append(json.loads(line) | {"trace": id})
        if not headers:
            break
    return headers


def _read(path: Path, id: str) -> list[Run]:
    try:
        with lines_at(path, any_size=True) as lines:
            runs = list(read_runs(lines, str(path)))
    except Unreadable as error:
        return [unread_run(path, error, id)]
    for run in runs:
        run.gaps += lines.gaps
    return runs

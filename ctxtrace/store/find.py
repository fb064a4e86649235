"""Finds trace files in the trace folder: by id, by the start of an id, or by how recent they are."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Json, Run
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.damaged import looks_like_trace, trace_id_left_in, unread_run
from ctxtrace.store.names import RESENT_FOLDER, stem_for, stem_in
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.store.read import NotATrace, read_runs, trace_id_in

HOW_TO_RECORD = (
    "Record one with `ctxtrace run -- python app.py` or `with dump_context(): ...`, or try `ctxtrace demo`."
)

_ID_AND_AGE = lazy_pattern(r"(?s)^(.*?)(~\d{1,9})?$")
"""`order-42~1` is the id `order-42` and the age `~1`, which means the run before the latest."""
_TRACE_FILES = "*.[jJ][sS][oO][nN][lL]"
_MAX_LISTED_IDS = 5
_FILE_TIME_SLACK = 2
"""In seconds. File times are coarse, so files this close together count as written at once."""


def is_path(ref: str) -> bool:
    """Whether a reference is an existing file or folder, a session in a database, or `-` for stdin."""
    # Path.exists would raise on a long id.
    return ref == "-" or os.path.exists(ref) or database_of(Path(ref)) is not None  # noqa: PTH110


def database_of(path: Path) -> Path | None:
    """`opencode.db` for `opencode.db/ses_ID`, which names one of OpenCode's sessions. Else None."""
    is_session = path.name.startswith("ses_") and os.path.isfile(path.parent)  # noqa: PTH113
    return path.parent if is_session else None


def runs_named(name: str) -> tuple[str, list[Run]]:
    """Like `files_named`, but reads the files: one run for each process that wrote under the id."""
    index = trace_index(name)
    id, files = files_named(name, index if name in index else trace_index())
    return id, [run for file in files for run in _read(file, id)]


def files_named(name: str, index: dict[str, list[Path]]) -> tuple[str, list[Path]]:
    """The one trace id that `name` is or begins, with any `~N` kept on it, and that id's files.

    Case counts only if some id matches in case. It is an error if no id matches, or several do.
    """
    folder = settings.current().dir
    prefix, age = (name, "") if name in index else _ID_AND_AGE.findall(name)[0]
    if prefix not in index and stem_for(prefix) in index:  # none of its files can be read
        return name, index[stem_for(prefix)]
    ids = [prefix] if prefix in index else sorted(id for id in index if id.startswith(prefix))
    ids = ids or sorted(id for id in index if id.casefold().startswith(prefix.casefold()))
    if not ids:
        advice = suggestion(prefix, index)
        raise CtxtraceError(f"{name!r} is not a file, a folder or the id of a trace in {folder}.{advice}")
    if len(ids) > 1:
        listed = ", ".join(ids[:_MAX_LISTED_IDS]) + (" and others" if len(ids) > _MAX_LISTED_IDS else "")
        raise CtxtraceError(f"{name!r} begins {len(ids)} trace ids: {listed}. Give more of the id.")
    return ids[0] + ("" if age == "~0" else age), index[ids[0]]


def is_id(name: str) -> bool:
    """Whether a trace in the trace folder has exactly this id."""
    return name in trace_index(name)


def has_several_traces() -> bool:
    """Whether the trace folder holds more than one trace. It goes by the files' names, and opens none."""
    stems = set()
    for path in settings.current().dir.rglob(_TRACE_FILES):
        if path.parent.name != RESENT_FOLDER:
            stems.add(stem_in(path) or path.name)
        if len(stems) > 1:
            return True
    return False


def recent_runs() -> Iterator[list[Run]]:
    """The trace folder's runs in batches, those last written to first.

    A file that gives no step comes with the newest run if it has that run's id or was written after it.
    """
    resent = settings.current().dir / RESENT_FOLDER
    index = {id: files for id, files in trace_index().items() if files[0].parent != resent}
    written = {id: max(file.stat().st_mtime for file in files) for id, files in index.items()}
    stepless: list[tuple[float, Run]] = []
    while written:
        # A checkout makes all file times alike, so within a batch the calls' own times decide.
        since = max(written.values()) - _FILE_TIME_SLACK
        files = [(id, file) for id, time in written.items() if time >= since for file in index[id]]
        written = {id: time for id, time in written.items() if time < since}
        batch = [(file.stat().st_mtime, run) for id, file in files for run in _read(file, id)]
        stepless += [(time, run) for time, run in batch if not run.calls]
        if with_steps := [(time, run) for time, run in batch if run.calls]:
            newest_time, newest = max(with_steps, key=lambda timed: timed[1].calls[-1].time)
            related = [run for time, run in stepless if run.id == newest.id or time >= newest_time]
            yield [run for _, run in with_steps] + related
            stepless = []
    if stepless:
        yield [run for _, run in stepless]


def trace_index(wanted: str | None = None) -> dict[str, list[Path]]:
    """The files under the trace folder, by trace id. A damaged one whose id is lost goes by its name.

    With a `wanted` id, the files whose names say that they have another id are left out, unopened.
    """
    folder = settings.current().dir
    if not folder.is_dir():
        return {}
    index: dict[str, list[Path]] = {}
    damaged = []
    paths: Iterable[Path] = folder.rglob(_TRACE_FILES)
    if wanted is not None:
        stems = None, stem_for(wanted)
        paths = (path for path in paths if stem_in(path) in stems)
    for path in sorted(paths):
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
    """The trace headers in a file, which has several if files were joined with `cat`. Parses little else.

    Empty unless the first line that is not blank is a header.
    """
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
    """The runs in a trace file. An unreadable file gives one run with this id, a gap and no call."""
    try:
        with lines_at(path, any_size=True) as lines:
            runs = list(read_runs(lines, str(path)))
    except Unreadable as error:
        return [unread_run(path, error, id)]
    for run in runs:
        run.gaps += lines.gaps
    return runs

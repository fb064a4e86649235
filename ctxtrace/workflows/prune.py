"""Removes old traces from a folder, and spares any that may still be being written. See docs/stats.md."""

import logging
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import files_under, runs_at
from ctxtrace.store import FORMAT
from ctxtrace.store.find import headers_in
from ctxtrace.store.liveness import has_ended
from ctxtrace.store.names import stem_in
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.traces.many.bundles import filed_runs, group_files

LONGEST_PAUSE = 3600
"""Seconds that a run may spend between two calls."""
LONGEST_CALL = 24 * 3600
"""Seconds that a call may await its outcome."""

_log = logging.getLogger("ctxtrace")


class TraceFile(NamedTuple):
    """One of ctxtrace's own trace files, as it was when the folder was scanned."""

    path: Path
    size: int
    """In bytes."""
    written: float
    """When it was last modified, in seconds since the epoch."""
    ids: list[str]
    """The trace id of each of its headers."""
    has_ended: bool
    """Every process that wrote to it is known to have ended."""


class FileGroup(NamedTuple):
    """Trace files that are kept or removed together: one run's, or those of runs that share a file."""

    ids: list[str]
    files: list[TraceFile]

    @property
    def size(self) -> int:
        """The total size of the files, in bytes."""
        return sum(file.size for file in self.files)

    @property
    def written(self) -> float:
        """When any of the files was last modified."""
        return max(file.written for file in self.files)


@dataclass(slots=True)
class Pruning:
    """What `prune_folder` did, or in a dry run what it would do."""

    removed: list[FileGroup] = field(default_factory=list)
    in_use: list[FileGroup] = field(default_factory=list)
    """The groups of files that are over a limit, but were spared because they may still be being written."""
    failed: list[FileGroup] = field(default_factory=list)
    """The groups in which a file could not be removed."""
    traces_left: int = 0
    size_left: int = 0
    """In bytes."""


def prune_folder(name: str | None, older_than: float | None, max_size: int | None, dry_run: bool) -> Pruning:
    """Removes traces, oldest first, until none is `older_than` seconds and the rest fit in `max_size` bytes.

    A `name` of None means the trace folder, and a limit of None does not apply. Files in use are spared.
    """
    folder = settings.current().dir if name is None else Path(name)
    # An empty name, as from an unset shell variable, must not mean the working folder.
    if name is not None and not (name and folder.is_dir()):
        raise CtxtraceError(f"{name!r} is not a folder.")
    if folder.is_symlink():
        target = folder.resolve()
        raise CtxtraceError(f"{folder} is a symbolic link, and prune follows none. It leads to {target}.")
    groups = sorted(_stored_in(folder), key=lambda group: group.written)
    result = Pruning(traces_left=sum(len(g.ids) for g in groups), size_left=sum(g.size for g in groups))
    now = time.time()
    for group in groups:
        is_old = older_than is not None and now - group.written >= older_than
        is_over_size = max_size is not None and result.size_left > max_size
        if not (is_old or is_over_size):
            break
        if any(_may_grow(file, now) for file in group.files) or any(map(_has_changed, group.files)):
            result.in_use.append(group)
        elif dry_run or _remove(group):
            result.removed.append(group)
            result.traces_left -= len(group.ids)
            result.size_left -= group.size
        else:
            result.failed.append(group)
    return result


def _stored_in(folder: Path) -> Iterator[FileGroup]:
    """The trace files in a folder and its subfolders, in the groups that must be kept or removed together."""
    found = files_under(str(folder), with_resent=True)
    files = {path: file for path in found if (file := _trace_file(path))}
    for paths in group_files((path, file.ids) for path, file in files.items()):
        if len(paths) == len(files[paths[0]].ids) == 1:
            yield FileGroup(files[paths[0]].ids, [files[paths[0]]])
            continue
        # Files with one id may hold separate runs, such as `ID` and `ID~1`. Only reading them tells.
        try:
            runs = filed_runs({path: runs_at(str(path)) for path in paths})
        except CtxtraceError as error:
            _log.warning("%s The files that share its id are left alone.", error)
            continue
        run_ids: dict[Path, list[str]] = {path: [] for path in paths}
        for filed in runs:
            for path in filed.files:
                run_ids[path].append(filed.run.id)
        for together in group_files(run_ids.items()):
            ids = [id for path in together for id in run_ids[path]] or files[together[0]].ids
            yield FileGroup(list(dict.fromkeys(ids)), [files[path] for path in together])


def _trace_file(path: Path) -> TraceFile | None:
    """Reads a trace file's size, time and headers. None for any file that must be left alone.

    That includes a trace that was compressed or given another extension: somebody meant to keep it.
    """
    if path.suffix.lower() != ".jsonl":
        return None
    _log.info("reading: %s", path.name)
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            return None
        if not status.st_size and stem_in(path):  # a failed first write leaves an empty trace file
            return TraceFile(path, 0, status.st_mtime, [path.stem], has_ended=False)
        with lines_at(path, any_size=True) as lines:
            headers = [] if lines.is_packed else headers_in(lines)
    except FileNotFoundError:
        return None
    except (OSError, Unreadable) as error:
        _log.warning("%s It is left alone.", error)
        return None
    if other := next((header for header in headers if header["ctxtrace"] != FORMAT), None):
        _log.warning("%s is in trace format %s, and is left alone.", path, other["ctxtrace"])
    if other or not headers:
        return None
    ids = [header["trace"] for header in headers]
    return TraceFile(path, status.st_size, status.st_mtime, ids, all(map(has_ended, headers)))


def _may_grow(file: TraceFile, now: float) -> bool:
    """Whether a process may still append to the file, judged by how long ago it was last written."""
    idle_seconds = now - file.written
    if file.has_ended or idle_seconds >= LONGEST_CALL:
        return False
    if idle_seconds >= LONGEST_PAUSE:
        with suppress(CtxtraceError):
            calls = (call for run in runs_at(str(file.path)) for call in run.calls)
            # Only a request can be waiting for a provider. Other calls get their outcome at once or never.
            return any(call.outcome is None and call.shape == "request" for call in calls)
    return True


def _has_changed(file: TraceFile) -> bool:
    """Whether the file was modified after it was scanned. Scanning a large folder takes a while."""
    try:
        status = file.path.lstat()
    except FileNotFoundError:
        return False
    return (status.st_size, status.st_mtime) != (file.size, file.written)


def _remove(group: FileGroup) -> bool:
    """Deletes the group's files. Warns and returns False at the first that cannot be deleted."""
    try:
        for file in group.files:
            file.path.unlink(missing_ok=True)
    except OSError as error:
        _log.warning("%s cannot be removed: %s.", error.filename, error.strerror)
        return False
    return True

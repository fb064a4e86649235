"""Which of a folder's traces to remove. docs/stats.md states the rules."""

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
from ctxtrace.traces.many.bundles import bundled, filed_runs

LONGEST_PAUSE = 3600
"""Seconds that a run may spend between two calls."""
LONGEST_CALL = 24 * 3600
"""Seconds that a call may await its outcome."""

_log = logging.getLogger("ctxtrace")


class File(NamedTuple):
    path: Path
    size: int
    written: float
    ids: list[str]
    has_ended: bool
    """Every process that wrote to it is known to have."""


class Stored(NamedTuple):
    """Files that stay or go together: one run's, or those of runs that share a file."""

    ids: list[str]
    files: list[File]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def written(self) -> float:
        return max(file.written for file in self.files)


@dataclass(slots=True)
class Pruning:
    removed: list[Stored] = field(default_factory=list)
    in_use: list[Stored] = field(default_factory=list)
    """Over a limit, and perhaps still being written."""
    failed: list[Stored] = field(default_factory=list)
    traces_left: int = 0
    size_left: int = 0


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
    stored = sorted(_stored_in(folder), key=lambda each: each.written)
    result = Pruning(traces_left=sum(len(each.ids) for each in stored), size_left=sum(s.size for s in stored))
    now = time.time()
    for each in stored:
        is_old = older_than is not None and now - each.written >= older_than
        if not (is_old or (max_size is not None and result.size_left > max_size)):
            break
        if any(_may_grow(file, now) for file in each.files) or any(map(_has_changed, each.files)):
            result.in_use.append(each)
        elif dry_run or _remove(each):
            result.removed.append(each)
            result.traces_left -= len(each.ids)
            result.size_left -= each.size
        else:
            result.failed.append(each)
    return result


def _stored_in(folder: Path) -> Iterator[Stored]:
    files = {path: file for path in files_under(str(folder)) if (file := _own(path))}
    for paths in bundled((path, file.ids) for path, file in files.items()):
        if len(paths) == len(files[paths[0]].ids) == 1:
            yield Stored(files[paths[0]].ids, [files[paths[0]]])
            continue
        try:
            filed = filed_runs({path: runs_at(str(path)) for path in paths})
        except CtxtraceError as error:
            _log.warning("%s The files that share its id are left alone.", error)
            continue
        held: dict[Path, list[str]] = {path: [] for path in paths}
        for each in filed:
            for path in each.files:
                held[path].append(each.run.id)
        for together in bundled(held.items()):
            ids = [id for path in together for id in held[path]] or files[together[0]].ids
            yield Stored(list(dict.fromkeys(ids)), [files[path] for path in together])


def _own(path: Path) -> File | None:
    """Read as it lies: a trace that somebody compressed or gave another extension was put by on purpose."""
    if path.suffix.lower() != ".jsonl":
        return None
    _log.info("reading: %s", path.name)
    try:
        if not stat.S_ISREG((status := path.lstat()).st_mode):
            return None
        if not status.st_size and stem_in(path):  # all that a failed first write leaves
            return File(path, 0, status.st_mtime, [path.stem], has_ended=False)
        with lines_at(path, any_size=True) as lines:
            headers = [] if lines.is_gzip else headers_in(lines)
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
    return File(path, status.st_size, status.st_mtime, ids, all(map(has_ended, headers)))


def _may_grow(file: File, now: float) -> bool:
    quiet = now - file.written
    if file.has_ended or quiet >= LONGEST_CALL:
        return False
    if quiet >= LONGEST_PAUSE:
        with suppress(CtxtraceError):
            calls = (call for run in runs_at(str(file.path)) for call in run.calls)
            # Only a request can be on its way to a provider. Other dumps have their outcome at once or never.
            return any(call.outcome is None and call.shape == "request" for call in calls)
    return True


def _has_changed(file: File) -> bool:
    """Since it was judged, which in a large folder is a while ago."""
    try:
        status = file.path.lstat()
    except FileNotFoundError:
        return False
    return (status.st_size, status.st_mtime) != (file.size, file.written)


def _remove(stored: Stored) -> bool:
    try:
        for file in stored.files:
            file.path.unlink(missing_ok=True)
    except OSError as error:
        _log.warning("%s cannot be removed: %s.", error.filename, error.strerror)
        return False
    return True

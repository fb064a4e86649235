"""Resolves references to files, reads a group of files as runs, and finds a reference that opens a run."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import files_under, is_loss, runs_at
from ctxtrace.model import Run
from ctxtrace.store import find
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.traces.load import split_step, warn_of_gaps
from ctxtrace.traces.many.bundles import filed_runs
from ctxtrace.values.grouping import grouped

_FILE_WEIGHT = 8 << 10
"""The fixed cost of reading a file, however small, as a number of bytes of text."""


class Wanted(NamedTuple):
    """What is to be read from one file."""

    weight: int
    """The work of reading it, in bytes."""
    is_named: bool = False
    """It was named explicitly, not found in a folder, so warn if it is not a log."""
    only: frozenset[str] | None = None
    """The ids of the runs to count. None means all."""


class Place(NamedTuple):
    """Where a run was found."""

    id: str
    """The run's id, with any `~N`."""
    written_id: str
    """The id as it stands in the files, without `~N`."""
    files: list[Path]
    """The files that hold this run."""
    namesakes: list[Path]
    """The files of every run with the same written id. Together they decide the `~N`."""
    is_alone: bool
    """The run has one file, which holds no other run."""


def wanted_by(refs: Sequence[str]) -> dict[Path, Wanted]:
    """The files that the references lead to, each once. No references means the whole trace folder."""
    folder = settings.current().dir
    index: dict[str, list[Path]] = {}
    wanted: dict[Path, Wanted] = {}
    first_names: dict[str, Path] = {}
    if not refs and folder.is_dir():
        refs = [str(folder)]
    for ref in dict.fromkeys(refs):
        if not find.is_path(ref):
            if split_step(ref)[1] is not None:
                raise CtxtraceError(f"stats counts whole runs, and {ref} is one step.")
            index = index or find.trace_index()
            id, files = find.files_named(ref, index)
            only, is_named = frozenset({id}), True
        elif ref != "-" and Path(ref).is_dir():
            files, only, is_named = list(files_under(ref)), None, False
        else:
            files, only, is_named = [Path(ref)], None, True
        for file in files:
            file = first_names.setdefault(os.path.realpath(file), file) if len(refs) > 1 else file
            old = wanted.get(file, Wanted(_weight(file), only=frozenset()))
            ids = None if only is None or old.only is None else only | old.only
            wanted[file] = Wanted(old.weight, old.is_named or is_named, ids)
    return wanted


def is_stream(file: Path) -> bool:
    """Whether the file is standard input or a pipe, which only this process can read, and only once."""
    return str(file) == "-" or file.is_fifo() or str(file).startswith(("/dev/fd/", "/dev/stdin"))


def ids_in(file: Path) -> list[str]:
    """The ids of the runs in a file, from a trace's headers or else by importing the log.

    Empty if the file cannot be read. That is reported later, when its runs are read.
    """
    with suppress(Exception):
        with suppress(Unreadable), lines_at(file) as lines:  # a log in a zip has no lines
            if headers := find.headers_in(lines):
                return [header["trace"] for header in headers]
        return [run.id for run in runs_at(str(file))]
    return []


def read_together(files: dict[Path, Wanted], skipped: list[str]) -> Iterator[tuple[Run, Place]]:
    """Yields the wanted runs of a group of files, and adds to `skipped` why any file cannot be read.

    No reference to a yielded run is kept, so that the caller can free it. Raises if a run that was
    asked for by id is missing, unless a skipped file may explain that.
    """
    filed = filed_runs({file: _parts_in(file, wanted, skipped) for file, wanted in files.items()})
    namesakes = grouped((each.id, file) for each in filed for file in each.files)
    runs_per_file = Counter(file for each in filed for file in each.files)
    wanted_ids = {id for wanted in files.values() for id in wanted.only or ()}
    if not skipped and (missing := wanted_ids - {each.run.id for each in filed}):
        raise CtxtraceError(f"there is no run {min(missing)}: that id has {len(filed)} with steps.")
    filed.reverse()
    while filed:
        run, id, own_files = filed.pop()
        selections = (files[file].only for file in own_files)
        if any(ids is None or run.id in ids for ids in selections):
            is_alone = len(own_files) == runs_per_file[own_files[0]] == 1
            yield run, Place(run.id, id, own_files, namesakes[id], is_alone)


def ref_of(place: Place, index: dict[str, list[Path]]) -> tuple[str | None, bool]:
    """A reference that opens the run, and whether it opens that run alone.

    The reference is the run's id if that leads to the same files in `index`, else a path. None for a stream.
    """
    if any(map(is_stream, place.files)):
        return None, False
    known = {file.resolve() for file in index.get(place.written_id, ())}
    is_plain = place.id.isprintable() and place.id[:1] not in ("", "-") and not find.is_path(place.id)
    is_taken = place.id != place.written_id and place.id in index
    if is_plain and not is_taken and known == {file.resolve() for file in place.namesakes}:
        return place.id, True
    path = Path(os.path.commonpath([file.absolute() for file in place.files]))
    ref = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return (f".{os.sep}{ref}" if ref.startswith("-") else ref), place.is_alone


def _parts_in(file: Path, wanted: Wanted, skipped: list[str]) -> list[Run]:
    """The parts of runs in a file. Empty if it cannot be read.

    The reason is then added to `skipped`, unless the file is just an unrelated one in a folder.
    """
    try:
        parts = runs_at(str(file))
    except Unreadable as error:
        if wanted.is_named or is_loss(file, error) or _is_broken_jsonl(file):
            skipped.append(str(error))
        return []
    except Exception as error:
        is_explained = isinstance(error, CtxtraceError)
        skipped.append(str(error) if is_explained else f"{file} cannot be read: {error!r}.")
        return []
    warn_of_gaps(parts)
    return parts


def _is_broken_jsonl(file: Path) -> bool:
    """Whether the file has a trace's extension, and does not start like another program's JSON Lines."""
    if file.suffix.lower() != ".jsonl":
        return False
    with suppress(CtxtraceError), lines_at(file) as lines:
        first = next((line.strip() for line in lines if not line.isspace()), "{}")
        return first[0] + first[-1] not in ("{}", "[]")
    return True


def _weight(file: Path) -> int:
    """The work of reading a file, in bytes."""
    with suppress(OSError):
        return _FILE_WEIGHT + file.stat().st_size
    return _FILE_WEIGHT

"""From references to the sets of files that must be read together, and from a run back to a reference."""

import os
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import files_under, is_loss, runs_at
from ctxtrace.model import Run
from ctxtrace.store import find
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.traces.load import split_step, warn_of
from ctxtrace.traces.many.bundles import Filed, filed_runs

STDIN = Path("-")
_FILE_WEIGHT = 8 << 10
"""What a trace costs however small it is, in bytes of text."""


class Wanted(NamedTuple):
    """Of a file."""

    weight: int
    is_named: bool = False
    """It was asked for by its name, so it is worth a word if it is no log."""
    only: frozenset[str] | None = None
    """The ids of the runs to count, if not all."""


class Place(NamedTuple):
    """Where a run was found."""

    id: str
    written_id: str
    files: list[Path]
    """Its own."""
    namesakes: list[Path]
    """Those of every run under that id, which decide its `~N`."""
    is_alone: bool
    """It has one file, which holds no other run."""


def wanted_by(refs: Sequence[str]) -> dict[Path, Wanted]:
    """Each file once, by however many references and names it is reached."""
    folder = settings.current().dir
    index: dict[str, list[Path]] = {}
    wanted: dict[Path, Wanted] = {}
    first_names: dict[str, Path] = {}
    for ref in dict.fromkeys(refs or [str(folder)] * folder.is_dir()):
        if not find.is_path(ref):
            if split_step(ref)[1] is not None:
                raise CtxtraceError(f"stats counts whole runs, and {ref} is one step.")
            id, files = find.files_named(ref, index := index or find.trace_index())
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
    """It can be read only once, and only by this process."""
    return file == STDIN or file.is_fifo() or str(file).startswith(("/dev/fd/", "/dev/stdin"))


def ids_in(file: Path) -> list[str]:
    """A trace's headers tell; another tool's log must be imported. A bad file is reported later."""
    with suppress(Exception):
        with lines_at(file) as lines:
            if headers := find.headers_in(lines):
                return [header["trace"] for header in headers]
        return [run.id for run in runs_at(str(file))]
    return []


def read_together(files: dict[Path, Wanted], skipped: list[str]) -> Iterator[tuple[Run, Place]]:
    """The wanted runs, each let go once it has been taken. Adds to `skipped` what cannot be read."""
    filed = filed_runs({file: _parts_in(file, wanted, skipped) for file, wanted in files.items()})
    namesakes: dict[str, list[Path]] = {}
    held = dict.fromkeys(files, 0)
    for each in filed:
        namesakes.setdefault(each.id, []).extend(each.files)
        for file in each.files:
            held[file] += 1
    _require({id for wanted in files.values() for id in wanted.only or ()}, filed, skipped)
    filed.reverse()
    while filed:
        run, id, own = filed.pop()
        if any((only := files[file].only) is None or run.id in only for file in own):
            yield run, Place(run.id, id, own, namesakes[id], len(own) == held[own[0]] == 1)


def ref_of(place: Place, index: dict[str, list[Path]]) -> tuple[str | None, bool]:
    """A reference that opens it, and whether that opens it alone or with other runs. None for a stream."""
    if any(map(is_stream, place.files)):
        return None, False
    known = {file.resolve() for file in index.get(place.written_id, ())}
    is_plain = place.id.isprintable() and place.id[:1] not in "-" and not find.is_path(place.id)
    is_taken = place.id != place.written_id and place.id in index
    if is_plain and not is_taken and known == {file.resolve() for file in place.namesakes}:
        return place.id, True
    path = Path(os.path.commonpath([file.absolute() for file in place.files]))
    ref = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return f".{os.sep}" * ref.startswith("-") + ref, place.is_alone


def _require(ids: Set[str], filed: list[Filed], skipped: list[str]) -> None:
    if not skipped and (missing := ids - {each.run.id for each in filed}):
        raise CtxtraceError(f"there is no run {min(missing)}: that id has {len(filed)} with steps.")


def _parts_in(file: Path, wanted: Wanted, skipped: list[str]) -> list[Run]:
    try:
        parts = runs_at(str(file))
    except Unreadable as error:
        if wanted.is_named or is_loss(file, error) or _is_broken_jsonl(file):
            skipped.append(str(error))
        return []
    except Exception as error:
        skipped.append(
            str(error) if isinstance(error, CtxtraceError) else f"{file} cannot be read: {error!r}."
        )
        return []
    warn_of(parts)
    return parts


def _is_broken_jsonl(file: Path) -> bool:
    """It has a trace's extension, and does not start like another program's JSON Lines."""
    if file.suffix.lower() != ".jsonl":
        return False
    with suppress(CtxtraceError), lines_at(file) as lines:
        first = next((line.strip() for line in lines if not line.isspace()), "{}")
        return first[0] + first[-1] not in ("{}", "[]")
    return True


def _weight(file: Path) -> int:
    with suppress(OSError):
        return _FILE_WEIGHT + file.stat().st_size
    return _FILE_WEIGHT

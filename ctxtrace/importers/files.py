"""The runs in a file or a folder, whoever wrote them."""

import logging
import os
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.log import WRONG_SHAPE, Log
from ctxtrace.model import Run
from ctxtrace.store import BASELINE_KEY
from ctxtrace.store.damaged import looks_like_trace, unread_run
from ctxtrace.store.opening import Lines, Unreadable, lines_at
from ctxtrace.store.read import NotATrace, Unusable, read_runs

_OWN_HEADER = re.compile(r'\s*\{.{0,2000}"ctxtrace":\s*\d')
_BASELINE_HEADER = re.compile(rf'\s*+\{{?\s*+"{BASELINE_KEY}"\s*:')
_OPENING_LINES = 6
"""Blank lines, or the marker of a merge conflict, may stand ahead of a baseline's header."""
_NEVER_LOGS = frozenset({".git", "node_modules", "site-packages", "__pycache__", "lost+found"})


class _NoCalls(NotATrace):
    """Sound JSON in which no importer finds a model call."""


def runs_at(path: str) -> list[Run]:
    """`-` is standard input. In a folder, files that are no log are passed over."""
    if path == "-" or not Path(path).is_dir():
        return _runs_in(None if path == "-" else Path(path))
    return [run for file in files_under(path) for run in runs_if_log(file)]


def runs_if_log(file: Path) -> list[Run]:
    """No run for an unrelated file. A trace or a log that cannot be read gives one with a gap and no call."""
    logging.getLogger("ctxtrace").info("reading: %s", file.name)
    try:
        return _runs_in(file)
    except Unreadable as error:
        return [unread_run(file, error)] if is_loss(file, error) else []


def is_loss(file: Path, error: Unreadable) -> bool:
    """Whether a file that failed with this error is a trace or a log, or a folder that may hold some."""
    if isinstance(error, Unusable) or os.path.isdir(file) or looks_like_trace(file):  # noqa: PTH112
        return True
    from ctxtrace.importers.damaged import looks_like_log

    return not isinstance(error, _NoCalls) and looks_like_log(file)


def is_baseline(file: Path) -> bool:
    """Whether it opens as one, whatever damage follows."""
    try:
        with lines_at(file) as lines:
            return any(map(_BASELINE_HEADER.match, _opening(lines)))
    except Unreadable:
        return False


def files_under(folder: str) -> Iterator[Path]:
    """Each file, and then each folder that may not be listed, so that reading it reports the cause."""
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(set(folders) - _NEVER_LOGS)
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))
    yield from (Path(error.filename) for error in errors if isinstance(error, PermissionError))


def _runs_in(path: Path | None) -> list[Run]:
    with lines_at(path) as lines:
        try:
            runs = _runs_from(lines, path)
        except CtxtraceError as error:
            if lines.gaps:  # the cause, where the error is only its effect
                kind = Unreadable if isinstance(error, NotATrace) else type(error)
                raise kind(" ".join(lines.gaps)) from None
            raise
    for run in runs:
        run.gaps += lines.gaps
    return runs


def _runs_from(lines: Lines, path: Path | None) -> list[Run]:
    name = str(path or "standard input")
    if not (opening := _opening(lines)):
        raise NotATrace(f"{name} is empty.")
    if any(map(_BASELINE_HEADER.match, opening)):
        from ctxtrace.store.baseline.read import read_baseline

        runs = read_baseline("".join(chain(opening, lines)), name)
        for run in runs:
            run.file = path
        return runs
    if _OWN_HEADER.match(opening[0]):
        return list(read_runs(chain(opening, lines), name))
    return _imported(Log(chain(opening, lines), name, path))


def _opening(lines: Iterator[str]) -> list[str]:
    """The first few lines, from the first that is not blank."""
    return list(islice(dropwhile(str.isspace, lines), _OPENING_LINES))


def _imported(log: Log) -> list[Run]:
    from ctxtrace.importers.formats import IMPORTERS

    importer = next((each for each in IMPORTERS if any(map(each.recognises, log.head))), None)
    if importer is None:
        if any(isinstance(record, dict) and BASELINE_KEY in record for record in log.head):
            raise CtxtraceError(
                f"{log.name} is a baseline whose keys were reordered, and their order is part of it. "
                "Restore it, or delete it and write it again."
            )
        if log.gaps:
            raise NotATrace(
                f"{log.name} is not a ctxtrace trace or a log: some of it is damaged, "
                "and the rest is in no known format."
            )
        raise _NoCalls(f"{log.name} is not a ctxtrace trace or a log: its JSON is in no known format.")
    try:
        found = list(importer.runs(log))
    except WRONG_SHAPE as error:
        raise Unusable(
            f"{log.name} looks like a log ({importer.FORMAT}), but is damaged: {error!r}."
        ) from error
    except RecursionError:
        raise Unusable(f"{log.name} holds JSON text that is nested too deeply.") from None
    if not (runs := [run for run in found if run.calls]):
        message = f"{log.name} looks like a log ({importer.FORMAT}), but holds no model call."
        if gaps := [*log.gaps, *(gap for run in found for gap in run.gaps)]:
            raise Unusable(" ".join([message, *gaps]))
        raise _NoCalls(message)
    runs[0].problems += log.problems
    if empty := [run.id for run in found if not run.calls]:
        runs[0].problems.append(f"{log.name}: no model call in {len(empty)} of its runs, such as {empty[0]}.")
    # A damaged record may have belonged to any of the runs.
    shared = [*log.gaps, *(gap for run in found if not run.calls for gap in run.gaps)]
    for run in runs:
        run.file = log.path
        run.gaps += shared
    return runs

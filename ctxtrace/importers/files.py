"""Reads the runs in a file or a folder: ctxtrace's own traces, baselines and other tools' logs."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path

from ctxtrace.caching import cache_scope
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers import unsupported
from ctxtrace.importers.containers.cassette import cassette_as_json, starts_cassette
from ctxtrace.importers.containers.eval_archive import eval_lines, is_eval_archive
from ctxtrace.importers.containers.opencode_db import is_database, session_lines
from ctxtrace.importers.log import WRONG_SHAPE, Log
from ctxtrace.model import Run
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store import BASELINE_KEY
from ctxtrace.store.damaged import looks_like_trace, unread_run
from ctxtrace.store.names import RESENT_FOLDER
from ctxtrace.store.opening import Lines, Unreadable, lines_at, small_file
from ctxtrace.store.read import NotATrace, UnreadableTrace, read_runs, read_sound_run

_OWN_HEADER = lazy_pattern(r'\s*\{.{0,2000}"ctxtrace"\s*:\s*\d')
"""The first line of a trace, such as `{"ctxtrace": 1, "trace": "order-42", ...`."""
_BASELINE_HEADER = lazy_pattern(rf'\s*+\{{?\s*+"{BASELINE_KEY}"\s*:')
"""A line that starts with a baseline's first key, `"ctxtrace_baseline":`, with or without a `{` before it."""
_OPENING_LINES = 6
"""How many lines may hold a baseline's header. Blank lines or a merge conflict's marker may come first."""
_NEVER_LOGS = frozenset({".git", "node_modules", "site-packages", "__pycache__", "lost+found"})
"""Folders that are not searched."""


class _NoCalls(NotATrace):
    """The file is valid JSON, but no importer finds a model call in it."""


def runs_at(path: str) -> list[Run]:
    """The runs in a file, in a folder or, for `-`, on standard input.

    A single file that cannot be read raises an error. In a folder, each file is read with `runs_if_log`.
    """
    if path == "-" or not Path(path).is_dir():
        return _runs_in(None if path == "-" else Path(path))
    with cache_scope():  # the files of one run may share their pieces
        return [run for file in files_under(path) for run in runs_if_log(file)]


def runs_if_log(file: Path) -> list[Run]:
    """The runs in a file that may be neither a trace nor a log, in which case there are none.

    A trace or a log that cannot be read gives one run with a gap and no call.
    """
    logging.getLogger("ctxtrace").info("reading: %s", file.name)
    try:
        return _runs_in(file)
    except Unreadable as error:
        return [unread_run(file, error)] if is_loss(file, error) else []


def is_loss(file: Path, error: Unreadable) -> bool:
    """Whether a file that failed with this error is a trace or a log, or a folder that may hold some."""
    if isinstance(error, UnreadableTrace) or os.path.isdir(file) or looks_like_trace(file):  # noqa: PTH112
        return True
    from ctxtrace.importers.damaged import looks_like_log

    return not isinstance(error, _NoCalls) and looks_like_log(file)


def is_baseline(file: Path) -> bool:
    """Whether a file starts like a baseline, even if the rest is damaged."""
    try:
        with lines_at(file) as lines:
            return any(map(_BASELINE_HEADER.match, _opening(lines)))
    except Unreadable:
        return False


def files_under(folder: str, with_resent: bool = False) -> Iterator[Path]:
    """Every file under a folder, sorted by name within each subfolder.

    Subfolders that may not be listed come last, so that the attempt to read one reports the cause.
    The traces of `rerun` and `why` are passed over, unless `with_resent` is set.
    """
    return map(Path, paths_under(folder, with_resent))


def paths_under(folder: str, with_resent: bool = False) -> Iterator[str]:
    """Like `files_under`, as plain strings. Making a `Path` takes longer than finding the file."""
    errors: list[OSError] = []
    skipped = _NEVER_LOGS if with_resent else _NEVER_LOGS | {RESENT_FOLDER}
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(set(folders) - skipped)
        yield from filter(os.path.isfile, (os.path.join(parent, name) for name in sorted(names)))  # noqa: PTH118
    yield from (error.filename for error in errors if isinstance(error, PermissionError))


def _runs_in(path: Path | None) -> list[Run]:
    """The runs in one file, or on standard input for None. Lines that cannot be read become their gaps."""
    if path and path.suffix == ".jsonl":
        if run := read_sound_run(small_file(path), str(path)):
            return [run]
    elif path:
        if is_eval_archive(path):
            return _runs_in_archive(path)
        if is_database(path):
            return _imported(Log(session_lines(path), str(path), path))
    with lines_at(path) as lines:
        try:
            runs = _runs_from(lines, path)
        except CtxtraceError as error:
            if lines.gaps:  # the skipped lines are the real cause, so report those
                kind = Unreadable if isinstance(error, NotATrace) else type(error)
                raise kind(" ".join(lines.gaps)) from None
            raise
    for run in runs:
        run.gaps += lines.gaps
    return runs


def _runs_in_archive(path: Path) -> list[Run]:
    """The runs in an Inspect `.eval` file. Samples that cannot be unpacked become their gaps."""
    gaps: list[str] = []
    try:
        runs = _imported(Log(eval_lines(path, gaps), str(path), path))
    except CtxtraceError:
        if gaps:
            raise UnreadableTrace(" ".join(gaps)) from None
        raise
    for run in runs:
        run.gaps += gaps
    return runs


def _runs_from(lines: Lines, path: Path | None) -> list[Run]:
    """Read the lines as a baseline, a trace or another tool's log, depending on how they start."""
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
    if what := unsupported.text_format(opening[0]):
        raise _NoCalls(_refusal(name, what))
    if starts_cassette(opening):
        return _imported(Log([cassette_as_json("".join(chain(opening, lines)), name)], name, path))
    return _imported(Log(chain(opening, lines), name, path))


def _opening(lines: Iterator[str]) -> list[str]:
    """The first few lines, from the first that is not blank."""
    return list(islice(dropwhile(str.isspace, lines), _OPENING_LINES))


def _imported(log: Log) -> list[Run]:
    """The runs that have calls, from the first importer that recognises the log. Raises if none has."""
    from ctxtrace.importers.formats import IMPORTERS

    if what := next(filter(None, map(unsupported.look_alike, log.head)), None):
        raise UnreadableTrace(_refusal(log.name, what))
    if what := unsupported.part_of_log(log.head):
        raise _NoCalls(f"{log.name} is {what}.")
    importer = next((each for each in IMPORTERS if any(map(each.recognises, log.head))), None)
    if importer is None:
        if any(isinstance(record, dict) and BASELINE_KEY in record for record in log.head):
            raise CtxtraceError(
                f"{log.name} is a baseline whose keys were reordered, and their order is part of it. "
                "Restore it, or delete it and write it again."
            )
        if any(isinstance(record, dict) and {"ctxtrace", "trace"} <= record.keys() for record in log.head):
            raise UnreadableTrace(
                f"{log.name} looks like a trace, but its header was changed or its lines were reformatted. "
                "A trace has one JSON object on each line, with the header first."
            )
        if what := next(filter(None, map(unsupported.other_format, log.head)), None):
            raise _NoCalls(_refusal(log.name, what))
        unrecognised = f"{log.name} is not a ctxtrace trace or a log"
        if log.gaps:
            raise NotATrace(f"{unrecognised}: some of it is damaged, and the rest is in no known format.")
        raise _NoCalls(f"{unrecognised}: its JSON is in no known format.")
    recognised = f"{log.name} looks like a log ({importer.FORMAT})"
    try:
        all_runs = list(importer.runs(log))
    except WRONG_SHAPE as error:
        raise UnreadableTrace(f"{recognised}, but is damaged: {error!r}.") from error
    except RecursionError:
        raise UnreadableTrace(f"{log.name} holds JSON text that is nested too deeply.") from None
    runs = [run for run in all_runs if run.calls]
    empty = [run for run in all_runs if not run.calls]
    # A damaged record may have belonged to any of the runs.
    shared_gaps = [*log.gaps, *(gap for run in empty for gap in run.gaps)]
    if not runs:
        has_usage, verdict = _counts_input_tokens(log), "but holds no model call."
        if has_usage or log.unknown:
            verdict = "but if it holds model calls, they are in a form that ctxtrace cannot read."
        message = " ".join([f"{recognised}, {verdict}", *shared_gaps, *log.problems])
        # Among a test suite's cassettes, those of embeddings or of token counting are no loss.
        is_lost = shared_gaps or (has_usage and importer.FORMAT != "vcrpy")
        raise UnreadableTrace(message) if is_lost else _NoCalls(message)
    runs[0].problems += log.problems
    if empty:
        problem = f"{log.name}: no model call in {len(empty)} of its runs, such as {empty[0].id}."
        runs[0].problems.append(problem)
    for run in runs:
        run.file = log.path
        run.gaps += shared_gaps
    return runs


def _refusal(name: str, what: str) -> str:
    """The error for a file in a format that is known by name only."""
    return f"{name} is {what}, which ctxtrace cannot read. To record the program instead, use `ctxtrace run`."


def _counts_input_tokens(log: Log) -> bool:
    """Whether a log has a count of input tokens anywhere. Of standard input, only the start is left."""
    if unsupported.counts_input_tokens(json.dumps(log.head, default=str)):
        return True
    with suppress(Unreadable):
        if log.path and log.path.is_file():
            with lines_at(log.path) as lines:
                return any(map(unsupported.counts_input_tokens, lines))
    return False

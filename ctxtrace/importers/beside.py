"""Reads the files that belong with the log being imported, such as a subagent's."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.log import Log, log_at
from ctxtrace.model import Json, Run


def files_named(folder: Path, name: str, pattern: str) -> list[Path]:
    """The files that match a pattern in the subfolder that a log names, in order.

    Only a plain name, such as a UUID, is put in a path: the log could hold `../x`.
    """
    return sorted((folder / name).glob(pattern)) if re.fullmatch(r"[\w-]{1,200}", name) else []


def read_each(paths: Iterable[Path], run: Run, read: Callable[[Log], object]) -> None:
    """Call `read` with each file's log. Whatever cannot be read becomes a gap of the run."""
    for path in paths:
        try:
            with log_at(path, run.gaps) as log:
                read(log)
                run.problems += log.problems
        except CtxtraceError as error:
            run.gaps.append(str(error))


def records_beside(log: Log, name: str, run: Run) -> list[Json]:
    """The records of the file with this name in the log's folder. Empty if there is no such file."""
    records: list[Json] = []
    if log.path and (path := log.path.with_name(name)).is_file():
        read_each([path], run, records.extend)
    return records

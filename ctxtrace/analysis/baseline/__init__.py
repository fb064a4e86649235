"""Baselines: the contexts of a run, in a file to commit and to compare later runs with."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctxtrace.analysis.baseline.carry import with_old_values
from ctxtrace.analysis.baseline.write import baseline_text
from ctxtrace.analysis.diff import diff
from ctxtrace.analysis.load import interpret, load_all
from ctxtrace.analysis.privacy import masked_run
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.baseline import TooNew, read_baseline
from ctxtrace.importers.files import is_baseline, runs_at
from ctxtrace.model import Trace

__all__ = ["as_baseline", "baseline_text", "needs_masking", "replaceable", "save", "write"]


def as_baseline(traces: Sequence[Trace]) -> list[Trace]:
    """The traces as their baseline gives them back, so that tokens and findings compare like with like."""
    return _read(baseline_text(traces))


def save(traces: Sequence[Trace], path: Path) -> bool:
    """Whether the file was written: one that has these contexts already is left as it is."""
    if (held := replaceable(path)) and diff(held, traces).identical and not needs_masking(path):
        return False
    write(traces, path)
    return True


def needs_masking(path: Path) -> bool:
    """Whether the baseline holds a value that is masked today. A diff cannot tell: it masks both sides."""
    return any(masked_run(run) is not run for run in runs_at(str(path)))


def replaceable(path: Path) -> list[Trace]:
    """The traces of the baseline there, or none if it is absent or damaged. Any other file is an error."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return []
    if not (path.is_file() and is_baseline(path)):
        raise CtxtraceError(
            f"{path} is not a baseline, so it is left as it is. Move it, or use another name."
        )
    try:
        return load_all(path)
    except TooNew:
        raise
    except CtxtraceError:
        return []


def write(traces: Sequence[Trace], path: Path, exact: bool = False) -> None:
    """All of it or nothing. Unless `exact`, the file's timestamps and UUIDs stay as they were."""
    text, target = baseline_text(traces), path.resolve()
    data = (text if exact else _least_changed(text, path)).encode()
    draft = target.with_name(f".ctxtrace-{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CtxtraceError(f"{path} cannot be written: {error.strerror}.") from None


def _least_changed(text: str, path: Path) -> str:
    # There may be no readable file, and a pattern of the user's may match the file's own notation.
    with suppress(OSError, ValueError, CtxtraceError):
        kept = with_old_values(text, path.read_text("utf-8-sig"))
        if kept != text and diff(_read(kept), _read(text)).identical:
            return kept
    return text


def _read(text: str) -> list[Trace]:
    return list(map(interpret, read_baseline(text, "the new baseline", unnamed="run")))

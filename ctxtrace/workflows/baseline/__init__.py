"""Baselines: the contexts of a run, in a file to commit and to compare later runs with."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctxtrace.analysis.diff import compare, keys_for
from ctxtrace.analysis.diff.fresh import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import is_baseline, runs_at
from ctxtrace.model import Step, Trace
from ctxtrace.store.baseline.read import TooNew, read_baseline
from ctxtrace.traces.build import interpret
from ctxtrace.traces.load import load_all
from ctxtrace.traces.privacy import masked_run
from ctxtrace.workflows.baseline.keep_fresh_values import with_old_values
from ctxtrace.workflows.baseline.write import baseline_text

__all__ = ["as_baseline", "baseline_text", "save"]


def as_baseline(traces: Sequence[Trace]) -> list[Trace]:
    """The traces as their baseline gives them back, so that tokens and findings compare like with like."""
    return _read(baseline_text(traces))


def save(traces: Sequence[Trace], path: Path, exact: bool = False) -> bool:
    """Write the baseline unless it is up to date, and say whether it was written."""
    held = _replaceable(path)
    if held and not _needs_masking(path) and _is_up_to_date(held, traces, exact):
        return False
    _write(traces, held, path, exact)
    return True


def _is_up_to_date(held: Sequence[Trace], traces: Sequence[Trace], exact: bool) -> bool:
    """Whether the file has these contexts, models, parameters and declarations."""
    result = compare(held, as_baseline(traces), keys_for(held, traces, exact), None)
    if result.changes or result.parameters:
        return False

    def declared(step: Step | None) -> object:
        return step and (
            step.declared.window,
            result.keys.mask(str((step.declared.goal, step.declared.constraints))),
        )

    return all(declared(old) == declared(new) for pair in result.pairs for old, new in pair.steps)


def _needs_masking(path: Path) -> bool:
    """Whether the baseline holds a value that is masked today. A diff cannot tell: it masks both sides."""
    return any(masked_run(run) is not run for run in runs_at(str(path)))


def _replaceable(path: Path) -> list[Trace]:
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


def _write(traces: Sequence[Trace], held: Sequence[Trace], path: Path, exact: bool) -> None:
    """Write all of it or nothing. Unless `exact`, the file keeps its old clocks and fresh ids."""
    text, target = baseline_text(traces), path.resolve()
    if held and not exact:
        sides = ([step for trace in side for step in trace.steps] for side in (held, traces))
        text = _least_changed(text, baseline_text(held), fresh_values(*sides, in_data=True))
    data = text.encode()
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


def _least_changed(text: str, old_text: str, fresh: set[str]) -> str:
    # A pattern of the user's may match the file's own notation.
    with suppress(ValueError, CtxtraceError):
        kept = with_old_values(text, old_text, fresh)
        if kept != text and compare(_read(kept), _read(text), Keys(fresh), None).identical:
            return kept
    return text


def _read(text: str) -> list[Trace]:
    return list(map(interpret, read_baseline(text, "the new baseline", unnamed="run")))

"""Saves baselines: files with the contexts of a run, to commit and to compare later runs with."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctxtrace.analysis.diff import compare, keys_for
from ctxtrace.analysis.diff.fresh_values import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import is_baseline, runs_at
from ctxtrace.model import Step, Trace
from ctxtrace.store.baseline.read import TooNew, read_baseline
from ctxtrace.store.whole_file import write_atomically
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.load import load_all
from ctxtrace.traces.privacy import masked_run
from ctxtrace.workflows.baseline.keep_fresh_values import with_old_values
from ctxtrace.workflows.baseline.write import baseline_text


def as_baseline(traces: Sequence[Trace]) -> list[Trace]:
    """The traces as they would be read back from a baseline, so that they can be fairly compared with one."""
    return _read(baseline_text(traces))


def save(traces: Sequence[Trace], path: Path, exact: bool = False) -> bool:
    """Writes the baseline unless it is up to date, and returns whether it was written.

    Unless `exact`, a volatile value is not a change, and a rewritten file keeps its old ones.
    """
    saved = _saved_traces(path)
    if saved and not _needs_masking(path) and _is_up_to_date(saved, traces, exact):
        return False
    text = baseline_text(traces)
    if saved and not exact:
        text = _keep_old_values(text, saved, traces)
    with suppress(OSError):  # the write then fails, and says why
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [text])
    return True


def _is_up_to_date(saved: Sequence[Trace], traces: Sequence[Trace], exact: bool) -> bool:
    """Whether the saved and the new traces have the same contexts, models, parameters and declarations."""
    result = compare(saved, as_baseline(traces), keys_for(saved, traces, exact), None)
    if result.changes or result.parameters:
        return False

    def declared(step: Step | None) -> object:
        if step is None:
            return None
        return step.declared.window, result.keys.volatile(
            str((step.declared.goal, step.declared.constraints))
        )

    return all(declared(old) == declared(new) for pair in result.pairs for old, new in pair.steps)


def _needs_masking(path: Path) -> bool:
    """Whether the baseline holds a value that should be masked. A diff cannot tell: it masks both sides."""
    return any(masked_run(run) is not run for run in runs_at(str(path)))


def _saved_traces(path: Path) -> list[Trace]:
    """The baseline's traces; empty if it is absent or damaged. An error if the file must not be replaced."""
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


def _keep_old_values(text: str, saved: Sequence[Trace], traces: Sequence[Trace]) -> str:
    """The new baseline's text with the saved volatile values put back, if that changes nothing else."""
    sides = ([step for trace in side for step in trace.steps] for side in (saved, traces))
    old_text, fresh = baseline_text(saved), fresh_values(*sides, in_data=True)
    # A user's `volatile` pattern may match the file's own notation, and so break it.
    with suppress(ValueError, CtxtraceError):
        kept = with_old_values(text, old_text, fresh)
        if kept != text and compare(_read(kept), _read(text), Keys(fresh), None).identical:
            return kept
    return text


def _read(text: str) -> list[Trace]:
    """The traces in the text of a baseline."""
    return list(map(build_trace, read_baseline(text, "the new baseline", unnamed="run")))

"""Saves the runs that a reference names as a baseline."""

from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Step, Trace
from ctxtrace.traces.load import gaps_in, resolve
from ctxtrace.workflows.baseline import save


def take_snapshot(ref: str | None, output: Path) -> tuple[list[Trace], bool]:
    """Saves the traces of `ref` as the baseline `output`. A single step or a trace with a gap is an error.

    Returns the traces, and whether the file was written: one that is up to date is left as it is.
    """
    loaded = resolve(ref)
    if isinstance(loaded, Step):
        raise CtxtraceError("a baseline holds whole runs. Give the reference without its @N.")
    # The old baseline may lie in the folder that is read. Leave it out, unless it is all there is.
    others = [trace for trace in loaded if not trace.run.file or trace.run.file.resolve() != output.resolve()]
    traces = others or loaded
    if gaps := gaps_in(traces):
        raise CtxtraceError(f"a baseline must hold whole runs, so none is written. {gaps[0]}")
    return traces, save(traces, output)

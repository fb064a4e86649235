"""`ctxtrace snapshot`: writes a baseline."""

from pathlib import Path
from typing import Annotated

import typer

from ctxtrace.cli.output import note
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Step


def snapshot(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The baseline to write.")],
    ref: Annotated[
        str | None,
        typer.Argument(
            metavar="REF",
            help="A file, a folder, a trace id or its start, or - for standard input. "
            "Left out: the newest trace.",
        ),
    ] = None,
) -> None:
    """Write a baseline to commit and to diff later runs with."""
    from ctxtrace.report.style import counted
    from ctxtrace.traces.load import gaps_in, resolve
    from ctxtrace.workflows.baseline import save

    if str(output) == "-":
        raise CtxtraceError("a baseline is written to a file. Give its name, such as -o baseline.json.")
    if isinstance(found := resolve(ref), Step):
        raise CtxtraceError("a baseline holds whole runs. Give the reference without its @N.")
    # The old baseline may lie in the folder that is read. Leave it out, unless it is all there is.
    traces = [each for each in found if not each.run.file or each.run.file.resolve() != output.resolve()]
    traces = traces or found
    if gaps := gaps_in(traces):
        raise CtxtraceError(f"a baseline must hold whole runs, so none is written. {gaps[0]}")
    if save(traces, output):
        steps = sum(len(trace.steps) for trace in traces)
        note(f"wrote {output}: {counted(len(traces), 'trace')}, {counted(steps, 'step')}.")
    else:
        note(f"{output} has these contexts already, and is left as it is.")

"""`ctxtrace snapshot`: writes a baseline."""

from pathlib import Path

import click

from ctxtrace.cli.arguments import Command, argument, note_newest_only
from ctxtrace.cli.output import note
from ctxtrace.errors import CtxtraceError

_REF_HELP = "A file, a folder, a trace id or its start, or - for standard input. Left out: the newest trace."


@click.command(cls=Command)
@click.option("--output", "-o", metavar="FILE", type=Path, required=True, help="The baseline to write.")
@argument("ref", "REF", _REF_HELP, required=False)
def command(output: Path, ref: str | None) -> None:
    """Write a baseline to commit and to diff later runs with."""
    from ctxtrace.report.style import counted
    from ctxtrace.workflows.snapshot import take_snapshot

    if str(output) == "-":
        raise CtxtraceError("a baseline is written to a file. Give its name, such as -o baseline.json.")
    traces, was_written = take_snapshot(ref, output)
    if was_written:
        steps = sum(len(trace.steps) for trace in traces)
        note(f"wrote {output}: {counted(len(traces), 'trace')}, {counted(steps, 'step')}.")
    else:
        note(f"{output} has these contexts already, and is left as it is.")
    if ref is None:
        note_newest_only()

"""`ctxtrace show`: prints one step's context."""

import click

from ctxtrace.cli.arguments import Command, flag, optional_ref, text_or_json
from ctxtrace.cli.output import Output


@click.command(cls=Command)
@optional_ref
@flag("--raw", "The request as it was sent, as JSON.")
@text_or_json
def command(ref: str | None, raw: bool, format: str) -> None:
    """Print one context, section by section.

    Without @N, the last step of the main lane.
    """
    from ctxtrace.pieces.rebuild import request_of
    from ctxtrace.report.show import context_json, context_lines
    from ctxtrace.traces.load import one_step

    step, out = one_step(ref), Output()
    if raw:
        out.json(request_of(step.call), indent=True)
    elif format == "json":
        out.report(**context_json(step))
    else:
        out.lines(context_lines(step, out.width, out.colour))

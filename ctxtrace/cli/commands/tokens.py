"""`ctxtrace tokens`: reports where a trace's tokens come from and what they cost."""

import click

from ctxtrace.cli.arguments import Command, optional_ref, selected_steps, text_or_json
from ctxtrace.cli.output import Output


@click.command(cls=Command)
@optional_ref
@text_or_json
def command(ref: str | None, format: str) -> None:
    """Draw which sources fill the window, step by step."""
    from ctxtrace.report.tokens import tokens_json, tokens_lines

    selection, out = selected_steps(ref), Output()
    if format == "json":
        out.report(traces=[tokens_json(trace, steps) for trace, steps in selection])
    else:
        out.lines(tokens_lines(selection, out.width, out.colour))

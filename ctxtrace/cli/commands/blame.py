"""`ctxtrace blame`: follows a text through the steps of a run."""

import sys

import click

from ctxtrace.cli.arguments import REF_HELP, Command, argument, steps_up_to, text_or_json
from ctxtrace.cli.output import Output, note


@click.command(cls=Command)
@argument("ref", "REF", REF_HELP)
@argument("text", "TEXT", "A sentence, a part of one, a word or an id.")
@text_or_json
def command(ref: str, text: str, format: str) -> None:
    """Tell when a text entered, moved, was reworded and left.

    With @N, as far as step N. Exit status 1 if the text is never there.
    """
    from ctxtrace.analysis.blame import blame
    from ctxtrace.report.blame import blame_json, blame_lines

    result, out = blame(steps_up_to(ref), text), Output()
    if format == "json":
        out.report(**blame_json(result))
    else:
        out.lines(blame_lines(result, out.width))
    if result.may_be_hidden:
        note("the model read text that the trace does not hold, and the words may be in that.")
    sys.exit(0 if result.lives else 1)

"""`ctxtrace blame`: follows a text through the steps of a run."""

import typer

from ctxtrace.cli.arguments import REF_HELP, Format, TextOrJson, steps_up_to
from ctxtrace.cli.output import Output, note


def blame(
    ref: str = typer.Argument(metavar="REF", help=REF_HELP),
    text: str = typer.Argument(metavar="TEXT", help="A sentence, a part of one, a word or an id."),
    format: TextOrJson = Format.TEXT,
) -> None:
    """Tell when a text entered, moved, was reworded and left.

    With @N, as far as step N. Exit status 1 if the text is never there.
    """
    from ctxtrace.analysis.blame import blame
    from ctxtrace.report.blame import blame_json, blame_lines

    result, out = blame(steps_up_to(ref), text), Output()
    if format is Format.JSON:
        out.report(**blame_json(result))
    else:
        out.lines(blame_lines(result, out.width))
    if result.may_be_hidden:
        note("the model read text that the trace does not hold, and the words may be in that.")
    raise typer.Exit(not result.lives)

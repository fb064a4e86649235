"""`ctxtrace tokens`: reports where a trace's tokens come from and what they cost."""

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, selected_steps
from ctxtrace.cli.output import Output


def tokens(ref: Ref = None, format: TextOrJson = Format.TEXT) -> None:
    """Draw which sources fill the window, step by step."""
    from ctxtrace.report.tokens import tokens_json, tokens_lines

    selection, out = selected_steps(ref), Output()
    if format is Format.JSON:
        out.report(traces=[tokens_json(trace, steps) for trace, steps in selection])
    else:
        out.lines(tokens_lines(selection, out.width, out.colour))

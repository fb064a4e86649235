"""`tokens`."""

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, chosen_by
from ctxtrace.cli.output import Output


def tokens(ref: Ref = None, format: TextOrJson = Format.TEXT) -> None:
    """Draw which sources fill the window, step by step."""
    from ctxtrace.report.tokens import tokens_json, tokens_lines

    chosen, out = chosen_by(ref), Output()
    if format is Format.JSON:
        out.report(traces=[tokens_json(trace, steps) for trace, steps in chosen])
    else:
        out.lines(tokens_lines(chosen, out.width, out.colour))

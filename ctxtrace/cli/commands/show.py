"""`ctxtrace show`: prints one step's context."""

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, flag
from ctxtrace.cli.output import Output


def show(
    ref: Ref = None,
    raw: bool = flag("--raw", "The request as it was sent, as JSON."),
    format: TextOrJson = Format.TEXT,
) -> None:
    """Print one context, section by section.

    Without @N, the last step of the main lane.
    """
    from ctxtrace.pieces.rebuild import request_of
    from ctxtrace.report.show import context_json, context_lines
    from ctxtrace.traces.load import one_step

    step, out = one_step(ref), Output()
    if raw:
        out.json(request_of(step.call), indent=True)
    elif format is Format.JSON:
        out.report(**context_json(step))
    else:
        out.lines(context_lines(step, out.width, out.colour))

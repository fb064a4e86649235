"""`ctxtrace why`: finds the part of a context that causes a behaviour."""

import typer

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, flag, option
from ctxtrace.cli.output import Output


def why(
    ref: Ref = None,
    says: str | None = option("REGEX", "The behaviour: the reply's text matches this."),
    calls: str | None = option("TOOL[:REGEX]", "The behaviour: it calls this tool, with such arguments."),
    against: str | None = option("GOOD@N", "Search only what differs from this step, also what is missing."),
    max_calls: int = typer.Option(250, min=1, metavar="N", help="The most calls to make."),
    model: str | None = option("M", "Ask this model, and not the recorded one."),
    base_url: str | None = option("URL", "The provider's address, as its SDK takes it."),
    yes: bool = flag("--yes", "Send without asking."),
    format: TextOrJson = Format.TEXT,
) -> None:
    """Find the sentence that causes a reply. Calls the model.

    Sends variants of a step's context, after asking. Exit status 0 only if a cause was found and confirmed.
    """
    from ctxtrace.cli.consent import confirm
    from ctxtrace.client.behaviour import Behaviour
    from ctxtrace.client.sender import Sender
    from ctxtrace.client.variants import Original
    from ctxtrace.report.why import doubts_about, why_json, why_lines
    from ctxtrace.traces.load import one_step
    from ctxtrace.workflows.why import Inquiry

    behaviour = Behaviour.from_flags(says, calls)
    original = Original(one_step(ref), model, may_change_format=base_url is None)
    inquiry = Inquiry(original, behaviour, None if against is None else one_step(against))
    sender = Sender(original, base_url, max_calls, "why")
    confirm(sender, max_calls, yes, doubts_about(behaviour, original.step))
    result, out = inquiry.run(sender), Output()
    if format is Format.JSON:
        out.report(**why_json(result, sender))
    else:
        out.lines(why_lines(result, sender, out.width))
    raise typer.Exit(0 if result.causes else 1)

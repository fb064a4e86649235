"""`ctxtrace why`: finds the part of a context that causes a behaviour."""

import sys

import click

from ctxtrace.cli.arguments import Command, flag, number, option, optional_ref, text_or_json
from ctxtrace.cli.output import Output


@click.command(cls=Command)
@optional_ref
@option("--says", "REGEX", "The behaviour: the reply's text matches this.")
@option("--calls", "TOOL[:REGEX]", "The behaviour: it calls this tool, with such arguments.")
@option("--against", "GOOD@N", "Search only what differs from this step, also what is missing.")
@number("--max-calls", "N", "The most calls to make.", least=1, default=250)
@option("--model", "NAME", "Ask this model, and not the recorded one.")
@option("--base-url", "URL", "The provider's address, as its SDK takes it.")
@flag("--yes", "Send without asking.")
@text_or_json
def command(
    ref: str | None,
    says: str | None,
    calls: str | None,
    against: str | None,
    max_calls: int,
    model: str | None,
    base_url: str | None,
    yes: bool,
    format: str,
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
    if format == "json":
        out.report(**why_json(result, sender))
    else:
        out.lines(why_lines(result, sender, out.width))
    sys.exit(0 if result.causes else 1)

"""`ctxtrace rerun`: sends a step to the model again, as it was or edited."""

import sys

import click

from ctxtrace.cli.arguments import Command, flag, number, option, optional_ref, text_or_json
from ctxtrace.cli.output import Output
from ctxtrace.errors import CtxtraceError

_MOST_SAMPLES = 1000


@click.command(cls=Command)
@optional_ref
@option(
    "--drop",
    "SOURCE|SECTION",
    "Leave out a source, the sections of a name, or a call by its id. May be repeated.",
    multiple=True,
)
@option("--replace", "OLD NEW", "Replace a text wherever it stands. May be repeated.", nargs=2, multiple=True)
@flag("--edit", "Change the context in $EDITOR.")
@number("-n", "N", "Replies to each context.", least=1, most=_MOST_SAMPLES, default=5)
@option("--model", "NAME", "Ask another model.")
@option("--says", "REGEX", "Count the replies that say this, with and without the edit.")
@option("--calls", "TOOL[:REGEX]", "Count the replies that call this tool, with such arguments.")
@option("--base-url", "URL", "Where to send, as the provider's SDK takes it.")
@flag("--yes", "Send without asking.")
@text_or_json
def command(
    ref: str | None,
    drop: tuple[str, ...],
    replace: tuple[tuple[str, str], ...],
    edit: bool,
    n: int,
    model: str | None,
    says: str | None,
    calls: str | None,
    base_url: str | None,
    yes: bool,
    format: str,
) -> None:
    """Send a context to the model again, as it was or edited.

    This calls a model, and asks first. Without @N, the last step of the main lane.
    """
    from ctxtrace.cli.consent import confirm
    from ctxtrace.cli.editor import edited
    from ctxtrace.client.behaviour import Behaviour
    from ctxtrace.client.sender import Sender
    from ctxtrace.client.variants import Original
    from ctxtrace.report.rerun import change_lines, rerun_json, rerun_lines
    from ctxtrace.report.style import inert
    from ctxtrace.traces.load import one_step
    from ctxtrace.workflows import rerun as workflow
    from ctxtrace.workflows.rerun import edits
    from ctxtrace.workflows.rerun.sheet import Sheet

    behaviour = None if says is None and calls is None else Behaviour.from_flags(says, calls)
    original, out = Original(one_step(ref), model, may_change_format=base_url is None), Output()
    if behaviour and behaviour.tool:
        original.require_tool(behaviour.tool)
    parts = original.parts
    for unwanted in drop:
        parts = edits.dropped(original, parts, unwanted)
    for old, new in replace:
        parts = edits.replaced(original, parts, old, new)
    # Before the editor, so that no work is lost to an error.
    sender = Sender(original, base_url, command="rerun")
    if edit:
        sheet = Sheet(original, parts)
        if (parts := sheet.parts_in(edited(sheet.text))) == original.parts:
            raise CtxtraceError("nothing was changed, so nothing was sent.")
    plan = workflow.Plan(original, parts, n, behaviour)
    sender.max_calls = plan.most_calls
    if not yes:
        for line in change_lines(edits.changes_in(original, parts), out.width):
            print(inert(line.plain), file=sys.stderr)
    confirm(sender, plan.most_calls, yes)
    result = workflow.rerun(plan, sender)
    if format == "json":
        out.report(**rerun_json(result))
    else:
        out.lines(rerun_lines(result, out.width))
    sys.exit(0 if result.is_done else 2)

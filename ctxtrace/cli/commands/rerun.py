"""`ctxtrace rerun`: sends a step to the model again, as it was or edited."""

import sys
from itertools import islice
from typing import Any

import typer
from typer.core import TyperCommand

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, flag, option
from ctxtrace.cli.output import Output
from ctxtrace.errors import CtxtraceError

_MOST_SAMPLES = 1000


class WithPairs(TyperCommand):
    """A command whose `--replace` takes two values each time, which Typer has no type for."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reads `--replace OLD NEW` as `--replace=OLD --replace=NEW`."""
        words, spelt = iter(args), []
        for word in words:
            if word.partition("=")[0] != "--replace":
                spelt.append(word)
            elif word == "--replace" and len(pair := list(islice(words, 2))) == 2:
                spelt += [f"--replace={text}" for text in pair]
            else:
                raise CtxtraceError('--replace takes two texts, as in --replace "forever" "for 30 days".')
        return super().parse_args(ctx, spelt)


def rerun(
    ref: Ref = None,
    drop: list[str] | None = option(
        "SOURCE|SECTION", "Leave out a source, the sections of a name, or a call by its id. May be repeated."
    ),
    replace: list[str] | None = option("OLD NEW", "Replace a text wherever it stands. May be repeated."),
    edit: bool = flag("--edit", "Change the context in $EDITOR."),
    samples: int = typer.Option(
        5, "-n", metavar="N", min=1, max=_MOST_SAMPLES, help="Replies to each context."
    ),
    model: str | None = option("NAME", "Ask another model.", "--model"),
    says: str | None = option("REGEX", "Count the replies that say this, with and without the edit."),
    calls: str | None = option("TOOL[:REGEX]", "Count the replies that call this tool, with such arguments."),
    base_url: str | None = option("URL", "Where to send, as the provider's SDK takes it."),
    yes: bool = flag("--yes", "Send without asking."),
    format: TextOrJson = Format.TEXT,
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
    for unwanted in drop or ():
        parts = edits.dropped(original, parts, unwanted)
    texts = replace or []
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        parts = edits.replaced(original, parts, old, new)
    sender = Sender(
        original, base_url, command="rerun"
    )  # before the editor, so that no work is lost to an error
    if edit:
        sheet = Sheet(original, parts)
        if (parts := sheet.parts_in(edited(sheet.text))) == original.parts:
            raise CtxtraceError("nothing was changed, so nothing was sent.")
    plan = workflow.Plan(original, parts, samples, behaviour)
    sender.max_calls = plan.most_calls
    if not yes:
        for line in change_lines(edits.changes_in(original, parts), out.width):
            print(inert(line.plain), file=sys.stderr)
    confirm(sender, plan.most_calls, yes)
    result = workflow.rerun(plan, sender)
    if format is Format.JSON:
        out.report(**rerun_json(result))
    else:
        out.lines(rerun_lines(result, out.width))
    raise typer.Exit(0 if result.is_done else 2)

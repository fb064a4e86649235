"""The arguments and options that several commands share, and the steps that a `REF` argument selects."""

from collections.abc import Callable
from typing import Any

import click

from ctxtrace import settings
from ctxtrace.cli.output import note
from ctxtrace.model import Step, Trace

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

REF_HELP = "A file, a folder, a trace id or its start, or - for standard input; REF@7 is step 7."
OPTIONAL_REF_HELP = f"{REF_HELP} Left out: the newest trace."


class _ExplainedArgument(click.Argument):
    """A positional argument with a line of help, which Click's own has no place for."""

    def __init__(self, *args: Any, label: str, explanation: str, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.label, self.explanation = label, explanation
        self.metavar = (label if self.required else f"[{label}]") + ("..." if self.nargs == -1 else "")


class Command(click.Command):
    """A command whose `--help` explains its positional arguments as well as its options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Writes the arguments, and then the options."""
        if arguments := [each for each in self.params if isinstance(each, _ExplainedArgument)]:
            with formatter.section("Arguments"):
                formatter.write_dl([(each.label, each.explanation) for each in arguments])
        super().format_options(ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses the words. If one like `-15%` is taken for an option, the error says how to give it."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.possibilities or not any(isinstance(each, click.Argument) for each in self.params):
                raise
            advice = "If an argument starts with a dash, give the options, then --, then the arguments."
            ctx.fail(f"{error.format_message()}\n{advice}")


def argument(name: str, label: str, help: str, **attributes: Any) -> Decorator:
    """A positional argument. `name` is the function's parameter, and `label` what `--help` calls it."""
    return click.argument(name, cls=_ExplainedArgument, label=label, explanation=help, **attributes)


def option(name: str, label: str, help: str, **attributes: Any) -> Decorator:
    """An option that takes a value, which `--help` calls `label`."""
    return click.option(name, metavar=label, help=help, show_default=True, **attributes)


def number(
    name: str, label: str, help: str, least: int, most: int | None = None, default: int | None = None
) -> Decorator:
    """An option that takes a whole number. Click's own range would tell users of "x>=1"."""

    def within_range(_context: click.Context, _option: click.Parameter, given: int | None) -> int | None:
        if given is not None and given < least:
            raise click.BadParameter(f"it must be at least {least}.")
        if given is not None and most is not None and given > most:
            raise click.BadParameter(f"it must be at most {most}.")
        return given

    return option(name, label, help, type=int, default=default, callback=within_range)


def choice(name: str, choices: list[str], help: str) -> Decorator:
    """An option that takes one of some words, in any case. The first is the default."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=help)


def flag(name: str, help: str) -> Decorator:
    """An option that takes no value and is False when it is left out."""
    return click.option(name, is_flag=True, help=help)


def _load_plugins(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> None:
    if given:
        from ctxtrace.checks.own.plugins import load

        load(given)


optional_ref = argument("ref", "REF", OPTIONAL_REF_HELP, required=False)
text_or_json = choice("--format", ["text", "json"], "For people or for programs.")
gate_format = choice(
    "--format", ["text", "json", "markdown", "github", "junit"], "For people, programs or a CI system."
)
plugins = option(
    "--plugin",
    "FILE",
    "A .py file or a module with your own rules. May be repeated.",
    multiple=True,
    callback=_load_plugins,
    expose_value=False,
)
"""`--plugin`. Its modules are imported as the flags are parsed, so a command need only declare it."""


def note_newest_only() -> None:
    """Say that a command with no `REF` left other traces out, lest its result be taken for the folder's."""
    from ctxtrace.store.find import has_several_traces

    if has_several_traces():
        note(f"that was only the newest trace. For all of them, give their folder: {settings.current().dir}")


def selected_steps(ref: str | None) -> list[tuple[Trace, list[Step]]]:
    """Each trace that a reference names, with all of its steps, or with only step N for `REF@N`."""
    from ctxtrace.traces.load import resolve

    found = resolve(ref)
    return [(found.trace, [found])] if isinstance(found, Step) else [(trace, trace.steps) for trace in found]


def steps_up_to(ref: str | None) -> list[list[Step]]:
    """The steps of each trace that a reference names, from the first. `REF@N` stops them at step N."""
    return [trace.steps[: steps[-1].number] for trace, steps in selected_steps(ref)]

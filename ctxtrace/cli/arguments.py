"""The arguments and options that several commands share, and the steps that a `REF` argument selects."""

from enum import StrEnum
from typing import Annotated

import typer

from ctxtrace.model import Step, Trace


class Format(StrEnum):
    """The output formats of most commands."""

    TEXT = "text"
    JSON = "json"


class GateFormat(StrEnum):
    """The output formats of `check` and `diff`, which can also report to a CI system."""

    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    GITHUB = "github"
    JUNIT = "junit"


REF_HELP = "A file, a folder, a trace id or its start, or - for standard input; REF@7 is step 7."
_OPTIONAL_REF_HELP = f"{REF_HELP} Left out: the newest trace."
Ref = Annotated[str | None, typer.Argument(metavar="REF", help=_OPTIONAL_REF_HELP)]
Refs = Annotated[list[str] | None, typer.Argument(metavar="REF", help=_OPTIONAL_REF_HELP)]
TextOrJson = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="For people or for programs.")
]
ForCi = Annotated[
    GateFormat, typer.Option("--format", case_sensitive=False, help="For people, programs or a CI system.")
]


def selected_steps(ref: str | None) -> list[tuple[Trace, list[Step]]]:
    """Each trace that a reference names, with all of its steps, or with only step N for `REF@N`."""
    from ctxtrace.traces.load import resolve

    found = resolve(ref)
    return [(found.trace, [found])] if isinstance(found, Step) else [(trace, trace.steps) for trace in found]


def steps_up_to(ref: str | None) -> list[list[Step]]:
    """The steps of each trace that a reference names, from the first. `REF@N` stops them at step N."""
    return [trace.steps[: steps[-1].number] for trace, steps in selected_steps(ref)]

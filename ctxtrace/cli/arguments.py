"""What several commands take."""

from enum import StrEnum
from typing import Annotated

import typer

from ctxtrace.model import Step, Trace


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class GateFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    GITHUB = "github"
    JUNIT = "junit"


REF_HELP = "A file, a folder, a trace id or its start, or - for standard input; REF@7 is step 7."
Ref = Annotated[str | None, typer.Argument(metavar="REF", help=f"{REF_HELP} Left out: the newest trace.")]
Refs = Annotated[
    list[str] | None, typer.Argument(metavar="REF", help=f"{REF_HELP} Left out: the newest trace.")
]
TextOrJson = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="For people or for programs.")
]
ForCi = Annotated[
    GateFormat, typer.Option("--format", case_sensitive=False, help="For people, programs or a CI system.")
]


def chosen_by(ref: str | None) -> list[tuple[Trace, list[Step]]]:
    """Each trace that a reference names, with the steps of it that are meant."""
    from ctxtrace.traces.load import resolve

    found = resolve(ref)
    return [(found.trace, [found])] if isinstance(found, Step) else [(trace, trace.steps) for trace in found]

"""`ctxtrace prune`: removes old traces from a folder."""

from typing import Annotated

import typer

from ctxtrace.cli.arguments import Format, TextOrJson
from ctxtrace.cli.output import Output
from ctxtrace.cli.quantities import parse_age, parse_size
from ctxtrace.errors import CtxtraceError


def prune(
    folder: Annotated[
        str | None, typer.Argument(metavar="FOLDER", help="Left out: the trace folder.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove runs last written this long ago, such as 30d.")
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Remove the oldest until the rest fit, such as 500MB.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be removed.")] = False,
    format: TextOrJson = Format.TEXT,
) -> None:
    """Remove old traces.

    Only ctxtrace's own, and none that may still be being written.
    """
    from ctxtrace.report.prune import prune_json, prune_lines
    from ctxtrace.workflows.prune import prune_folder

    if older_than is None and max_size is None:
        raise CtxtraceError("prune needs a limit, such as --older-than 30d or --max-size 500MB.")
    age = None if older_than is None else parse_age(older_than, "--older-than")
    size = None if max_size is None else parse_size(max_size, "--max-size")
    result, out = prune_folder(folder, age, size, dry_run), Output()
    if format is Format.JSON:
        out.report(**prune_json(result, dry_run))
    else:
        out.lines(prune_lines(result, dry_run, out.width))
    raise typer.Exit(2 if result.failed else 0)

"""`ctxtrace prune`: removes old traces from a folder."""

import typer

from ctxtrace.cli.arguments import Format, TextOrJson, argument, flag, option
from ctxtrace.cli.output import Output
from ctxtrace.cli.quantities import parse_age, parse_size
from ctxtrace.errors import CtxtraceError


def prune(
    folder: str | None = argument("FOLDER", "Left out: the trace folder."),
    older_than: str | None = option("AGE", "Remove runs last written this long ago, such as 30d."),
    max_size: str | None = option("SIZE", "Remove the oldest until the rest fit, such as 500MB."),
    dry_run: bool = flag("--dry-run", "Only list what would be removed."),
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

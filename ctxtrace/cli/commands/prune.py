"""`ctxtrace prune`: removes old traces from a folder."""

import sys

import click

from ctxtrace.cli.arguments import Command, argument, flag, option, text_or_json
from ctxtrace.cli.output import Output
from ctxtrace.cli.quantities import parse_age, parse_size
from ctxtrace.errors import CtxtraceError


@click.command(cls=Command)
@argument("folder", "FOLDER", "Left out: the trace folder.", required=False)
@option("--older-than", "AGE", "Remove runs last written this long ago, such as 30d.")
@option("--max-size", "SIZE", "Remove the oldest until the rest fit, such as 500MB.")
@flag("--dry-run", "Only list what would be removed.")
@text_or_json
def command(
    folder: str | None, older_than: str | None, max_size: str | None, dry_run: bool, format: str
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
    if format == "json":
        out.report(**prune_json(result, dry_run))
    else:
        out.lines(prune_lines(result, dry_run, out.width))
    sys.exit(2 if result.failed else 0)

"""`ctxtrace stats`: groups many runs and compares the groups."""

import click

from ctxtrace.cli.arguments import Command, argument, option, plugins, text_or_json
from ctxtrace.cli.filters import filters, none_left, run_filter
from ctxtrace.cli.output import Output, note, wipe_progress


@click.command(cls=Command)
@option("--by", "KEY", "A meta key, model or day.", required=True)
@argument("refs", "REF", "Files, folders or trace ids. Left out: the trace folder.", nargs=-1)
@filters
@text_or_json
@plugins
def command(
    by: str, refs: tuple[str, ...], where: tuple[str, ...], since: str | None, until: str | None, format: str
) -> None:
    """Compare many runs by release, model or day."""
    from ctxtrace.report.stats import stats_json, stats_lines
    from ctxtrace.workflows.stats import stats_of

    try:
        result, out = stats_of(refs, by, run_filter(where, since, until)), Output()
    finally:
        wipe_progress()
    if not result.groups:
        note(none_left(result.seen))
    if format == "json":
        out.report(**stats_json(result))
    elif result.groups:
        out.lines(stats_lines(result, out.width))

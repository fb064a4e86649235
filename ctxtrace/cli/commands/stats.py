"""`ctxtrace stats`: groups many runs and compares the groups."""

import typer

from ctxtrace.cli.arguments import Format, Plugins, TextOrJson, argument
from ctxtrace.cli.filters import Since, Until, Where, none_left, run_filter
from ctxtrace.cli.output import Output, note, wipe_progress


def stats(
    by: str = typer.Option(metavar="KEY", help="A meta key, model or day."),
    refs: list[str] | None = argument("REF", "Files, folders or trace ids. Left out: the trace folder."),
    where: Where = None,
    since: Since = None,
    until: Until = None,
    format: TextOrJson = Format.TEXT,
    plugin: Plugins = None,
) -> None:
    """Compare many runs by release, model or day."""
    from ctxtrace.report.stats import stats_json, stats_lines
    from ctxtrace.workflows.stats import stats_of

    try:
        result, out = stats_of(refs or [], by, run_filter(where, since, until)), Output()
    finally:
        wipe_progress()
    if not result.groups:
        note(none_left(result.seen))
    if format is Format.JSON:
        out.report(**stats_json(result))
    elif result.groups:
        out.lines(stats_lines(result, out.width))

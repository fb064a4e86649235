"""`ctxtrace search`: finds a text in the contexts and replies of many traces."""

import logging
import sys

import click

from ctxtrace.cli.arguments import REF_HELP, Command, argument, flag, option, text_or_json
from ctxtrace.cli.filters import filters, none_left, run_filter
from ctxtrace.cli.output import Output, note
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import TEXTLESS
from ctxtrace.names import sources_named
from ctxtrace.report.style import counted


@click.command(cls=Command)
@argument("text", "TEXT", "Words to find, in any case and spacing.")
@argument("refs", "REF", f"{REF_HELP} Left out: the trace folder.", nargs=-1)
@flag("--regex", "TEXT is a regular expression, in which case counts.")
@option("--source", "SOURCE", "Only in these sources, with commas between them.", multiple=True)
@filters
@text_or_json
def command(
    text: str,
    refs: tuple[str, ...],
    regex: bool,
    source: tuple[str, ...],
    where: tuple[str, ...],
    since: str | None,
    until: str | None,
    format: str,
) -> None:
    """Find a text in the contexts and replies of all traces."""
    from ctxtrace.report.search import hit_json, search_lines
    from ctxtrace.traces.load import runs_named_by
    from ctxtrace.workflows.search import Hit, hits_in, lacks_text, runs_to_search
    from ctxtrace.workflows.search.query import query_of

    query, sources = query_of(text, regex), set(sources_named(source, "--source"))
    if empty := sources & TEXTLESS:
        raise CtxtraceError(f"--source: {min(empty)} holds no text to search.")
    wanted = run_filter(where, since, until)
    # A filter's messages speak of all the runs, so none is passed over.
    step_of = runs_named_by(refs) if wanted else runs_to_search(refs, query)
    runs = wanted.among(list(step_of))[::-1]
    hits: list[Hit] = []
    out = Output()
    for done, run in enumerate(runs):
        logging.getLogger("ctxtrace").info("searching: %.0f%%", 100 * done / len(runs))
        hits += hits_in(run, query, sources, step_of[run])
    if unstored := sum(map(lacks_text, runs)):
        note(f"{counted(unstored, 'trace')} could not be searched in full: content = false stores no text.")
    if not hits:
        note(none_left(len(step_of)) if wanted and not runs else "nothing matches.")
    if format == "json":
        out.report(hits=list(map(hit_json, hits)))
    elif hits:
        out.lines(search_lines(hits, out.width))
    sys.exit(0 if hits else 1)

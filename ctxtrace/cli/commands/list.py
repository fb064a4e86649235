"""`ctxtrace list`: lists the recorded traces, or a coding agent's own logs."""

from collections.abc import Iterable
from itertools import chain, islice

import click

from ctxtrace.cli.arguments import Command, argument, flag, text_or_json
from ctxtrace.cli.filters import filters, none_left, run_filter
from ctxtrace.cli.output import Output, note
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run


@click.command(cls=Command)
@argument("ref", "REF", "Left out: the trace folder.", required=False)
@flag("--agents", "Every coding agent's logs instead, with project and first request.")
@flag("--claude-code", "Claude Code's logs instead.")
@flag("--codex", "Codex's logs instead.")
@filters
@text_or_json
def command(
    ref: str | None,
    agents: bool,
    claude_code: bool,
    codex: bool,
    where: tuple[str, ...],
    since: str | None,
    until: str | None,
    format: str,
) -> None:
    """List the traces, newest first."""
    from ctxtrace.report.trace_list import entry_json, entry_of, list_lines
    from ctxtrace.traces import load

    out, wanted = Output(), run_filter(where, since, until)
    tools = [tool for tool, is_wanted in (("claude-code", claude_code), ("codex", codex)) if is_wanted]
    if agents:
        if ref or tools:
            raise CtxtraceError(f"give either {'a reference' if ref else '--' + tools[0]} or --agents.")
        if wanted:
            raise CtxtraceError("--agents reads only the start of each log, so it takes no filter.")
        _list_agent_logs(out, format)
        return
    if ref and tools:
        raise CtxtraceError(f"give either a reference or --{tools[0]}.")
    try:
        if tools:
            runs: Iterable[Run] = load.runs_in_usual_logs(tools)
        else:
            runs = load.load_runs(ref) if ref else load.every_run()
        if wanted:
            runs = wanted.among(every := list(runs))
            if not runs:
                note(none_left(len(every)))
        entries = sorted(map(entry_of, runs), key=lambda entry: entry.time)[::-1]
    except load.NothingRecorded as nothing:
        note(str(nothing))
        entries = []
    if format == "json":
        out.report(traces=list(map(entry_json, entries)))
    elif entries:
        out.lines(list_lines(entries, out.width, with_files=bool(tools)))


def _list_agent_logs(out: Output, format: str) -> None:
    """Print the logs in every coding agent's usual folder, or say that there is none."""
    from ctxtrace.importers.usual.folders import LOGS_OF
    from ctxtrace.report.agent_logs import agent_log_lines, log_json
    from ctxtrace.traces.agent_logs import find_agent_logs, with_previews

    rest = with_previews(find_agent_logs())
    newest = list(islice(rest, 1))
    logs = chain(newest, rest)  # so that each row is printed as soon as it is read
    if not newest:
        note(f"there is no log in the usual folders of {', '.join(LOGS_OF)}.")
    if format == "json":
        out.report(logs=[log_json(*log) for log in logs])
    else:
        out.lines(agent_log_lines(logs, out.width))

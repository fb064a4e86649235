"""`ctxtrace list`: lists the recorded traces, or a coding agent's own logs."""

from collections.abc import Iterable

from ctxtrace.cli.arguments import Format, TextOrJson, argument, flag
from ctxtrace.cli.output import Output, note
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run


def list_traces(
    ref: str | None = argument("REF", "Left out: the trace folder."),
    claude_code: bool = flag("--claude-code", "Claude Code's logs instead."),
    codex: bool = flag("--codex", "Codex's logs instead."),
    format: TextOrJson = Format.TEXT,
) -> None:
    """List the traces, newest first."""
    from ctxtrace.report.trace_list import entry_json, entry_of, list_lines
    from ctxtrace.traces import load

    out = Output()
    tools = [tool for tool, is_wanted in (("claude-code", claude_code), ("codex", codex)) if is_wanted]
    if ref and tools:
        raise CtxtraceError(f"give either a reference or --{tools[0]}.")
    try:
        if tools:
            runs: Iterable[Run] = load.runs_in_usual_logs(tools)
        else:
            runs = load.load_runs(ref) if ref else load.every_run()
        entries = sorted(map(entry_of, runs), key=lambda entry: entry.time)[::-1]
    except load.NothingRecorded as nothing:
        note(str(nothing))
        entries = []
    if format is Format.JSON:
        out.report(traces=list(map(entry_json, entries)))
    elif entries:
        out.lines(list_lines(entries, out.width, with_files=bool(tools)))

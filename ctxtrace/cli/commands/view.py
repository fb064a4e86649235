"""`ctxtrace view`: opens the terminal UI."""

import logging
import os
import sys

import click

from ctxtrace.cli.arguments import REF_HELP, Command, argument, plugins
from ctxtrace.cli.output import wipe_progress
from ctxtrace.errors import CtxtraceError


@click.command(cls=Command)
@argument("ref", "REF", f"{REF_HELP} Left out: every trace.", required=False)
@argument("other", "REF", "Compare the first with this.", required=False)
@plugins
def command(ref: str | None, other: str | None) -> None:
    """Replay traces in the terminal, or compare two.

    A trace or a folder that is being written is followed. With no trace, it offers coding agents' logs.
    """
    from ctxtrace.analysis.diff import diff
    from ctxtrace.traces import load
    from ctxtrace.traces.build import build_trace
    from ctxtrace.traces.watch import TraceWatcher
    from ctxtrace.tui.app import Viewer
    from ctxtrace.tui.comparison.rows import ComparisonData
    from ctxtrace.tui.comparison.screen import Comparison
    from ctxtrace.tui.trace_list.screen import TraceList

    if ref and other:
        viewer = Viewer(Comparison(ComparisonData(diff(ref, other))))
    else:
        name, number = load.split_step(ref)
        watcher = TraceWatcher(None if name is None else str(name), newest_only=number is None)
        runs = watcher.runs
        if number is not None:
            number = load.step_at(build_trace(runs[-1]) if runs else load.load(name), number).number
        offer = None
        if ref is None and not runs:
            from ctxtrace.traces.agent_logs import find_agent_logs
            from ctxtrace.tui.agent_logs import AgentLogs

            offer = AgentLogs(logs) if (logs := find_agent_logs()) else None
        viewer = Viewer(TraceList(runs, number, str(watcher.place), watcher), watcher, offer)
    _take_terminal()
    viewer.run()


def _take_terminal() -> None:
    """Prepare the terminal for the viewer: silence warnings, and make the keyboard standard input."""
    wipe_progress()
    logging.getLogger("ctxtrace").setLevel(logging.ERROR)  # a file that is being written is often cut short
    if not sys.stdout.isatty():
        raise CtxtraceError("view needs a terminal. Elsewhere, use show, tokens, diff and check.")
    if not sys.stdin.isatty():  # the trace came through a pipe
        # Windows lets only a handle with write access change the console's mode.
        keyboard = os.open("CONIN$" if sys.platform == "win32" else os.ctermid(), os.O_RDWR)
        os.dup2(keyboard, sys.stdin.fileno())
        os.close(keyboard)

"""`demo` and `view`, which open the terminal UI."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ctxtrace.cli.arguments import REF_HELP
from ctxtrace.cli.output import Output, wipe_progress
from ctxtrace.errors import CtxtraceError


def demo(
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also save the two traces here.")
    ] = None,
) -> None:
    """Record a scripted agent twice, and open the runs.

    One release is good and the other is not. Needs no key or network; off a terminal, prints a tour.
    """
    from ctxtrace.demo import recorded_demo
    from ctxtrace.demo.tour import tour_lines

    with recorded_demo(keep) as (good, bad):
        if sys.stdin.isatty() and sys.stdout.isatty():
            from ctxtrace.tui import Viewer
            from ctxtrace.tui.traces import TraceList

            Viewer(TraceList([good.run, bad.run], opened=1, place="the demo")).run()
        else:
            out = Output()
            out.lines(tour_lines(good, bad, out.width, out.colour))


def view(
    ref: Annotated[
        str | None, typer.Argument(metavar="REF", help=f"{REF_HELP} Left out: every trace.")
    ] = None,
    other: Annotated[str | None, typer.Argument(metavar="REF", help="Compare the first with this.")] = None,
) -> None:
    """Replay traces in the terminal, or compare two.

    A trace or a folder that is being written is followed.
    """
    from ctxtrace.analysis import load
    from ctxtrace.analysis.diff import diff
    from ctxtrace.analysis.shelf import Shelf
    from ctxtrace.tui import Viewer
    from ctxtrace.tui.aligned import Aligned
    from ctxtrace.tui.comparison import Comparison
    from ctxtrace.tui.traces import TraceList

    if ref and other:
        viewer = Viewer(Comparison(Aligned(diff(ref, other))))
    else:
        name, number = load.split_step(ref)
        shelf = Shelf(None if name is None else str(name))
        runs = shelf.runs
        if number is not None:
            number = load.step_at(load.interpret(runs[-1]) if runs else load.load(name), number).number
        viewer = Viewer(TraceList(runs, number, str(shelf.place)), shelf)
    _take_terminal()
    viewer.run()


def _take_terminal() -> None:
    wipe_progress()
    logging.getLogger("ctxtrace").setLevel(logging.ERROR)  # a file that is being written is often cut short
    if not sys.stdout.isatty():
        raise CtxtraceError("view needs a terminal. Elsewhere, use show, tokens, diff and check.")
    if not sys.stdin.isatty():  # the trace came through a pipe
        # Windows lets only a handle with write access change the console's mode.
        keyboard = os.open("CONIN$" if sys.platform == "win32" else os.ctermid(), os.O_RDWR)
        os.dup2(keyboard, sys.stdin.fileno())
        os.close(keyboard)

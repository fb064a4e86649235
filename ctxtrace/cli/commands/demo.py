"""`ctxtrace demo`: records two example runs, and opens them in the viewer or prints a tour of them."""

import sys
from pathlib import Path

import click

from ctxtrace.cli.arguments import Command, option
from ctxtrace.cli.output import Output


@click.command(cls=Command)
@option("--keep", "FOLDER", "Also save the two traces here.", type=Path)
def command(keep: Path | None) -> None:
    """Record a scripted agent twice, and open the runs.

    One release is good and the other is not. Needs no key or network; off a terminal, prints a tour.
    """
    from ctxtrace.demo import recorded_demo
    from ctxtrace.demo.server import scripted_model

    with recorded_demo(keep) as (good, bad), scripted_model() as model_url:
        if sys.stdin.isatty() and sys.stdout.isatty():
            from ctxtrace.tui.app import Viewer
            from ctxtrace.tui.trace_list.screen import TraceList

            Viewer(TraceList([good.run, bad.run], opened=1, place="the demo"), demo_url=model_url).run()
        else:
            from ctxtrace.demo.tour import tour_lines

            out = Output()
            out.lines(tour_lines(good, bad, model_url, out.width, out.colour))

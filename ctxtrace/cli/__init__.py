"""The command line. Exit status: 0 when clean, 1 for findings or differences, 2 when the job was not done."""

import gc
import logging
import os
import sys
from pathlib import Path

from ctxtrace.errors import CtxtraceError

INTERRUPTED = 130
"""The exit status that shells give to Ctrl-C. Click's own is 1, which here means findings."""


def main() -> None:
    """Run the command that the arguments name, and exit with its status."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it, as with `>&-`
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115 - open to the end
    try:
        _run_command()
    except KeyboardInterrupt:  # while the modules were being imported
        sys.exit(INTERRUPTED)


def _run_command() -> None:
    # A command builds many small objects that it keeps to the end: collecting them is wasted time.
    if sys.argv[1:2] not in (["proxy"], ["run"]):  # these serve for hours
        gc.set_threshold(200_000)
    from ctxtrace.cli.commands import app
    from ctxtrace.cli.output import StderrHandler, note

    logger = logging.getLogger("ctxtrace")
    logger.handlers = [StderrHandler()]
    logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        # Windows shells leave wildcards to the program. Those after `run` are for the program that it starts.
        app(prog_name="ctxtrace", windows_expand_args=sys.argv[1:2] != ["run"])
    except (CtxtraceError, OSError) as error:
        note(str(error))
        sys.exit(2)
    except RecursionError:
        note("the trace holds a value that is nested too deeply to read.")
        sys.exit(2)

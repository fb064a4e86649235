"""The command line. Exit status: 0 when clean, 1 for findings or differences, 2 when the job was not done."""

import gc
import logging
import sys

from ctxtrace.errors import CtxtraceError


def main() -> None:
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

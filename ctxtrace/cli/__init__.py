"""The command line. Exit status: 0 when clean, 1 for findings or differences, 2 when the job was not done."""

import atexit
import gc
import logging
import sys
from types import ModuleType
from typing import NoReturn

from ctxtrace.errors import CtxtraceError

_UPDATER = "genai_prices.update_prices"
"""No command downloads prices, and importing this would load an HTTP client and asyncio."""


class _Unused(ModuleType):
    """Stands in for a module whose names are imported and never used."""

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)


def main() -> None:
    # A command builds many small objects that it keeps to the end: collecting them is wasted time.
    gc.set_threshold(200_000)
    atexit.register(_abandon_objects)
    sys.modules.setdefault(_UPDATER, _Unused(_UPDATER))
    from ctxtrace.cli.commands import app
    from ctxtrace.cli.output import StderrHandler, note

    def give_up(cause: object) -> NoReturn:
        note(str(cause))
        sys.exit(2)

    logger = logging.getLogger("ctxtrace")
    logger.handlers = [StderrHandler()]
    logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        # Windows shells leave wildcards to the program. Those after `run` are for the program that it starts.
        app(prog_name="ctxtrace", windows_expand_args=sys.argv[1:2] != ["run"])
    except (CtxtraceError, OSError) as error:
        give_up(error)
    except RecursionError:
        give_up("the trace holds a value that is nested too deeply to read.")


def _abandon_objects() -> None:
    """The system takes memory back at once, where Python frees the vocabulary and the traces bit by bit."""
    everything = gc.get_objects()
    everything.append(everything)  # a frozen cycle is never collected
    gc.freeze()

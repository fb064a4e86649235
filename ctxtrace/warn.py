"""Gives warnings to the application, each once in a process and never as an exception."""

import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path

_PACKAGE = str(Path(__file__).parent) + os.sep
_warned: set[str] = set()


def has_warned(topic: str) -> bool:
    """Whether this process has given the warning on a topic."""
    return topic in _warned


def warn_once(topic: str, message: str) -> None:
    """Give a RuntimeWarning, unless one on the same topic was given. Prints it if warnings are errors."""
    if topic in _warned:
        return
    _warned.add(topic)
    level = 1
    with suppress(ValueError):  # point at the application's line, not at ours
        while sys._getframe(level - 1).f_code.co_filename.startswith(_PACKAGE):
            level += 1
    try:
        warnings.warn(f"ctxtrace: {message}", RuntimeWarning, stacklevel=level)
    except Exception:  # the application runs with warnings as errors
        with suppress(Exception):
            print(f"ctxtrace: {message}", file=sys.stderr)

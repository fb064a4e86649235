"""The process's own trace, which takes the calls that are outside any wrapper, in every thread.

A process has one only under `ctxtrace run`, or while a test's snapshot block is open.
"""

import os
import re
import sys
import time
from pathlib import Path

from ctxtrace.record import process
from ctxtrace.record.recorder import active_settings
from ctxtrace.record.scope import Scope

_MAX_NAME_CHARACTERS = 24
_trace_ids: dict[int, str] = {}
"""Trace ids by process id, so that a forked child gets its own."""
capturing: Scope | None = None
"""The scope of the open snapshot block, if there is one."""


def process_scope() -> Scope | None:
    """The scope for a call outside any wrapper. None if such calls are not recorded.

    Under `ctxtrace run` it is made anew for each call, so that it follows `configure()`.
    """
    if capturing or not process.run_notes:
        return capturing
    pid = os.getpid()
    if pid not in _trace_ids:  # setdefault, because another thread may be here too
        _trace_ids.setdefault(pid, f"{_program_name()}-{time.strftime('%m%d-%H%M%S')}-{pid}")
    if settings := active_settings(_trace_ids[pid]):
        process.note_folder(settings.dir)
    return Scope(_trace_ids[pid], settings)


def _program_name() -> str:
    """A name for the running program: `app` for `python app.py` or `python -m app`, `python` for `-c`."""
    path = Path(next(iter(sys.argv), ""))
    name = path.parent.name if path.stem == "__main__" else path.stem
    return "python" if name in ("", "-", "-c", "-m") else re.sub(r"\W+", "_", name)[:_MAX_NAME_CHARACTERS]

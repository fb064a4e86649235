"""Runs a command with the variables that make each Python in it record itself."""

import os
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxtrace import settings
from ctxtrace.record.launch import child, startup, summary


def run_recorded(command: list[str]) -> tuple[int, list[str]]:
    """Run a command to its end. Returns its exit status, and sentences that say what it recorded.

    The status is negative if a signal ended it. Raises CtxtraceError if it cannot be started.
    """
    chosen, began = settings.current(), time.time()
    sentences: list[str] = []
    with TemporaryDirectory(prefix="ctxtrace-run-", ignore_cleanup_errors=True) as notes:
        python_path = os.pathsep.join(filter(None, [*startup.__path__, os.environ.get("PYTHONPATH")]))
        # These two keep their values wherever the program changes directory to. Privacy settings always do.
        with settings.overriding(dir=chosen.dir, max_bytes=chosen.max_bytes):
            status = child.status_of(command, os.environ | {"CTXTRACE_RUN": notes, "PYTHONPATH": python_path})
        with suppress(OSError):  # a note that cannot be read must not change the status
            sentences += summary.describe(Path(notes), chosen, began)
    return status, sentences

"""The trace that a process has for itself under `ctxtrace run`."""

import os
import re
import sys
import time
from pathlib import Path

from ctxtrace.record import process
from ctxtrace.record.recorder import active_settings
from ctxtrace.record.scope import Scope

_ids: dict[int, str] = {}


def process_scope() -> Scope:
    """Made anew for each call, so that it follows configure()."""
    pid = os.getpid()
    trace_id = _ids.get(pid) or _ids.setdefault(pid, f"{_program()}-{time.strftime('%m%d-%H%M%S')}-{pid}")
    if settings := active_settings(trace_id):
        process.note_folder(settings.dir)
    return Scope(trace_id, settings, {}, None)


def _program() -> str:
    path = Path(next(iter(sys.argv), ""))
    name = path.parent.name if path.stem == "__main__" else path.stem
    return "python" if name in ("", "-", "-c", "-m") else re.sub(r"\W+", "_", name)[:24]

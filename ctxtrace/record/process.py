"""Identifies this process and its ancestors, so that the reader can tell which files belong to one run."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from zlib import crc32

_LINEAGE_VARIABLE = "CTXTRACE_LINEAGE"
_MAX_ANCESTORS = 16

lineage = os.environ.get(_LINEAGE_VARIABLE, "").split()
"""A random id for each ancestor that loaded this module, oldest first, and last this process's own."""
run_notes = os.environ.get("CTXTRACE_RUN")
"""The folder in which `ctxtrace run` collects notes from its children. None when not under that command."""


@lru_cache(maxsize=16)
def note_folder(folder: Path) -> None:
    """Tell `ctxtrace run` that traces go to `folder`, which the program may have chosen for itself."""
    with suppress(OSError):  # a daemon can outlive the command and its folder of notes
        Path(str(run_notes), f"folder-{crc32(bytes(folder))}").write_bytes(bytes(folder))


def note_unknown_path(path: str) -> None:
    """Tell `ctxtrace run` that a POST to `path` looked like a model call and was not recorded."""
    with suppress(OSError):
        Path(str(run_notes), "unknown").write_text(path, "utf-8", "replace")


def on_fork(reset: Callable[[], object]) -> None:
    """Call `reset` in the child after each fork. Does nothing on a system that cannot fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _extend_lineage() -> None:
    """Give this process a new id, and pass the lineage on to the processes that it starts."""
    lineage[:] = [*lineage[-_MAX_ANCESTORS:], os.urandom(6).hex()]
    os.environ[_LINEAGE_VARIABLE] = " ".join(lineage)


_extend_lineage()
on_fork(_extend_lineage)

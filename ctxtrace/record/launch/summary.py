"""Says what a command under `ctxtrace run` recorded and how to open it, or why it recorded nothing."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxtrace.record import process
from ctxtrace.settings import Settings

_FILE_CLOCK_LAG_SECONDS = 2
"""How far a file's modification time may be behind `time.time()`, on the coarsest file systems."""
_IDS_LISTED = 3


def describe(notes: Path, settings: Settings, began: float, proxy_reason: str | None = None) -> Iterator[str]:
    """The sentences to show after a command that started at the time `began` has ended.

    Its Pythons left files in `notes`: `started` or `unable`, a `folder-*` for each trace folder used, and
    `unknown` with a path at which something like a model call went unrecorded. `proxy_reason` is why the
    proxy may have recorded nothing, or None if there was no proxy.
    """
    folders = {Path(os.fsdecode(path.read_bytes())) for path in notes.glob("folder-*")}
    started, unable = (notes / "started").exists(), (notes / "unable").exists()
    if unable and not proxy_reason:  # the proxy records such a Python
        python = os.fsdecode((notes / "unable").read_bytes())
        yield f"{python} was not recorded: it cannot import ctxtrace. Install ctxtrace there (Python 3.11+)."
    if sentence := recorded(folders | {settings.dir}, settings, began):
        yield sentence
    elif (notes / "unknown").exists():
        path = (notes / "unknown").read_text("utf-8", "replace")
        yield f"nothing was recorded: a POST to {path} looked like a model call, but that path is unknown."
    elif proxy_reason and not folders:
        yield f"nothing was recorded: {proxy_reason}."
    elif started or not unable:
        yield f"nothing was recorded: {_why_nothing(settings, bool(folders), started)}."


def recorded(folders: set[Path], settings: Settings, began: float) -> str | None:
    """Names the traces written since the time `began`, and says how to open them. None if there are none."""
    traces = _files_written(folders, began - _FILE_CLOCK_LAG_SECONDS)
    if not traces:
        return None
    ids = list(traces) if len(traces) <= _IDS_LISTED else [*list(traces)[:_IDS_LISTED], "..."]
    listed = ", ".join(ids)
    what = f"{listed}. Open it" if len(traces) == 1 else f"{len(traces)} traces ({listed}). Open them"
    as_typed = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return f"recorded {what} with: {as_typed(['ctxtrace', 'view', *_reference(traces, settings.dir)])}"


def _why_nothing(settings: Settings, saw_calls: bool, python_started: bool) -> str:
    """The likeliest reason why no step was written, as the end of a sentence."""
    if settings.disable:
        return "the setting `disable` is on"
    if saw_calls:
        return "calls were seen, but could not be written"
    if not python_started:
        return "the command started no Python, or only one that ignores PYTHONPATH (-I, -E, -S). Try --proxy"
    aside = ", or `sample` left its traces out" if settings.sample < 1 else ""
    return f"the program made no model call through httpx, httpx2, requests, aiohttp or botocore{aside}"


def _files_written(folders: set[Path], since: float) -> dict[str, list[Path]]:
    """The files in which this process or its descendants wrote a step, by trace id. Others may be there."""
    traces: dict[str, list[Path]] = {}
    for path in sorted(path for folder in folders for path in folder.glob("*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if path.stat().st_mtime >= since:
                with path.open("rb") as lines:
                    header = json.loads(lines.readline())
                    is_ours = process.lineage[-1] in (header["process"], *header["ancestors"])
                    if is_ours and any(line.startswith(b'{"type":"step"') for line in lines):
                        traces.setdefault(header["trace"], []).append(path)
    return traces


def _reference(traces: dict[str, list[Path]], trace_folder: Path) -> list[str]:
    """The shortest arguments with which `ctxtrace view` finds these traces: none, an id or a path.

    They must work in the user's shell, which may lack a `CTXTRACE_DIR` that was given to this command alone.
    """
    files = [path for paths in traces.values() for path in paths]
    if "CTXTRACE_DIR" not in os.environ and all(path.parent == trace_folder for path in files):
        first, *others = traces
        if others:
            return []
        # An id such as `order-42` will do. One such as `-x y@2` or `model.py` would be misread.
        if re.fullmatch(r"\w[\w.-]{0,99}", first) and not Path(first).exists():
            return [first]
    return [os.path.commonpath(files)]

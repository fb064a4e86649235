"""`ctxtrace run`: setting a program up to record itself, and saying afterwards what it recorded."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NoReturn

import typer

from ctxtrace import settings
from ctxtrace.cli.output import note
from ctxtrace.record import process
from ctxtrace.record.launch import startup
from ctxtrace.record.launch.child import end_with, status_of

_FILE_CLOCK_LAG = 2
_IDS_LISTED = 3


def record(command: list[str]) -> NoReturn:
    chosen, began = settings.current(), time.time() - _FILE_CLOCK_LAG
    with TemporaryDirectory(prefix="ctxtrace-run-", ignore_cleanup_errors=True) as folder:
        paths = [*startup.__path__, *filter(None, [os.environ.get("PYTHONPATH")])]
        ours = {"CTXTRACE_RUN": folder, "PYTHONPATH": os.pathsep.join(paths)}
        # These two stay as found here wherever the program goes. Privacy settings always do.
        with settings.overriding(dir=chosen.dir, max_bytes=chosen.max_bytes):
            status = status_of(command, os.environ | ours)
        with suppress(OSError):  # a closed terminal must not change the status
            for line in _summary(Path(folder), chosen, began):
                note(line)
    end_with(status)


def _summary(notes: Path, chosen: settings.Settings, began: float) -> Iterator[str]:
    folders = {Path(os.fsdecode(path.read_bytes())) for path in notes.glob("folder-*")}
    traces = _written(folders | {chosen.dir}, began)
    if unable := (notes / "unable").exists():
        python = os.fsdecode((notes / "unable").read_bytes())
        yield f"{python} was not recorded: it cannot import ctxtrace. Install ctxtrace there (Python 3.11+)."
    if traces:
        listed = ", ".join(list(traces)[:_IDS_LISTED]) + (", ..." if len(traces) > _IDS_LISTED else "")
        what = f"{listed}. Open it" if len(traces) == 1 else f"{len(traces)} traces ({listed}). Open them"
        as_typed = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        yield f"recorded {what} with: {as_typed(['ctxtrace', 'view', *_reference(traces, chosen.dir)])}"
    elif not unable or (notes / "started").exists():
        yield f"nothing was recorded: {_why_not(chosen, bool(folders), (notes / 'started').exists())}."


def _why_not(chosen: settings.Settings, saw_calls: bool, started: bool) -> str:
    if chosen.disable:
        return "the setting `disable` is on"
    if saw_calls:
        return "calls were seen, but could not be written"
    if not started:
        return "the command started no Python, or only one that ignores PYTHONPATH (-I, -E, -S)"
    aside = ", or `sample` left its traces out" if chosen.sample < 1 else ""
    return f"the program made no model call through httpx, httpx2, aiohttp or botocore{aside}"


def _written(folders: set[Path], since: float) -> dict[str, list[Path]]:
    """By trace id, the files in which our descendants put a step. Others may be using the same folder."""
    traces: dict[str, list[Path]] = {}
    for path in sorted(path for folder in folders for path in folder.glob("*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if path.stat().st_mtime >= since:
                with path.open("rb") as lines:
                    header = json.loads(lines.readline())
                    is_ours = process.lineage[-1] in header["ancestors"]
                    if is_ours and any(line.startswith(b'{"type":"step"') for line in lines):
                        traces.setdefault(header["trace"], []).append(path)
    return traces


def _reference(traces: dict[str, list[Path]], folder: Path) -> list[str]:
    """The shortest that works from the user's shell, which may lack a variable given to this command."""
    files = [path for paths in traces.values() for path in paths]
    if "CTXTRACE_DIR" not in os.environ and all(path.parent == folder for path in files):
        first, *others = traces
        if others:
            return []
        if re.fullmatch(r"\w[\w.-]{0,99}", first) and not Path(first).exists():
            return [first]
    return [os.path.commonpath(files)]


def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="Such as: -- python app.py")],
) -> None:
    """Record a Python program without editing it.

    Records its Python children too, and ends with its exit status.
    """
    record(command)

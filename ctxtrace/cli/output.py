"""Printing for the commands: results go to standard output, and everything else to standard error."""

import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import NoReturn

from rich.console import Console
from rich.text import Text

from ctxtrace.model import Json
from ctxtrace.report.style import escape_json, fit, inert, visible

_MIN_WIDTH, _MAX_WIDTH = 40, 120
_PROGRESS_DELAY, _PROGRESS_INTERVAL = 1, 0.1
"""Seconds before the progress line first shows, and between its updates."""


class Output:
    """Prints a command's results to standard output, in UTF-8."""

    def __init__(self) -> None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        self._console = Console(highlight=False, soft_wrap=True)
        self.width = max(_MIN_WIDTH, min(self._console.width, _MAX_WIDTH))
        self.colour = self._console.color_system is not None and not self._console.no_color

    def lines(self, lines: Iterable[Text]) -> None:
        """Print lines, styled if the terminal can show it, with any CI command in them escaped."""
        with _until_pipe_closes():
            for line in lines:
                if (safe := inert(line.plain)) != line.plain:
                    line = Text(safe, line.style)
                if self._console.color_system:
                    with self._console.capture() as styled:
                        self._console.print(line)
                    sys.stdout.write(styled.get())
                else:
                    print(line.plain.rstrip(" "))

    def json(self, value: Json, indent: bool = False) -> None:
        """Print JSON, with unsafe characters and CI commands escaped. On a terminal it is always indented."""
        text = json.dumps(value, ensure_ascii=False, indent=2 if indent or sys.stdout.isatty() else None)
        self.document(inert(escape_json(text), "\\u{:04x}"))

    def report(self, **members: Json) -> None:
        """Print a JSON object of the format's version number followed by `members`."""
        self.json({"format": 1, **members})

    def document(self, text: str) -> None:
        """Print finished text, such as Markdown, and a newline."""
        self.chunks([text, "\n"])

    def chunks(self, chunks: Iterable[str]) -> None:
        """Print each string as it is produced, adding nothing."""
        with _until_pipe_closes():
            for chunk in chunks:
                print(chunk, end="")


class StderrHandler(logging.Handler):
    """Prints log records to standard error: a warning as a note, and info as progress on one line.

    Progress shows only once the command has run for a while, and the next output wipes it.
    """

    progress_is_showing = False

    def __init__(self) -> None:
        super().__init__()
        self._next_update = time.monotonic() + _PROGRESS_DELAY

    def emit(self, record: logging.LogRecord) -> None:
        """Print a warning at once. Progress is dropped unless its next update is due."""
        if record.levelno > logging.INFO:
            note(record.getMessage())
        elif time.monotonic() > self._next_update:
            self._next_update = time.monotonic() + _PROGRESS_INTERVAL
            StderrHandler.progress_is_showing = True
            print(f"\r\x1b[K{fit(record.getMessage(), 60)}", end="", file=sys.stderr, flush=True)


def exit_gate(failed: bool, gaps: Sequence[str]) -> NoReturn:
    """Exit with 1 if the gate found a reason to fail, else with 2 if its input has gaps, else with 0."""
    if failed:
        sys.exit(1)
    sys.exit(2 if gaps else 0)


def wipe_progress() -> None:
    """Erase the progress line, if one is showing."""
    if StderrHandler.progress_is_showing:
        StderrHandler.progress_is_showing = False
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def note(message: str) -> None:
    """Print a message to standard error, as one safe line that starts with "ctxtrace: "."""
    wipe_progress()
    print(inert(f"ctxtrace: {visible(message)}".replace("\n", "\\n")), file=sys.stderr)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print each Python warning as a note, as the settings and the recorder give theirs."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", RuntimeWarning)
        warnings.showwarning = lambda message, *_, **__: note(str(message).removeprefix("ctxtrace: "))
        yield


@contextmanager
def _until_pipe_closes() -> Iterator[None]:
    """Stop printing quietly if the reader closes the pipe, as `head` does. The exit status is unaffected."""
    wipe_progress()
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""Results go to standard output, and everything else to standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import NoReturn

import typer
from rich.console import Console
from rich.text import Text

from ctxtrace.model import Json
from ctxtrace.report.style import UNSAFE, fit, inert, visible

_WIDEST = 120
_PATIENCE = 1
"""Seconds."""


class Output:
    def __init__(self) -> None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        self._console = Console(highlight=False, soft_wrap=True)
        self.width = max(40, min(self._console.width, _WIDEST))
        self.colour = self._console.color_system is not None and not self._console.no_color

    def lines(self, lines: Iterable[Text]) -> None:
        with until_pipe_closes():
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
        text = json.dumps(value, ensure_ascii=False, indent=2 if indent or sys.stdout.isatty() else None)
        self.document(inert(UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text), "\\u{:04x}"))

    def document(self, text: str) -> None:
        with until_pipe_closes():
            print(text)

    def report(self, **members: Json) -> None:
        self.json({"format": 1, **members})


class StderrHandler(logging.Handler):
    """Warnings are notes. Info is progress, on one line that the next output wipes, once a load drags on."""

    showing = False

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + _PATIENCE

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            note(record.getMessage())
        elif time.monotonic() > self._due:
            self._due, StderrHandler.showing = time.monotonic() + 0.1, True
            print(f"\r\x1b[K{fit(record.getMessage(), 60)}", end="", file=sys.stderr, flush=True)


def end_gate(found: bool, gaps: Sequence[str]) -> NoReturn:
    """Exit 1 if the gate found something, else 2 if it could not see everything, else 0."""
    if found:
        raise typer.Exit(1)
    raise typer.Exit(2 if gaps else 0)


def wipe_progress() -> None:
    if StderrHandler.showing:
        StderrHandler.showing = False
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def note(message: str) -> None:
    wipe_progress()
    print(inert(f"ctxtrace: {visible(message)}".replace("\n", "\\n")), file=sys.stderr)


@contextmanager
def until_pipe_closes() -> Iterator[None]:
    """`| head` is no error, and leaves the exit status as it would have been."""
    wipe_progress()
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

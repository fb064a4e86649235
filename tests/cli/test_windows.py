"""The Windows branches, with the system's side stood in for. None of this shows what Windows itself does."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from support import command

from ctxtrace.cli import commands
from ctxtrace.cli.commands import view
from ctxtrace.record.launch import child


@pytest.mark.parametrize(
    ("words", "expanded"),
    [(["run", "--", "pytest", "-k", "*"], False), (["check", "*.jsonl"], True), (["check", "run"], True)],
)
def test_wildcards_are_expanded_except_for_the_program_that_run_starts(words, expanded, monkeypatch):
    monkeypatch.setattr(commands, "app", app := Mock(wraps=commands.app))
    command(words[0], "--help", *words[1:])
    assert app.call_args.kwargs["windows_expand_args"] is expanded


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for the shim is a sh script")
def test_run_starts_the_shim_that_a_name_stands_for(monkeypatch):
    shim = Path("poetry.cmd").absolute()
    shim.write_text('#!/bin/sh\nexit "$1"')
    shim.chmod(0o700)
    monkeypatch.setattr(child, "sys", SimpleNamespace(platform="win32", executable=sys.executable))
    monkeypatch.setattr(child.shutil, "which", {"poetry": str(shim)}.get)
    assert child.status_of(["poetry", "7"], os.environ) == 7


def test_view_takes_the_keyboard_from_the_console_after_a_pipe(monkeypatch):
    system = Mock(spec=["open", "dup2", "close", "O_RDWR"])  # as on Windows, there is no ctermid
    pipe, screen = Mock(isatty=lambda: False, fileno=lambda: 0), Mock(isatty=lambda: True)
    monkeypatch.setattr(view, "os", system)
    monkeypatch.setattr(view, "logging", Mock())
    monkeypatch.setattr(view, "sys", SimpleNamespace(platform="win32", stdin=pipe, stdout=screen))
    view._take_terminal()
    system.open.assert_called_once_with("CONIN$", system.O_RDWR)
    system.dup2.assert_called_once_with(system.open.return_value, 0)

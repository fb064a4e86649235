"""The settings in force. Strongest first: this process's code, its parent's, variables, then files."""

import os
from collections import ChainMap
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from ctxtrace.settings import children
from ctxtrace.settings.files import from_files
from ctxtrace.settings.values import Settings as Settings
from ctxtrace.settings.values import parse
from ctxtrace.settings.variables import VARIABLES, from_variables

_chosen: ChainMap[str, Any] = ChainMap()
"""What code has chosen: a map for each open `overriding` block, and last the one of `configure`."""
_fixed: list[Settings] = []
"""The answers of open `fixed` blocks."""


def configure(**settings: object) -> None:
    """Set settings for this process and those that it starts, over the environment and the files.

    `None` takes one back.
    """
    configured = _chosen.maps[-1]
    for name, value in parse(settings, "configure()").items():
        if value is None:
            configured.pop(name, None)
        else:
            configured[name] = value.absolute() if name == "dir" else value
    _apply_choices()


def current() -> Settings:
    """The settings in force. Every recorded call asks, so they are read anew only after a change."""
    if _fixed:
        return _fixed[-1]
    # The count of variables shows that a misspelt one may have been added, without a look at them all.
    return _read(os.getcwd(), len(os.environ), *map(os.environ.get, VARIABLES.values()))  # noqa: PTH109


@contextmanager
def fixed(settings: Settings) -> Iterator[None]:
    """In the block, `current()` gives `settings` and reads nothing. Child processes are not affected."""
    _fixed.append(settings)
    try:
        yield
    finally:
        _fixed.pop()


def defaults(folder: Path) -> AbstractContextManager[None]:
    """Set the user's settings aside, and keep traces in `folder`."""
    return fixed(Settings(folder.absolute()))


@contextmanager
def overriding(**values: object) -> Iterator[None]:
    """In the block, these parsed values beat even `configure`, and child processes get them too."""
    _chosen.maps.insert(0, values)
    try:
        _apply_choices()
        yield
    finally:
        del _chosen.maps[0]
        _apply_choices()


def _apply_choices() -> None:
    _read.cache_clear()
    children.hand_down(_chosen)


@lru_cache(maxsize=1)
def _read(cwd: str, *_signs_of_change: object) -> Settings:
    values = children.with_inherited(from_files(cwd) | from_variables()) | dict(_chosen)
    values["dir"] = Path(cwd, values.get("dir", ".ctxtrace"))
    return Settings(**values)

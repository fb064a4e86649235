"""Hands the settings that code has chosen down to child processes, as JSON in one variable.

Each entry holds a setting's value, and the text that the setting's own variable had at the time. If the
child sees another text, it was given that variable on purpose, as by `subprocess.run(env=...)`.
"""

import json
import os
import re
from collections.abc import Mapping, Set
from typing import Any

from ctxtrace.errors import CtxtraceError
from ctxtrace.settings.values import Values, parse, tightened
from ctxtrace.settings.variables import INHERITED, VARIABLES
from ctxtrace.warn import warn_once

_MAX_CHARACTERS = 32_000
"""Windows refuses a longer variable. On Linux, one of 128 KB would keep every child from starting."""

_from_parent = os.environ.get(INHERITED)


def hand_down(chosen: Mapping[str, object]) -> None:
    """Set the variable that gives child processes `chosen`, over what this one got from its own parent."""
    entries = _inherited_entries() | {name: _entry(name, value) for name, value in chosen.items()}
    text = json.dumps(entries, default=_as_json, skipkeys=True)
    if len(text) > _MAX_CHARACTERS:
        warn_once(
            "settings too long",
            "the settings given to configure() are too long to hand down, so child processes "
            "record nothing. Put the long ones in ctxtrace.toml.",
        )
        text = json.dumps({"disable": _entry("disable", True)})
    if entries:
        os.environ[INHERITED] = text
    else:
        os.environ.pop(INHERITED, None)


def with_inherited(values: Values) -> Values:
    """Lay the parent's choices over `values`. A variable set for this child wins, unless less private."""
    for name, (value, variable_then) in _inherited_entries().items():
        if name in ("redact", "volatile"):
            value = [re.compile(pattern, flags) for pattern, flags in value]
        inherited = parse({name: value}, INHERITED)
        variable_now = os.environ.get(VARIABLES[name])
        if variable_now and variable_now != variable_then:
            values = tightened(values, inherited)
        else:
            values = values | inherited
    return values


def _entry(name: str, value: object) -> list[object]:
    """A setting's entry: its value, and the present text of its own variable."""
    return [value, os.environ.get(VARIABLES[name])]


def _inherited_entries() -> dict[str, Any]:
    """The entries that the parent process handed down, by setting. Empty if there are none."""
    try:
        return {name: [value, text] for name, (value, text) in json.loads(_from_parent or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise CtxtraceError(f"{INHERITED} is set by ctxtrace itself, and cannot be read. Unset it.") from None


def _as_json(value: object) -> object:
    """A stand-in for a value that `json` cannot encode, such as a compiled pattern or a path."""
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Set) else str(value)

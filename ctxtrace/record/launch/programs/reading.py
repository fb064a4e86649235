"""Reads another program's arguments and settings files.

A file that is missing or malformed reads as empty: it is for that program to complain of it.
"""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from ctxtrace.values.walk import object_or_empty

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.?)*+"?)|//.*|/\*(?s:.*?)(?:\*/|\Z)')
_ASSIGNMENT = re.compile(r"(?:export\s++)?(\w++)\s*+[=:]\s*+([^\0]*)")
_QUOTES = ("'", '"', "`")


def options_in(arguments: list[str]) -> list[str]:
    """The arguments before any `--`, after which nothing is an option."""
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def has_flag(arguments: list[str], *names: str) -> bool:
    """Whether an option is given, with or without a value."""
    return any(word.partition("=")[0] in names for word in options_in(arguments))


def option_values(arguments: list[str], *names: str) -> dict[int, str]:
    """The values of an option, as in `--name value` or `--name=value`, by the word that holds each."""
    words, values = options_in(arguments), {}
    for position, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in names and equals:
            values[position] = value
        elif name in names and position + 1 < len(words):
            values[position + 1] = words[position + 1]
    return values


def option_value(arguments: list[str], *names: str) -> str | None:
    """The last value of an option. None if it is not given."""
    return next(reversed(option_values(arguments, *names).values()), None)


def text_of(path: Path) -> str:
    """A file's text. Empty for a pipe too, since reading would take its content from the program."""
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""


def json_in(path: Path) -> dict[str, Any]:
    """The object in a JSON file."""
    return json_object(text_of(path))


def json_object(text: str) -> dict[str, Any]:
    """The object in a JSON text, which may have comments."""
    try:
        return object_or_empty(json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)))
    except (ValueError, RecursionError):
        return {}


def toml_table(text: str) -> dict[str, Any]:
    """The table in a TOML text."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def dotenv(path: Path) -> dict[str, str]:
    """The variables that a `.env` file sets. A `${NAME}` in a value stays as it is."""
    variables = {}
    for line in text_of(path).splitlines():
        if found := _ASSIGNMENT.match(line.strip()):
            name, value = found.groups()
            is_quoted = value.startswith(_QUOTES)
            variables[name] = (
                value[1:].partition(value[0])[0] if is_quoted else value.partition("#")[0].strip()
            )
    return variables


def at(settings: Any, *keys: str) -> Any:
    """The value under a path of keys. None if there is none."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def table_at(settings: Any, *keys: str) -> dict[str, Any]:
    """The object under a path of keys. Empty if there is none."""
    return object_or_empty(at(settings, *keys))


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Settings in which each layer overrides those before it, key by key at any depth."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(table_at(result, key), value) if isinstance(value, dict) else value
    return result


def here_and_above() -> list[Path]:
    """The working folder and its parents, nearest first."""
    return [Path.cwd(), *Path.cwd().parents]

"""What the settings are, and which values each takes."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxtrace.errors import CtxtraceError, suggestion

Values = dict[str, Any]
"""Some of the settings, parsed, by name."""
Models = dict[str, dict[str, float]]
"""Windows and prices by the model's name in lower case."""


@dataclass(frozen=True)
class Settings:
    """The value of every setting. docs/recording.md says what each means."""

    dir: Path
    disable: bool = False
    volatile: tuple[re.Pattern[str], ...] = ()
    redact: tuple[re.Pattern[str], ...] = ()
    content: bool = True
    sample: float = 1
    max_bytes: int | None = None
    models: Models | None = None
    # These stay as they were given until the checks read them.
    select: object = None
    ignore: object = None
    rules: object = None
    budgets: object = None
    order: object = None
    constraints: object = None


_OF_CHECKS = ("select", "ignore", "rules", "budgets", "order", "constraints")


def _switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError
    return word in ("1", "true", "yes", "on")


def _patterns(value: Any) -> tuple[re.Pattern[str], ...]:
    given = filter(str.strip, value.splitlines()) if isinstance(value, str) else value
    patterns = tuple(map(re.compile, [value] if isinstance(value, re.Pattern) else given))
    if any(pattern.fullmatch("") for pattern in patterns):
        raise ValueError
    return patterns


def _share(value: object) -> float:
    if not 0 <= (share := float(str(value))) <= 1:
        raise ValueError
    return share


def _size(value: object) -> int:
    if (size := int(float(str(value)))) <= 0:
        raise ValueError
    return size


def _price(value: object) -> float:
    if not 0 <= (price := float(str(value))) < 1e9:
        raise ValueError
    return price


def _models(value: Any) -> Models:
    models: Models = {}
    for model, facts in (json.loads(value) if isinstance(value, str) else value).items():
        given = {key.lower().replace("-", "_"): fact for key, fact in facts.items()}
        models[model.lower()] = {key: _MODEL_PARSERS[key](fact) for key, fact in given.items()}
    return models


_MODEL_PARSERS = {"window": _size} | dict.fromkeys(("input", "output", "cache_read", "cache_write"), _price)
_PARSERS: dict[str, tuple[Callable[[Any], object], str]] = {
    "dir": (lambda value: Path(value).expanduser(), "a folder's path"),
    "disable": (_switch, "true or false"),
    "volatile": (_patterns, "a list of regular expressions, none matching empty text"),
    "redact": (_patterns, "a list of regular expressions, none matching empty text"),
    "content": (_switch, "true or false"),
    "sample": (_share, "a number from 0 to 1"),
    "max_bytes": (_size, "a number of bytes above 0"),
    "models": (_models, f"a table for each quoted model name, with numbers for {', '.join(_MODEL_PARSERS)}"),
    **dict.fromkeys(_OF_CHECKS, (lambda value: value, "")),
}
NAMES = tuple(_PARSERS)
_STRICTER: dict[str, Callable[[Any, Any], object]] = {
    "disable": max,
    "content": min,
    "sample": min,
    "redact": lambda first, second: tuple(dict.fromkeys(first + second)),
}
PRIVACY = frozenset(_STRICTER)


def parse(given: Mapping[str, object], where: str) -> Values:
    """Check and convert settings as a user wrote them. `where` names their origin in an error."""
    values = {}
    for key, value in given.items():
        name = key.lower().replace("-", "_")
        if name not in _PARSERS:
            advice = suggestion(name, _PARSERS) or f" The settings are {', '.join(_PARSERS)}."
            raise CtxtraceError(f"{where}: there is no setting {key!r}.{advice}")
        convert, wanted = _PARSERS[name]
        try:
            values[name] = None if value is None else convert(value)
        except (ValueError, TypeError, KeyError, AttributeError, RuntimeError, OverflowError, re.error):
            raise CtxtraceError(f"{where}: {name} must be {wanted}, not {value!r}.") from None
    return values


def tightened(values: Values, others: Values) -> Values:
    """`values`, with each privacy setting at least as strict as `others` has it."""
    return values | {
        name: _STRICTER[name](values.get(name, other), other)
        for name, other in others.items()
        if name in PRIVACY
    }

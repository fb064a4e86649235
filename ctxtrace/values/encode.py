"""Encodes any Python value as JSON, without changing it or consuming it."""

import json
import math
from collections import deque
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec

from ctxtrace.model import Json
from ctxtrace.warn import warn_once

MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""A value that needs repair is cut off past `MAX_DEPTH` levels or this many items."""
_SEQUENCES = (list, tuple, set, frozenset, deque, KeysView, ValuesView)


def is_omitted(value: object) -> bool:
    """Whether a value is an SDK's marker for an argument that is not sent, such as `openai.NOT_GIVEN`."""
    return type(value).__name__ in ("NotGiven", "Omit")


def _unwrap(value: Any) -> object:
    """The outer level of an object that msgspec cannot encode, as plain data.

    An unknown object gives its `str()` or its type's name, never its attributes, which may hold credentials.
    """
    if is_omitted(value):
        raise TypeError("only _Repairer can leave a key out")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _SEQUENCES):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, type | Iterator):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, by_alias=True, warnings=False)
    if hasattr(value, "tolist"):  # numpy, as in a retriever's scores
        return value.tolist()
    if isinstance(getattr(value, "text", None), str):
        return {key: getattr(value, key) for key in ("text", "score", "source") if hasattr(value, key)}
    kind: Any = type(value)
    return f"<{kind.__name__}>" if kind.__str__ is object.__str__ else str(value)


def key_text(key: object) -> str:
    """A mapping's key as a string. A string Enum's member gives its value, not `Part.SYSTEM`."""
    return str.__str__(key) if isinstance(key, str) else str(key)


_encoder = msgspec.json.Encoder(enc_hook=_unwrap)


def encode(value: object) -> bytes:
    """A value as compact UTF-8 JSON on one line. What JSON cannot hold is replaced, as by `"<cycle>"`."""
    try:
        return _encoder.encode(value)
    except Exception:  # a cycle, a lone surrogate, a tuple as a key, an object that raises
        repaired = _Repairer().plain(value)
        text = json.dumps(repaired, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        return text.encode("utf-8", "backslashreplace")


def decode(data: bytes) -> Json:
    """Parse JSON, lone surrogates included. Raises ValueError if it is not JSON."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # msgspec refuses lone surrogates, which real text holds
        return json.loads(data)


def snapshot(value: object) -> Json:
    """A copy of a value as plain JSON data, which later changes to the value do not affect."""
    return decode(encode(value))


def _warn_of_loss(what: str) -> None:
    warn_once("lost value", f"{what} cannot be stored as JSON, so a marker stands in its place.")


class _Repairer:
    """The slow way to encode: copies a value item by item, and replaces only what JSON cannot hold."""

    def __init__(self) -> None:
        self._enclosing: list[int] = []
        """The `id` of each container that the current item is inside."""
        self._values_left = MAX_VALUES

    def plain(self, value: Any) -> Json:
        """A value as plain JSON data. NaN becomes None, and an object that raises becomes its type's name."""
        self._values_left -= 1
        if value is None or type(value) in (str, bool):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else None
        if id(value) in self._enclosing:
            _warn_of_loss("a value that contains itself")
            return "<cycle>"
        if len(self._enclosing) >= MAX_DEPTH or self._values_left < 0:
            _warn_of_loss("a value that is too deep or too large")
            return "<too large>"
        self._enclosing.append(id(value))
        try:
            return self._converted(value)
        except Exception:
            return f"<{type(value).__name__}>"
        finally:
            self._enclosing.pop()

    def _converted(self, value: Any) -> Json:
        """A container or another object as plain data, with each of its items passed through `plain`."""
        if isinstance(value, dict):
            return {key_text(key): self.plain(item) for key, item in value.items() if not is_omitted(item)}
        if isinstance(value, _SEQUENCES):
            return [self.plain(item) for item in value if not is_omitted(item)]
        if is_dataclass(value) and not isinstance(value, type):
            return self._converted({field.name: getattr(value, field.name) for field in fields(value)})
        try:
            return decode(msgspec.json.encode(value))  # numbers, dates, bytes, enums
        except TypeError:
            return self.plain(_unwrap(value))

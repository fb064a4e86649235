"""Any Python value as JSON, without changing it or consuming it."""

import dataclasses
import json
import math
from collections import deque
from collections.abc import Callable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import msgspec

from ctxtrace.model import Json

MAX_DEPTH = 64
MAX_VALUES = 1_000_000
_SEQUENCES = (list, tuple, set, frozenset, deque, KeysView, ValuesView)

on_loss: Callable[[str], object] = str
"""Told what could not be kept. The recorder, which this layer cannot import, makes it a warning."""


def is_omitted(value: object) -> bool:
    """The SDKs' markers for an argument that is not sent."""
    return type(value).__name__ in ("NotGiven", "Omit")


def unwrap(value: Any) -> object:
    """One level of a foreign object as plain data. Attributes are not swept up: they may hold credentials."""
    if is_omitted(value):
        raise TypeError("only the careful walk can leave a key out")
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
    """str() would spell a member of a string Enum as `Part.SYSTEM`."""
    return str.__str__(key) if isinstance(key, str) else str(key)


_encoder = msgspec.json.Encoder(enc_hook=unwrap)


def encode(value: object) -> bytes:
    """Compact UTF-8 JSON on one line."""
    try:
        return _encoder.encode(value)
    except Exception:  # a cycle, a lone surrogate, a tuple as a key, an object that raises
        text = json.dumps(_Walk().plain(value), ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        return text.encode("utf-8", "backslashreplace")


def decode(data: bytes) -> Json:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # msgspec refuses lone surrogates, which real text holds
        return json.loads(data)


def snapshot(value: object) -> Json:
    """A copy as plain data, which later changes to the value cannot reach."""
    return decode(encode(value))


class _Walk:
    """Replaces only the values that JSON cannot hold, so that the rest survives."""

    def __init__(self) -> None:
        self._enclosing: list[int] = []
        self._left = MAX_VALUES

    def plain(self, value: Any) -> Json:
        self._left -= 1
        if value is None or type(value) in (str, bool):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else None
        if id(value) in self._enclosing:
            on_loss("a value that contains itself")
            return "<cycle>"
        if len(self._enclosing) >= MAX_DEPTH or self._left < 0:
            on_loss("a value that is too deep or too large")
            return "<too large>"
        self._enclosing.append(id(value))
        try:
            return self._open(value)
        except Exception:
            return f"<{type(value).__name__}>"
        finally:
            self._enclosing.pop()

    def _open(self, value: Any) -> Json:
        if isinstance(value, dict):
            return {key_text(key): self.plain(item) for key, item in value.items() if not is_omitted(item)}
        if isinstance(value, _SEQUENCES):
            return [self.plain(item) for item in value if not is_omitted(item)]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._open({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
        try:
            return decode(msgspec.json.encode(value))  # numbers, dates, bytes, enums
        except TypeError:
            return self.plain(unwrap(value))

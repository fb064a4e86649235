"""Parses JSON text, and walks the leaves of a JSON value."""

import json
from collections.abc import Iterator

from ctxtrace.model import Json


def parsed(text: str) -> Json:
    """The object, array or string that the whole text is JSON for. None for any other text."""
    try:
        return json.loads(text) if text.startswith(("{", "[", '"')) else None
    except (ValueError, RecursionError):
        return None


def object_or_empty(value: Json) -> dict[str, Json]:
    """The value if it is a JSON object, else an empty one."""
    return value if isinstance(value, dict) else {}


def leaves(value: Json) -> Iterator[tuple[str, Json]]:
    """Each string, number, boolean and null in a value, in order, with a path such as `rows[].price`."""
    stack = [("", value)]
    while stack:
        path, value = stack.pop()
        if isinstance(value, dict):
            lead = f"{path[-200:]}." if path else ""  # cut, so that deep nesting stays cheap
            stack += [(lead + key, item) for key, item in reversed(value.items())]
        elif isinstance(value, list):
            path += "[]"
            stack += [(path, item) for item in reversed(value)]
        else:
            yield path, value


def string_leaves(value: Json) -> Iterator[str]:
    """Each string in a value, in order. Keys are not included."""
    return (leaf for _, leaf in leaves(value) if isinstance(leaf, str))

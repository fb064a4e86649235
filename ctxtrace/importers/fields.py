"""Reads values from a log's records, whose keys and types differ from one tool to the next."""

import json
from contextlib import suppress

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

REDACTION_MARKERS = (
    "__REDACTED__",
    "<elided>",
    "redacted-by-litellm",
    "<truncated due to size exceeding limit>",
)
"""What loggers write in place of content."""
_QUERY_STRING = lazy_pattern(r"(?<=[\w/])\?[\w%.-]+=[^\s'\"]*")
"""Matches `?key=abc&alt=sse` in `https://host/v1/models?key=abc&alt=sse`."""


def first(record: Json, names: str) -> Json:
    """The value of the first of these space-separated fields that is not empty, or None.

    A dot is part of a key, or else steps into an object: `first(record, "usage.input tokens")` tries
    `record["usage.input"]`, `record["usage"]["input"]` and `record["tokens"]`. A record that is no dict gives
    None.
    """
    if not isinstance(record, dict):
        return None
    for name in names.split():
        value = record.get(name)
        if value is None and "." in name:
            outer, _, inner = name.partition(".")
            value = first(record.get(outer), inner)
        if value:
            return value
    return None


def parsed(value: Json) -> Json:
    """The decoded object or array, if the value is a string that holds one as JSON. Else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def listed(value: Json) -> list[Json]:
    """A list as it is, any other value as a list of one, and an empty value as an empty list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def non_empty(**fields: Json) -> dict[str, Json]:
    """The keyword arguments as a dict, without those whose value is empty."""
    return {key: value for key, value in fields.items() if value}


def count(record: Json, names: str) -> int:
    """`first` as an integer, which may be logged as a string. 0 if it is absent, negative or no number.

    It is for a status, an index or a time. `usage.py` reads counts of tokens.
    """
    try:
        return max(0, int(float(first(record, names))))
    except (TypeError, ValueError, OverflowError):
        return 0


def error_text(error: Json) -> str | None:
    """A logged error's message, or None. Query strings, which may hold keys, are cut from its URLs."""
    text = first(error, "message error.message type") or error
    return _QUERY_STRING.sub("", str(text)) if text else None


def texts_in(content: Json) -> list[str]:
    """The non-empty texts in a message's content, which is a string or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str) and text]

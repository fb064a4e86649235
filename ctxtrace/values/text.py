"""Reads the text and the name of a value that an application put in its context."""

import json

from ctxtrace.model import Json


def text_of(value: Json) -> str:
    """A string itself, a passage's `text` or `page_content`, or else the value as JSON."""
    match value:
        case str(text) | {"text": str(text)} | {"page_content": str(text)}:
            return text
    return as_json(value)


def name_of(value: Json) -> str | None:
    """A passage's `source`, `metadata.source` or `title`, or None if it has none."""
    match value:
        case {"source": str(name)} | {"metadata": {"source": str(name)}} | {"title": str(name)}:
            return name
    return None


def as_json(value: Json) -> str:
    """The value as JSON on one line, with Chinese and other non-ASCII text left unescaped."""
    return json.dumps(value, ensure_ascii=False)

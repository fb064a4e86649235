"""The text and the name of a value that an application put in its context."""

import json

from ctxtrace.model import Json


def text_of(value: Json) -> str:
    match value:
        case str(text) | {"text": str(text)} | {"page_content": str(text)}:
            return text
    return as_json(value)


def name_of(value: Json) -> str | None:
    match value:
        case {"source": str(name)} | {"metadata": {"source": str(name)}} | {"title": str(name)}:
            return name
    return None


def as_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)

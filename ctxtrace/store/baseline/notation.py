"""Writes any JSON value so that a change to it is easy to review line by line, and reads it back exactly.

A text of several lines or sentences becomes `{"@text": [...]}`. A long string of JSON becomes
`{"@style": ..., "@json": ...}`. A key that starts with `@` gets a second one.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

_LONG = 100
"""In characters. A longer line is cut into sentences, and a longer string of JSON is parsed."""
_LINE_END = lazy_pattern(r"(?<=\n)")
_SENTENCE_END = lazy_pattern(
    r"(?<=[^\d\s][.!?] )(?=\S)|(?<=[。！？；])(?=[^\s”’」』）。！？])|(?<=\\n)(?=\S)"
)
r"""The point after `Done. ` (but not `1. `), after `好。`, or after a backslash and `n` in escaped text."""
_STYLES = {"spaced": (None, ", ", ": "), "compact": (None, ",", ":"), "indented": (2, ",", ": ")}
"""The indent and the two separators that `json.dumps` takes for each style."""
_INVISIBLE = lazy_pattern("[\x7f-\xa0\xad\u061c\u200b-\u200f\u2028-\u202f\u2060-\u2069\ud800-\udfff\ufeff]")
"""Characters that an editor would hide or reorder, and lone surrogates, which UTF-8 cannot hold."""


def to_notation(value: Json, in_json: bool = False) -> Json:
    """The value in a baseline's notation. `in_json` is true within an `@json`, since those do not nest."""
    if isinstance(value, list):
        return [to_notation(item, in_json) for item in value]
    if isinstance(value, dict):
        return {escaped(key): to_notation(item, in_json) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    may_be_json = not in_json and len(value) > _LONG and value[0] in "{["
    if may_be_json and (embedded := _embedded_json(value)):
        return embedded
    parts: list[str] = []
    for line in _LINE_END.split(value):
        parts += filter(None, _SENTENCE_END.split(line) if len(line) > _LONG else [line])
    return {"@text": parts} if len(parts) > 1 else value


def from_notation(value: Json, in_json: bool = False) -> Json:
    """The inverse of `to_notation`. Raises ValueError for notation that it cannot have written."""
    match value:
        case list():
            return [from_notation(item, in_json) for item in value]
        case {"@text": list(lines), **rest} if not rest and all(isinstance(line, str) for line in lines):
            return "".join(lines)
        case {"@style": str(style), "@json": data, **rest} if not (rest or in_json):
            return _in_style(from_notation(data, True), style)
        case dict():
            return {unescaped(key): from_notation(item, in_json) for key, item in value.items()}
    return value


def escaped(word: str) -> str:
    """Doubles a leading `@`, so that a key or a string is not taken for notation such as `@keep`."""
    return "@" + word if word.startswith("@") else word


def unescaped(word: str) -> str:
    """The inverse of `escaped`. Raises ValueError for a single leading `@`."""
    if word.startswith("@") and not word.startswith("@@"):
        raise ValueError(f"{word[:60]!r} means nothing where it stands")
    return word.removeprefix("@")


def file_text(document: Json) -> str:
    """The text of a baseline file: the document laid out, with invisible characters escaped."""
    return _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", "".join(_laid_out(document, "\n"))) + "\n"


def _embedded_json(text: str) -> Json:
    """A string of JSON as its `@style` and `@json`, or None if no style gives back exactly that string."""
    with suppress(ValueError, RecursionError):
        data = json.loads(text)
        for style in [*_STYLES, *(f"{name} ascii" for name in _STYLES)]:
            if _in_style(data, style) == text:
                return {"@style": style, "@json": to_notation(data, True)}
    return None


def _in_style(data: Json, style: str) -> str:
    """The data as JSON in a style such as `compact` or `indented ascii`."""
    if (name := style.removesuffix(" ascii")) not in _STYLES:
        raise ValueError(f"there is no style {style[:60]!r}")
    indent, comma, colon = _STYLES[name]
    is_ascii = name != style
    return json.dumps(data, ensure_ascii=is_ascii, indent=indent, separators=(comma, colon), allow_nan=False)


def _laid_out(value: Json, margin: str) -> Iterator[str]:
    """The value as indented JSON, in fragments. `margin` is a newline and the current indentation.

    Structure alone decides where lines break, so that a longer word moves nothing else.
    """
    is_object = isinstance(value, dict)
    if not (value and type(value) in (dict, list)) or (is_object and _is_small(value)):
        yield json.dumps(value, ensure_ascii=False)
    elif is_object and value.keys() == {"@text"}:
        yield from ('{"@text": ', *_laid_out(value["@text"], margin), "}")
    else:
        opening, closing = "{}" if is_object else "[]"
        inner = margin + "  "
        for index, item in enumerate(value):
            yield ("," if index else opening) + inner
            if is_object:
                yield json.dumps(item, ensure_ascii=False) + ": "
            yield from _laid_out(value[item] if is_object else item, inner)
        yield margin + closing


def _is_small(members: dict[str, Json]) -> bool:
    """Whether an object goes on one line: it has at most three members, and none is a list or an object."""
    return len(members) <= 3 and not any(isinstance(item, dict | list) for item in members.values())

"""Any JSON value spelled so that it reviews well line by line, and read back exactly."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ctxtrace.model import Json

_LONG = 100
_LINE_END = re.compile(r"(?<=\n)")
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?] )(?=\S)|(?<=[。！？；])(?=[^\s”’」』）。！？])|(?<=\\n)(?=\S)")
_STYLES = {"spaced": (None, ", ", ": "), "compact": (None, ",", ":"), "indented": (2, ",", ": ")}
# What an editor would hide or reorder, and lone surrogates, which UTF-8 cannot hold.
_UNSEEN = re.compile("[\x7f-\xa0\xad\u061c\u200b-\u200f\u2028-\u202f\u2060-\u2069\ud800-\udfff\ufeff]")


def spelled(value: Json, in_json: bool = False) -> Json:
    if isinstance(value, list):
        return [spelled(item, in_json) for item in value]
    if isinstance(value, dict):
        return {escaped(key): spelled(item, in_json) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if not in_json and len(value) > _LONG and value[0] in "{[" and (opened := _opened(value)):
        return opened
    lines = [
        part
        for line in _LINE_END.split(value)
        for part in (_SENTENCE_END.split(line) if len(line) > _LONG else [line])
        if part
    ]
    return {"@text": lines} if len(lines) > 1 else value


def meant(value: Json, in_json: bool = False) -> Json:
    """The inverse of `spelled`. ValueError for what that cannot have written."""
    match value:
        case list():
            return [meant(item, in_json) for item in value]
        case {"@text": list(lines), **rest} if not rest and all(isinstance(line, str) for line in lines):
            return "".join(lines)
        case {"@style": str(style), "@json": data, **rest} if not (rest or in_json):
            return _in_style(meant(data, True), style)
        case dict():
            return {unescaped(key): meant(item, in_json) for key, item in value.items()}
    return value


def escaped(word: str) -> str:
    return "@" * word.startswith("@") + word


def unescaped(word: str) -> str:
    if word.startswith("@") and not word.startswith("@@"):
        raise ValueError(f"{word[:60]!r} means nothing where it stands")
    return word.removeprefix("@")


def printed(document: Json) -> str:
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", "".join(_laid_out(document, "\n"))) + "\n"


def _opened(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        data = json.loads(text)
        for style in (name + escapes for escapes in ("", " ascii") for name in _STYLES):
            if _in_style(data, style) == text:
                return {"@style": style, "@json": spelled(data, True)}
    return None


def _in_style(data: Json, style: str) -> str:
    if (name := style.removesuffix(" ascii")) not in _STYLES:
        raise ValueError(f"there is no style {style[:60]!r}")
    indent, comma, colon = _STYLES[name]
    return json.dumps(
        data, ensure_ascii=name != style, indent=indent, separators=(comma, colon), allow_nan=False
    )


def _laid_out(value: Json, margin: str) -> Iterator[str]:
    """Structure alone decides where lines break, so that a longer word moves nothing else."""
    is_object = isinstance(value, dict)
    if not (value and type(value) in (dict, list)) or (is_object and _is_small(value)):
        yield json.dumps(value, ensure_ascii=False)
    elif is_object and value.keys() == {"@text"}:
        yield from ('{"@text": ', *_laid_out(value["@text"], margin), "}")
    else:
        inner = margin + "  "
        for at, item in enumerate(value):
            yield ("," if at else "{" if is_object else "[") + inner
            if is_object:
                yield json.dumps(item, ensure_ascii=False) + ": "
            yield from _laid_out(value[item] if is_object else item, inner)
        yield margin + ("}" if is_object else "]")


def _is_small(members: dict[str, Json]) -> bool:
    return len(members) <= 3 and not any(isinstance(item, dict | list) for item in members.values())

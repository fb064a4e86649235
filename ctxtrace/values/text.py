"""Reads the text and the name of a value that an application put in its context."""

import json
import re
from collections.abc import Iterator

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

_JSON_ESCAPES = lazy_pattern(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/nrt]))++')
_LETTER_ESCAPES = lazy_pattern(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})++)")
"""An escaped backslash, or in group 1 a run of escaped characters that are not ASCII."""
_DEEPEST_JSON = 4
"""How many layers of JSON within a JSON string are undone."""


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


def unescaped(text: str) -> str:
    r"""The text with one layer of JSON escapes undone: `\u8336` becomes 茶, and `\n` a line break."""
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)


def unescaped_letters(text: str) -> str:
    r"""The text as people should see it: `\u8336` becomes 茶, while `\n`, `\"` and `\\` stay."""

    def shown(escapes: re.Match[str]) -> str:
        letters: str = json.loads(f'"{escapes[0]}"')
        return letters if escapes[1] and letters.isprintable() else escapes[0]

    return _LETTER_ESCAPES.sub(shown, text)


def readings_of(text: str) -> Iterator[str]:
    """The text, and then what it says as each layer of JSON escapes is undone."""
    yield text
    for _ in range(_DEEPEST_JSON):
        if "\\" not in text or (plainer := unescaped(text)) == text:
            return
        yield (text := plainer)


def as_json(value: Json) -> str:
    """The value as JSON on one line, with Chinese and other non-ASCII text left unescaped."""
    return json.dumps(value, ensure_ascii=False)

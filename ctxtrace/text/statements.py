"""Cuts a text into statements that can be taken out one by one, and that add up to the text again.

A statement is a sentence or a line of prose. In JSON it is a number or a sentence of a string, so that the
JSON stays valid without it. `sentences.py` is for reading a text, and rewrites what it cuts.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtrace.patterns import lazy_pattern

_END = lazy_pattern(
    r"""[。！？]++[”」）]*+\s*+|\n\s*+|(?<!\\)(?:\\n)++
    |(?i:\\u(?:3002|ff01|ff1f))++(?i:\\u(?:201d|300d|ff09))*+(?:\\n|\s)*+
    |(?<!\b[a-z]\.[a-z])(?<!\bvs)(?<![.!?])[.!?]++["'”)*]*+\s++""",
    re.VERBOSE,
)
"""The end of a statement, with the space after it: "。", a line break, or "Done. " but not "e.g. ".

The first two may be escaped, as `json.dumps` writes them by default.
"""
_WORDS = lazy_pattern(r"[^\W\d_]|\d[\W_]?\d")
"""What makes a stretch more than a list's marker or a rule, such as "2." or "---"."""
_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_VALUE = lazy_pattern(rf"(?:({_STRING}\s*:)\s*+)?+({_STRING}|[-\w.+]++)?")
"""A string, a number or a constant (group 2), after its key if it has one (group 1)."""


class Statement(NamedTuple):
    """A stretch of a text."""

    text: str
    quote: str = ""
    """What to call it: the sentence, or a JSON value with its key, with no JSON escapes.

    Empty if it cannot be taken out.
    """
    blank: str = ""
    """What takes its place when it is taken out."""


def statements(text: str) -> list[Statement]:
    """The statements of a text, and the stretches between them, in order."""
    return list(_of_json(text) if is_json(text) else _of_prose(text))


def is_json(text: str) -> bool:
    """Whether a text is a JSON object or array."""
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _of_prose(text: str) -> Iterator[Statement]:
    start = scanned = 0
    for end in (*(match.end() for match in _END.finditer(text)), len(text)):
        if _WORDS.search(text, scanned, end) or (end == len(text) and start < end):
            stretch, opens_line = text[start:end], start == 0 or text[start - 1] == "\n"
            # Without the end of a line, the line break must stay.
            blank = stretch[len(stretch.rstrip()) :] if "\n" in stretch and not opens_line else ""
            yield Statement(stretch, stretch.strip(), blank)
            start = end
        scanned = end


def _of_json(text: str) -> Iterator[Statement]:
    done = 0
    for match in _JSON_VALUE.finditer(text):
        if (value := match[2]) in (None, "null", '""'):
            continue
        start, end = match.span(2)
        inner = list(_of_prose(value[1:-1])) if value.startswith('"') else []
        if len(inner) > 1:
            yield Statement(text[done : start + 1])
            yield from (each._replace(quote=json.loads(f'"{each.quote}"').strip()) for each in inner)
            done = end - 1
        else:
            yield Statement(text[done:start])
            yield Statement(value, _unescaped(match[0]), '""' if inner else "null")
            done = end
    yield Statement(text[done:])


def _unescaped(member: str) -> str:
    """A JSON value and its key, with their strings as they read."""
    return re.sub(_STRING, lambda string: f'"{json.loads(string[0])}"', member)

"""A text of any length as a pager's items, with JSON and code highlighted."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
from rich.syntax import Syntax
from rich.text import Text

from ctxtrace.model import Block
from ctxtrace.report.style import visible, wrap
from ctxtrace.tui.widgets.pager import HIT, Item, Lazy

_PASSAGE = 1200
_LONGEST_PASSAGE = 5000
"""Characters. A passage ends with a line, unless the line is longer than this."""
_SHORT_JSON = 60
_FENCE = re.compile(r"```[ \t]*([\w+#-]{0,20})[^\n`]{0,80}$", re.MULTILINE)
_FILE = re.compile(r"[\w./\\-]{1,200}\.\w{1,8}")
_PLAIN_LOOKS = {
    "json": {
        r'(?m)^ *"(?:[^"\\\n]|\\.){0,200}"(?=:)': "blue",
        r"(?m)(?<= )(?:[-\d][\d.e+-]{0,30}|true|false|null)(?=,?$)": "cyan",
    },
    "": {r"(?m)^#{1,6} .*": "bold", r"</?[A-Za-z][\w:-]{0,40}>|(?m:^```.*)": "dim"},
}


class Layout(NamedTuple):
    text: str
    starts: list[int]
    """Of its passages."""
    languages: list[str]

    def items(self, head: Item, marked: re.Pattern[str] | None) -> Sequence[Item]:
        return Lazy(
            len(self.starts) + 1, lambda at: Item(partial(self._lines, at - 1, marked)) if at else head
        )

    def first_hit(self, marked: re.Pattern[str] | None) -> int:
        """Its place among the items, else the head's."""
        found = marked and marked.search(self.text)
        return bisect_right(self.starts, found.start()) if found else 0

    def _lines(self, at: int, marked: re.Pattern[str] | None, width: int) -> Iterator[Text]:
        end = self.starts[at + 1] if at + 1 < len(self.starts) else None
        text = _highlighted(visible(self.text[self.starts[at] : end]).removesuffix("\n"), self.languages[at])
        for found in marked.finditer(text.plain) if marked else ():
            text.stylize(HIT, *found.span())
        cuts = [0]
        for line in wrap(text.plain, width):
            start = text.plain.index(line, cuts[-1])
            cuts += [start, start + len(line)]
        return islice(text.divide(cuts[1:]), 1, None, 2)


def layout_of(block: Block) -> Layout:
    return laid_out(block.text, _language_of(block))


def laid_out(text: str, language: str = "") -> Layout:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # it keeps escapes and numbers as the model saw them
            indented = msgspec.json.format(text, indent=2)
            text, language = indented if len(text) > _SHORT_JSON else text, "json"
    layout = Layout(text, [], [])
    for start, end, own in _stretches(text, language):
        while start < end:
            layout.starts.append(start)
            layout.languages.append(own)
            start = _passage_end(text, start, end)
    return layout


def _stretches(text: str, language: str) -> Iterator[tuple[int, int, str]]:
    """Where each language holds: a fence names one for its inside."""
    start, inside = 0, None
    for fence in () if language else _FENCE.finditer(text):
        if text[fence.start() - 1 : fence.start()] in ("", "\n"):
            end = fence.end() + 1 if inside is None else fence.start()
            yield start, min(end, len(text)), inside or ""
            start, inside = end, fence[1].lower() if inside is None else None
    yield start, len(text), inside or language


def _passage_end(text: str, start: int, end: int) -> int:
    limit = min(end, start + _LONGEST_PASSAGE)
    if (cut := text.find("\n", start + _PASSAGE, limit)) >= 0:
        return cut + 1
    if limit == end:
        return end
    return text.rfind("\n", start, limit) + 1 or text.rfind(" ", start, limit) + 1 or limit


def _language_of(block: Block) -> str:
    """A result is a file's text if its call names just one file."""
    arguments = block.call.data if block.call else None
    values = arguments.values() if isinstance(arguments, dict) else ()
    files = [value for value in values if isinstance(value, str) and _FILE.fullmatch(value)]
    language = Syntax.guess_lexer(files[0]) if len(files) == 1 else ""
    return "" if language in ("default", "text", "markdown") else language


def _highlighted(plain: str, language: str) -> Text:
    text = Text(plain)
    if language in _PLAIN_LOOKS:
        for pattern, style in _PLAIN_LOOKS[language].items():
            text.highlight_regex(pattern, style)
    elif (code := Syntax("", language, theme="ansi_dark").highlight(plain)).plain.startswith(plain):
        text.spans = code[: len(plain)].spans
    return text

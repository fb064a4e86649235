"""The look that every view shares, and the one way that a trace's text reaches a terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from ctxtrace.model import Source

# Mid tones, legible on light and on dark. The letter stands for the colour where there is none.
SOURCE_LOOKS = {
    Source.SYSTEM: ("#5f87d7", "S"),
    Source.TOOLS: ("#8787af", "T"),
    Source.PROFILE: ("#d787af", "P"),
    Source.MEMORY: ("#af5fd7", "M"),
    Source.SUMMARY: ("#d7af00", "Y"),
    Source.RETRIEVAL: ("#5faf5f", "R"),
    Source.HISTORY: ("#00afaf", "H"),
    Source.REASONING: ("#af875f", "G"),
    Source.TOOL_CALLS: ("#afaf5f", "c"),
    Source.TOOL_RESULTS: ("#d7875f", "r"),
    Source.USER: ("#ff5f87", "U"),
    Source.OTHER: ("#949494", "o"),
    Source.OVERHEAD: ("#626262", "."),
    Source.UNSEEN: ("#875f87", "?"),
}

UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys a log line that opens with "::" or holds "##[", and Azure one that holds "##vso[".
_CI_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)")
_WORD = re.compile(r" *[!-\u2e7f]+| *[^ ][，。、；：？！）】」》”]*| +")


def visible(text: str) -> str:
    """Control characters, direction marks and lone surrogates as escapes. Newlines stay."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n")).replace("\t", "    ")


def inert(text: str, escape: str = "\\x{:02x}") -> str:
    """The text with the first character of each CI command escaped, so that a job's log only shows it."""
    return _CI_COMMAND.sub(lambda found: found[0][:-1] + escape.format(ord(found[0][-1])), text)


def escape_json(text: str) -> str:
    """JSON text with each `UNSAFE` character written as a JSON escape."""
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def fit(text: str, width: int) -> str:
    """On one line, visible, and at most `width` cells."""
    line = visible(" ".join(text[: 8 * width + 200].split()))
    return line if cell_len(line) <= width else set_cell_size(line, max(width - 1, 0)) + "…"


def wrap(text: str, width: int) -> Iterator[str]:
    """Visible lines of at most `width` cells, broken between words or Chinese characters."""
    width = max(width, 8)
    for paragraph in visible(text).split("\n"):
        if len(paragraph) * (1 if paragraph.isascii() else 2) <= width:
            yield paragraph
            continue
        line, used = "", 0
        for found in _WORD.finditer(paragraph):
            word = found[0]
            if used and used + cell_len(word) > width:
                yield line
                line, used, word = "", 0, word.lstrip(" ")
            if cell_len(word) > width:
                *full, word = chop_cells(word, width)
                yield from full
            line, used = line + word, used + cell_len(word)
        yield line


def hanging(head: Text, text: str, width: int, style: str = "") -> Iterator[Text]:
    """Wrapped text after a head, with its later lines indented under the first."""
    for line in wrap(text, width - head.cell_len):
        yield Text.assemble(head, (line, style))
        head = Text(" " * head.cell_len)


def source_label(source: Source) -> Text:
    return Text(source, SOURCE_LOOKS[source][0])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def step_span(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first}-{last}"


def table(
    head: Sequence[str], rows: Iterable[Sequence[Text | str]], right: Iterable[int] = ()
) -> Iterator[Text]:
    """Aligned columns. Cells must be visible already; `right` numbers the columns of figures."""
    lines = [[Text(title, "dim") for title in head], *([Text.assemble(cell) for cell in row] for row in rows)]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    figures = set(right)
    for cells in lines:
        for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            cell.align("right" if column in figures else "left", width)
        line = Text("  ").join(cells)
        line.rstrip()
        yield line

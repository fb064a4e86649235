"""Text helpers that every report shares. A trace's text reaches a terminal only through these."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from ctxtrace.model import Source, Step
from ctxtrace.patterns import lazy_pattern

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
"""Each source's colour, a mid tone that is legible on light and dark, and its letter for plain output."""

UNSAFE = lazy_pattern(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
"""A character that must not reach a terminal: a control character, a direction mark or a lone surrogate."""
_CI_COMMAND = lazy_pattern(r"(?m)^[^\S\n]*:(?=:)|#(?=#(?:vso)?\[)")
"""The first character of a CI command: "::" at the start of a line or "##[" (GitHub), "##vso[" (Azure)."""
_WORD = lazy_pattern(r" *[!-\u2e7f]+| *[^ ][，。、；：？！）】」》”]*| +")
"""What `wrap` keeps together: " word,", or one Chinese character and its closing punctuation, as "好。"."""


def visible(text: str) -> str:
    """The text with `UNSAFE` characters as escapes, and tabs as four spaces. Newlines stay."""
    if text.isprintable():
        return text
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")).replace("\t", "    ")


def on_one_line(text: str) -> str:
    r"""The text made `visible`, with `\n` for each line break. Nothing is cut, so a path can be copied."""
    return visible(text).replace("\n", "\\n")


def inert(text: str, escape: str = "\\x{:02x}") -> str:
    """The text with the first character of each CI command escaped, so that a job's log only shows it."""
    return _CI_COMMAND.sub(lambda match: match[0][:-1] + escape.format(ord(match[0][-1])), text)


def escape_json(text: str) -> str:
    """JSON text with each `UNSAFE` character written as a JSON escape."""
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def fit(text: str, width: int) -> str:
    """The text made `visible`, put on one line, and cut with "…" to at most `width` cells."""
    line = visible(" ".join(text[: 8 * width + 200].split()))  # of a huge text, only the start is read
    if line[: width + 1].isascii():  # a cell for each character, which spares a long table much time
        return line if len(line) <= width else line[: max(width - 1, 0)] + "…"
    return line if cell_len(line) <= width else set_cell_size(line, max(width - 1, 0)) + "…"


def cells_in(line: str) -> int:
    """The width of a `visible` line in cells. Like `fit`, it is quick for ASCII."""
    return len(line) if line.removesuffix("…").isascii() else cell_len(line)


def wrap(text: str, width: int) -> Iterator[str]:
    """The text as `visible` lines of at most `width` cells, broken between words or Chinese characters."""
    width = max(width, 8)
    for paragraph in visible(text).split("\n"):
        if len(paragraph) * (1 if paragraph.isascii() else 2) <= width:
            yield paragraph
            continue
        line, used = "", 0
        for match in _WORD.finditer(paragraph):
            word = match[0]
            if used and used + cell_len(word) > width:
                yield line
                line, used, word = "", 0, word.lstrip(" ")
            if cell_len(word) > width:
                *full, word = chop_cells(word, width)
                yield from full
            line, used = line + word, used + cell_len(word)
        yield line


def wrapped(text: str, width: int, style: str = "") -> Iterator[Text]:
    """The lines of `wrap`, each as a `Text` in one style."""
    return (Text(line, style) for line in wrap(text, width))


def hanging(head: Text, text: str, width: int, style: str = "") -> Iterator[Text]:
    """Wrapped text after a head, with its later lines indented under the first."""
    for line in wrap(text, width - head.cell_len):
        yield Text.assemble(head, (line, style))
        head = Text(" " * head.cell_len)


def flowed(entries: Iterable[Text], width: int) -> Iterator[Text]:
    """The entries of a legend, two spaces apart, on as many lines as they need."""
    line = Text()
    for entry in entries:
        if line and line.cell_len + 2 + entry.cell_len > width:
            yield line
            line = Text()
        line = Text("  ").join([line, entry]) if line else entry
    yield line


def spaced(paragraphs: Iterable[Iterable[Text]]) -> Iterator[Text]:
    """The lines of each paragraph, then a blank line. An empty paragraph gives nothing."""
    for paragraph in paragraphs:
        if lines := list(paragraph):
            yield from (*lines, Text())


def dotted(*facts: str) -> str:
    """The facts that are not empty, joined by " · "."""
    return " · ".join(filter(None, facts))


def model_names(steps: Iterable[Step]) -> str:
    """The distinct models that the steps name, joined by commas."""
    return ", ".join(dict.fromkeys(step.model for step in steps if step.model))


def title_line(steps: Sequence[Step], width: int, lane_note: str = "") -> Text:
    """The id of the steps' trace in bold, then their count and models, cut to fit one line."""
    title = fit(steps[0].trace.id, width // 2)
    facts = dotted(lane_note, counted(len(steps), "step"), model_names(steps))
    return Text.assemble((title, "bold"), (f"  {fit(facts, width - cell_len(title) - 2)}", "dim"))


def source_label(source: Source) -> Text:
    """A source's name in its colour."""
    return Text(source, SOURCE_LOOKS[source][0])


def plural(number: int, noun: str) -> str:
    """The noun, with an "s" unless the number is 1."""
    return noun if number == 1 else f"{noun}s"


def counted(number: int, noun: str) -> str:
    """A number and its noun, such as "1 step" or "1,200 tokens"."""
    return f"{number:,} {plural(number, noun)}"


def percent(share: float) -> str:
    """A share as a whole percentage, or "<1%" if it is above zero and would round to zero."""
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def consecutive_ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of consecutive numbers: 1, 2, 3, 7 gives (1, 3) and (7, 7)."""
    ranges: list[tuple[int, int]] = []
    for number in sorted(numbers):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == number - 1 else number
        ranges.append((first, number))
    return ranges


def local_time(timestamp: float) -> str:
    """A Unix time in the local time zone, such as "2026-03-01 14:30"."""
    return datetime.fromtimestamp(timestamp).isoformat(" ", "minutes")


def utc_time(timestamp: float) -> str:
    """A Unix time as JSON reports give it, such as "2026-03-01T14:30:00+00:00"."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat("T", "seconds")


def step_span(first: int, last: int) -> str:
    """A range of steps in words: "step 3" or "steps 3-7"."""
    return f"step {first}" if first == last else f"steps {first}-{last}"


def step_reference(trace_id: str, step: int) -> str:
    """What a user types to open a step, such as "chat-7@3". A very long id is cut."""
    return f"{fit(trace_id, 60)}@{step}"


def table(head: Sequence[str], rows: Iterable[Sequence[Text | str]], right: Sequence[int]) -> Iterator[Text]:
    """A table with a dim header. Cells must be `visible` already. `right` lists the right-aligned columns."""
    lines: list[Sequence[Text | str]] = [[Text(title, "dim") for title in head], *rows]
    sizes = [[cells_in(str(cell)) for cell in cells] for cells in lines]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    for cells, own_sizes in zip(lines, sizes, strict=True):
        parts: list[Text | str] = []
        for column, (cell, size, width) in enumerate(zip(cells, own_sizes, widths, strict=True)):
            padding = " " * (width - size)
            parts += (padding, cell, "  ") if column in right else (cell, padding, "  ")
        if all(isinstance(cell, str) for cell in cells):  # much quicker, for a table of thousands of rows
            yield Text("".join(map(str, parts)).rstrip())
        else:
            line = Text.assemble(*parts)
            line.rstrip()
            yield line

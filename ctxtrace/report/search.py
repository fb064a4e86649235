"""The report of `search`: where each matching text stands, and the words around the match."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from ctxtrace.model import Json
from ctxtrace.report.style import counted, dotted, fit, hanging, source_label, step_reference, visible
from ctxtrace.text.listing import first_few
from ctxtrace.values.grouping import grouped
from ctxtrace.workflows.search import Hit
from ctxtrace.workflows.search.query import Match

_OTHERS_NAMED = 4
"""How many more traces are named for a text that several have."""
_INDENT = "  "


def hit_json(hit: Hit) -> Json:
    """One hit as JSON, with its section's whole text."""
    place = {"trace": hit.trace, "step": hit.step, "source": hit.source, "section": hit.section}
    return place | {"text": hit.match.text}


def search_lines(hits: Sequence[Hit], width: int) -> Iterator[Text]:
    """Each distinct text once, with the traces that have it, and then a count."""
    for first, *others in grouped(((hit.source, hit.match.text), hit) for hit in hits).values():
        line = Text.assemble((_reference(first), "bold"), "  ", source_label(first.source))
        name = dotted(
            "" if first.section == first.source else first.section, "reply" if first.in_reply else ""
        )
        yield line.append(f"  {fit(name, max(width - line.cell_len - 2, 8))}", "dim")
        yield Text(_INDENT) + _excerpt(first.match, width - len(_INDENT))
        if others:
            named = first_few([_reference(hit) for hit in others], _OTHERS_NAMED)
            yield from hanging(Text(f"{_INDENT}also in ", "dim"), named, width, "dim")
    traces = len({hit.trace for hit in hits})
    yield from (Text(), Text(f"{counted(len(hits), 'hit')} in {counted(traces, 'trace')}"))


def _reference(hit: Hit) -> str:
    return step_reference(hit.trace, hit.step)


def _excerpt(match: Match, width: int) -> Text:
    """The match, highlighted, on one line with as many words on each side as fit."""
    text, start, end = match
    words = fit(text[start:end], width - 2)
    room = width - cell_len(words)
    reach = 8 * width  # of a huge text, only the characters near the match are read
    before = _one_line(text[max(0, start - reach) : start]).lstrip()
    after = _one_line(text[end : end + reach]).rstrip()
    before = _start_of(before[::-1], max(room // 3, room - cell_len(after)))[::-1]
    return Text.assemble(before, (words, "bold reverse"), _start_of(after, room - cell_len(before)))


def _one_line(text: str) -> str:
    """The text made `visible`, with one space for each stretch of whitespace, also at its ends."""
    return visible(" ".join(f"<{text}>".split())[1:-1])


def _start_of(line: str, width: int) -> str:
    """As much of a line as fits in `width` cells, with "…" if it is cut."""
    if cell_len(line) <= width:
        return line
    line = line[:width]
    while line and cell_len(line) >= width:
        line = line[:-1]
    return line + "…"

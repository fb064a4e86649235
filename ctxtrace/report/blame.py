"""The report of `blame`: the steps at which a text entered, moved, changed and left."""

from collections.abc import Iterator

from rich.text import Text

from ctxtrace.analysis.blame import Blame, Moment, TextHistory
from ctxtrace.model import Json
from ctxtrace.report.style import counted, fit, hanging, source_label, wrapped
from ctxtrace.values.grouping import grouped

_KIND_COLOURS = {
    "written": "magenta",
    "entered": "green",
    "returned": "green",
    "moved": "cyan",
    "reworded": "yellow",
    "altered": "red",
    "left": "red",
}
_MAX_QUOTE_LINES = 3
_MAX_LANES = 20


def blame_json(result: Blame) -> dict[str, Json]:
    """What happened to the text in each trace that holds it, as JSON."""
    traces = [
        {"id": life.trace.id, "moments": list(map(_moment_json, life.moments))} for life in result.lives
    ]
    return {"text": result.text, "found": bool(traces), "traces": traces, "nearest": result.nearest}


def _moment_json(moment: Moment) -> dict[str, Json]:
    return {
        "kind": moment.kind,
        "step": moment.step.number,
        "lane": moment.step.lane,
        "source": moment.source,
        "section": moment.block.name,
        "quote": moment.quote,
        "cause": moment.cause,
    }


def blame_lines(result: Blame, width: int) -> Iterator[Text]:
    """What happened to the text in each trace that holds it. If none does, the nearest matches."""
    if not result.lives:
        yield from wrapped(f'No context or reply holds "{fit(result.text, 2 * width)}".', width)
        if result.nearest:
            yield Text("The nearest:", "dim")
        for quote in result.nearest:
            yield from _quoted(quote, 2, width)
    lines = [line for life in result.lives for line in _life_lines(life, width)]
    yield from lines[:-1]  # without the last blank line


def _life_lines(life: TextHistory, width: int) -> Iterator[Text]:
    """What happened to the text in one trace, with a paragraph and a blank line for each lane."""
    lanes = grouped((moment.step.lane, moment) for moment in life.moments)
    digits = len(str(life.moments[-1].step.number))
    shown = list(lanes)
    if len(shown) > _MAX_LANES:  # those in which most happened
        shown = sorted(shown, key=lambda lane: -len(lanes[lane]))[:_MAX_LANES]
    for lane in shown:
        moments = lanes[lane]
        name = fit(life.trace.id, width // 2)
        yield Text.assemble((name, "bold"), (f"  {fit(f'lane {lane}', width // 2 - 2)}", "dim"))
        last_quote = ""
        for moment in moments:
            yield from moment_lines(moment, digits, width, last_quote)
            last_quote = moment.quote
        if last := life.held_until.get(lane):
            yield from hanging(Text("  "), f"Still there at step {last.number}.", width, "dim")
        elif moments[-1].kind == "left":
            yield from hanging(Text("  "), "It does not come back.", width, "dim")
        yield Text()
    if more := len(lanes) - len(shown):
        yield from (Text(f"and {counted(more, 'more lane')}. --format json has all.", "dim"), Text())


def moment_lines(moment: Moment, digits: int, width: int, last_quote: str = "") -> Iterator[Text]:
    """One thing that happened to the text: the step and section, the cause, and a quote.

    The step number is padded to `digits`. A quote that equals `last_quote` is not repeated.
    """
    head = Text.assemble(
        f"  step {moment.step.number:>{digits}}  ",
        (f"{moment.kind:<9}", f"bold {_KIND_COLOURS[moment.kind]}"),
        source_label(moment.source),
        "" if moment.block.name == moment.source else f"  {fit(moment.block.name, width)}",
    )
    head.truncate(width, overflow="ellipsis")
    yield head
    indent = len("  step   ") + digits
    yield from hanging(Text(" " * indent), moment.cause[: 4 * width], width, "dim")
    if moment.quote not in ("", last_quote):
        yield from _quoted(moment.quote, indent, width, "what remains: " if moment.kind == "left" else "")


def _quoted(quote: str, indent: int, width: int, label: str = "") -> Iterator[Text]:
    """A quote in quotation marks, indented, and cut to about `_MAX_QUOTE_LINES` lines."""
    return hanging(Text(" " * indent), f'{label}"{fit(quote, _MAX_QUOTE_LINES * (width - indent))}"', width)

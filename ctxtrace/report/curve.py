"""Charts drawn in characters: a lane's tokens step by step, sparklines, and the map of one context."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from math import ceil

from rich.text import Text

from ctxtrace.model import Source, Step
from ctxtrace.report.style import SOURCE_LOOKS

AXIS_WIDTH = 7
"""The cells to the left of the bars, which hold the scale."""
_MAX_PITCH = 8
"""The most cells from the start of one bar to the start of the next."""
_HEADROOM = 1.5
"""A limit is drawn only if it is at most this many times the highest bar."""
_LEVELS = " ▁▂▃▄▅▆▇█"


class Curve:
    """A bar chart of a lane's tokens, with each bar stacked by source.

    If the steps outnumber the cells, they are split into `stretches`, and each bar is the largest step of its
    stretch. `shown` holds the step of each bar.
    """

    def __init__(self, steps: Sequence[Step], width: int) -> None:
        room = max(1, width - AXIS_WIDTH)
        count = min(room, len(steps))
        edges = [index * len(steps) // count for index in range(count + 1)]
        self.stretches = [steps[start:end] for start, end in pairwise(edges)]
        self.shown = [max(stretch, key=lambda step: step.total) for stretch in self.stretches]
        self._pitch = min(_MAX_PITCH, room // count)
        self._bar = self._pitch - 1 if self._pitch > 2 else self._pitch

    def step_at(self, column: int) -> Step | None:
        """The step whose bar is at a column of the chart, or None if there is no bar."""
        index = (column - AXIS_WIDTH) // self._pitch
        return self.shown[index] if 0 <= index < len(self.shown) else None

    def place_of(self, step: Step) -> int:
        """The index of the bar whose stretch holds the step."""
        return max(0, bisect_right(self.stretches, step.number, key=lambda steps: steps[0].number) - 1)

    def reaches(self, limit: int) -> bool:
        """Whether a limit, in tokens, is near enough to the highest bar to be drawn."""
        return limit <= _HEADROOM * max(step.total for step in self.shown)

    def bars(
        self, height: int, colour: bool, limit: int = 0, as_shares: bool = False, top: int = 1
    ) -> Iterator[Text]:
        """The rows of the chart, from the top. The scale reaches at least `top` tokens.

        A `limit` other than 0 is a dashed line behind the bars. `as_shares` draws every bar at full height.
        """
        top = max(top, limit, *(step.total for step in self.shown))
        stacks = [_stack(step, max(1, step.total) if as_shares else top, height * 2) for step in self.shown]
        for row in reversed(range(height)):
            label, gap, tick = "", " ", "│"
            if row == height - 1 or (row == height // 2 - 1 and height > 4):  # the top and the middle
                label = f"{(row + 1) / height:.0%}" if as_shares else short_count(top * (row + 1) // height)
                tick = "┤"
            if limit and row == max(0, round(limit * height / top) - 1):
                gap, tick = "┄", "┼"
            line = Text.assemble((f"{label:>5}{gap}{tick}", "dim"))
            cells = (_cell(stack[2 * row], stack[2 * row + 1], colour) for stack in stacks)
            for (glyph, style), run in groupby(cells):
                bar, count = glyph.replace(" ", gap) * self._bar, len(list(run))
                if self._bar == self._pitch:  # bars that touch are added as one span, which is faster
                    bar, count = bar * count, 1
                for _ in range(count):
                    line.append(bar, style).append(gap * (self._pitch - self._bar))
            yield line

    def marked(self, *kinds: Mapping[Step, Text]) -> dict[int, Text]:
        """Marks of steps, turned into marks by bar index. The first kind wins, then the earliest step."""
        by_bar: dict[int, Text] = {}
        for marks in kinds:
            for index, stretch in enumerate(self.stretches):
                for step in filter(marks.__contains__, stretch):
                    by_bar.setdefault(index, marks[step])
        return by_bar

    def axis(self, marks: Mapping[int, Text], current: Step | None = None) -> Iterator[Text]:
        """The two lines under the bars: the axis with its marks, and step numbers. `current` stands out."""
        here = self.place_of(current) if current else None
        if here is not None and (self._pitch <= 2 or here not in marks):
            marks = {**marks, here: Text("▲", "bold")}
        base, before = Text.assemble(("    0 └", "dim")), (self._bar - 1) // 2
        for index, mark in sorted(marks.items()):
            base.append("─" * (AXIS_WIDTH + index * self._pitch - len(base)), "dim")
            stroke, style = ("━", "bold") if index == here else ("─", "dim")
            base.append(stroke * before, style).append(mark).append(stroke * (self._bar - before - 1), style)
        yield base.append("─" * (AXIS_WIDTH + len(self.shown) * self._pitch - len(base)), "dim")
        yield self._numbers(current)

    def _numbers(self, current: Step | None) -> Text:
        """The step numbers under the bars, as many as fit. That of `current` is placed first, highlighted."""
        cells = [" "] * (len(self.shown) * self._pitch)
        chosen = slice(0, 0)
        first = [(self.place_of(current), current)] if current else []
        for index, step in [*first, *enumerate(self.shown)]:
            label = str(step.number)
            start = max(0, min(index * self._pitch + (self._bar - len(label)) // 2, len(cells) - len(label)))
            margin = 1 if self._pitch > len(label) else 4
            if not "".join(cells[max(0, start - margin) : start + len(label) + margin]).strip():
                cells[start : start + len(label)] = label
                chosen = slice(start, start + len(label)) if step is current else chosen
        line = "".join(cells)
        before, after = " step  " + line[: chosen.start], line[chosen.stop :]
        return Text.assemble((before, "dim"), (line[chosen], "bold reverse"), (after, "dim"))


def sparkline(values: Sequence[int], source: Source) -> Text:
    """A character for each value, as tall as its share of the largest, in the source's colour. 0 is "·"."""
    top = max(1, *values)
    bars = (_LEVELS[ceil(8 * value / top)] if value else "·" for value in values)
    return Text("".join(bars), SOURCE_LOOKS[source][0])


class WindowMap:
    """A one-line map of a context, in which each section is as wide as its share of the tokens."""

    def __init__(self, sources: Sequence[Source], tokens: Sequence[int]) -> None:
        self._sources, self._ends = sources, list(accumulate(tokens))

    def section_at(self, cell: int, width: int) -> int | None:
        """The index of the section at a cell of a map `width` wide. None outside it, or with no tokens."""
        if not (self._ends and self._ends[-1] and 0 <= cell < width):
            return None
        return bisect_right(self._ends, (cell + 0.5) * self._ends[-1] / width)

    def line(self, width: int, colour: bool, chosen: int | None = None) -> Text:
        """Draw the map. The section with the index `chosen` is highlighted, however small it is."""
        cells = [index for cell in range(width) if (index := self.section_at(cell, width)) is not None]
        if cells and chosen is not None and chosen not in cells:
            cells[min(width - 1, self._ends[chosen] * width // self._ends[-1])] = chosen
        line = Text()
        for (source, is_chosen), run in groupby(cells, lambda index: (self._sources[index], index == chosen)):
            shade, letter = SOURCE_LOOKS[source]
            glyph = "▄" if colour else letter
            line.append(("█" if is_chosen else glyph) * len(list(run)), shade)
        return line


def swatch(source: Source, colour: bool) -> Text:
    """A source's entry in a legend: its coloured square, or else its letter, and its name."""
    shade, letter = SOURCE_LOOKS[source]
    return Text.assemble(("■" if colour else letter, shade), f" {source}")


def _stack(step: Step, top: int, levels: int) -> list[Source | None]:
    """The source at each level of a step's bar, from the bottom, and None above the bar.

    A level is half a row. They are handed out one by one, each to the source furthest below its exact share.
    """
    due = {source: tokens * levels / top for source, tokens in step.sources.items()}
    height = max(1, round(step.total * levels / top)) if due else 0
    filled: list[Source] = []
    for _ in range(height):
        filled.append(max(due, key=due.__getitem__))
        due[filled[-1]] -= 1
    return [*sorted(filled, key=list(due).index), *[None] * (levels - height)]


def _cell(lower: Source | None, upper: Source | None, colour: bool) -> tuple[str, str]:
    """The character and the style of a cell whose lower and upper halves hold these sources."""
    if lower is None:
        return " ", ""
    shade, letter = SOURCE_LOOKS[lower]
    if not colour:
        return letter, ""
    if upper is lower:
        return "█", f"{shade} on {shade}"  # the background closes the gaps that some fonts leave
    return "▄", f"{shade} on {SOURCE_LOOKS[upper][0]}" if upper else shade


def short_count(tokens: int) -> str:
    """A count in at most three digits, such as "950", "12.3k" or "1.2M"."""
    if tokens >= 999_500:
        return f"{tokens / 1e6:.3g}M"
    return f"{tokens / 1e3:.3g}k" if tokens >= 1000 else str(tokens)

"""The stacked token curve of a lane, with one step marked and its sources beside."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message

from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.model import Step
from ctxtrace.report.curve import Curve, swatch
from ctxtrace.tui.widgets.canvas import Canvas


class Timeline(Horizontal):
    """The bars are drawn once for a lane. A step redraws only the axis and the legend."""

    class Picked(Message):
        def __init__(self, step: Step) -> None:
            super().__init__()
            self.step = step

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._bars, self._axis = Canvas("bars", self._pick), Canvas("axis", self._pick)
        self._legend = Canvas("legend")
        self.lane: Sequence[Step] = ()
        self._marks: Sequence[Mapping[Step, Text]] = ()
        self._laid: dict[int, tuple[Curve, dict[int, Text]]] = {}
        self._as_shares, self._top = False, 1

    def compose(self) -> ComposeResult:
        yield from (Vertical(self._bars, self._axis), self._legend)

    def show(
        self, lane: Sequence[Step], step: Step | None, *marks: Mapping[Step, Text], top: int = 1
    ) -> None:
        if lane is not self.lane or top != self._top:
            self.lane, self._marks, self._laid, self._top = lane, marks, {}, top
            self._bars.show(self._bar_lines)
        self._axis.show(lambda width: self._axis_lines(step, width))
        self._legend.show(lambda _: self._legend_lines(step) if step else ())

    def toggle_shares(self) -> None:
        self._as_shares = not self._as_shares
        self._bars.show(self._bar_lines)

    def _curve(self, width: int) -> tuple[Curve, dict[int, Text]]:
        if width not in self._laid:
            curve = Curve(self.lane, width)
            self._laid = {width: (curve, curve.marked(*self._marks))}
        return self._laid[width]

    def _pick(self, column: int) -> None:
        curve, _ = self._curve(self._bars.size.width) if self.lane else (None, None)
        if curve and (step := curve.step_at(column)):
            stretch = curve.stretches[curve.place_of(step)]
            marked = (own for marks in self._marks for own in stretch if own in marks)
            self.post_message(self.Picked(next(marked, step)))

    def _bar_lines(self, width: int) -> Iterator[Text]:
        if self.lane:
            curve, window = self._curve(width)[0], window_at(self.lane[-1]) or 0
            limit = window if curve.reaches(window) and not self._as_shares else 0
            yield from curve.bars(
                self._bars.size.height, not self.app.no_color, limit, self._as_shares, self._top
            )

    def _axis_lines(self, step: Step | None, width: int) -> Iterator[Text]:
        if self.lane:
            curve, marks = self._curve(width)
            yield from curve.axis(marks, step)

    def _legend_lines(self, step: Step) -> Iterator[Text]:
        """The largest sources that fit, in the order of the stack."""
        sources, rows = step.sources, self._legend.size.height
        fitting = rows if len(sources) <= rows else rows - 1
        largest = sorted(sources, key=lambda source: -sources[source])[:fitting]
        colour = not self.app.no_color
        entries = [(swatch(each, colour), sources[each]) for each in reversed(sources) if each in largest]
        if rest := [tokens for source, tokens in sources.items() if source not in largest]:
            entries.append((Text.assemble((f"  {len(rest)} more", "dim")), sum(rest)))
        for line, tokens in entries:
            line.append(f" {tokens:,}".rjust(23 - line.cell_len))
            yield line.append(f" {tokens / max(1, step.total):4.0%}", "dim")

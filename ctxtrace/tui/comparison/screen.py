"""Two runs side by side, a pair of steps at a time."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from ctxtrace.analysis.diff import Change
from ctxtrace.analysis.diff.divergence import Parting
from ctxtrace.report.diff import opening_lines, sides_of, tally_of
from ctxtrace.report.diff.divergence import parting_lines
from ctxtrace.report.show import about
from ctxtrace.report.style import fit
from ctxtrace.tui.comparison.rows import Aligned, Pair
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.screen import View
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.changes import WIDE, change_item
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, Lazy, Pager, fixed
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.timeline import Timeline
from ctxtrace.tui.work import later


class Comparison(View):
    TITLE = "Comparison"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k,left,h", "step(-1)", show=False, tooltip="The previous pair of steps"),
        Binding("down,j,right,l", "step(1)", "Step", key_display="↑↓", tooltip="The next pair of steps"),
        Binding("K", "text(-1)", show=False, tooltip="Scroll the text up"),
        Binding("J", "text(1)", "Scroll", key_display="J K", tooltip="Scroll the text down"),
        Binding("pageup,ctrl+u", "text_page(-1)", show=False, tooltip="A page up in the text"),
        Binding("pagedown,ctrl+d", "text_page(1)", show=False, tooltip="A page down in the text"),
        Binding("p", "parting", "Parting", tooltip="Where the runs part: in context, then in what they do"),
        Binding("n", "next(1)", "Change", tooltip="The next pair with a new change"),
        Binding("N", "next(-1)", show=False, tooltip="The previous pair with a new change"),
        Binding("home,g", "end(False)", show=False, tooltip="The summary"),
        Binding("end,G", "end(True)", show=False, tooltip="The last pair"),
        Binding("s", "split", show=False, tooltip="Changes unified, or side by side"),
        Binding("a", "replay(0)", show=False, tooltip="Replay A at this step"),
        Binding("b,enter", "replay(1)", "Replay", key_display="a b", tooltip="Replay B at this step"),
        Binding("percent_sign", "shares", show=False, tooltip="The curves in tokens, or in shares"),
        Binding("z", "zoom", show=False, tooltip="Hide or show the curves"),
    ]

    def __init__(self, aligned: Aligned) -> None:
        super().__init__()
        self._aligned, self._curves, self._pager = aligned, (Timeline(), Timeline()), Pager()
        self._title, self._rows = Canvas("title"), Picker("pairs", self._show)
        self._rows.can_focus = self._pager.can_focus = self._split = False

    def compose(self) -> ComposeResult:
        yield self._title
        yield from (Horizontal(*self._curves, id="curves"), Horizontal(self._rows, self._pager, id="sides"))
        yield Footer()

    def on_mount(self) -> None:
        gate, self._split = self._aligned.gate, self.app.size.width >= WIDE
        a, b = sides_of(gate, self.app.size.width // 4)
        title = Text.assemble(("A ", "bold red"), (a, "bold"), ("  B ", "bold green"), (b, "bold"))
        self._title.show(lambda width: [spread(title, Text(tally_of(gate).partition(":")[0]), width)])
        rows = Lazy(len(self._aligned.rows), self._aligned.item)
        self._rows.offer(rows, int(gate.diff.of_steps))

    def on_timeline_picked(self, picked: Timeline.Picked) -> None:
        self._go([at for at, pair in self._aligned.pairs.items() if picked.step in pair[:2]])

    def on_picker_opened(self) -> None:
        self.action_replay(bool(self._pair.after))

    def action_step(self, by: int) -> None:
        ahead = range(self._rows.cursor + by, len(self._aligned.rows) if by > 0 else -1, by)
        if (at := next((at for at in ahead if not at or at in self._aligned.pairs), None)) is not None:
            self._rows.choose(at)

    def action_text(self, lines: int) -> None:
        self._pager.roll(lines)

    def action_text_page(self, pages: int) -> None:
        self._pager.action_page(pages)

    def action_end(self, last: bool) -> None:
        self._rows.choose(max(self._aligned.pairs) * last)

    def action_parting(self) -> None:
        self._go(self._aligned.partings)

    def action_next(self, by: int) -> None:
        self._go([at for at, pair in self._aligned.pairs.items() if pair.new][::by], by)

    def action_split(self) -> None:
        self._split = not self._split
        self._show()

    def action_shares(self) -> None:
        for curve in self._curves:
            curve.toggle_shares()

    def action_zoom(self) -> None:
        curves = self.query_one("#curves")
        curves.display = not curves.display

    def action_replay(self, side: int) -> None:
        if step := (self._pair.before, self._pair.after)[side]:
            later(
                self,
                "open",
                lambda: ReplayData(step.trace),
                lambda it: self.app.push_screen(Replay(it, step.number)),
            )
        else:
            self.notify(f"{'AB'[side]} has no such step.")

    @property
    def _pair(self) -> Pair:
        pairs = self._aligned.pairs
        return pairs.get(self._rows.cursor) or next(iter(pairs.values()))

    def _go(self, places: list[int], by: int = 1) -> None:
        """To the next of some pairs, and round again from the last."""
        if places:
            self._rows.choose(next((at for at in places if (at - self._rows.cursor) * by > 0), places[0]))
        else:
            self.notify("The two are alike.")

    def _show(self) -> None:
        aligned, pair, is_summary = self._aligned, self._pair, not self._rows.cursor
        sides = list(zip(self._curves, (pair.before, pair.after), strict=True))
        lanes = [aligned.lanes[step.trace][step.lane] if step else curve.lane for curve, step in sides]
        top = max(aligned.peaks[lane[0]] for lane in lanes if lane)
        for (curve, step), lane in zip(sides, lanes, strict=True):
            curve.show(lane, None if is_summary else step, aligned.events, top=top)
        self._rows.styles.width = listed = min(36, max(18, self.app.size.width // 5))
        width = self.app.size.width - listed - 2
        job = (
            partial(_summary, aligned, width)
            if is_summary
            else partial(_changes, aligned, pair, width, self._split)
        )
        later(self, "changes", job, self._pager.show)


def _summary(aligned: Aligned, width: int) -> list[Item]:
    ready = {width: list(opening_lines(aligned.gate, width))}
    return [Item(lambda width: ready.get(width) or opening_lines(aligned.gate, width))]


def _changes(aligned: Aligned, pair: Pair, width: int, split: bool) -> list[Item]:
    def opening(width: int) -> Iterator[Text]:
        for label, step in (("A", pair.before), ("B", pair.after)):
            if step:
                yield Text(
                    fit(f"{label} {fit(step.trace.id, 24)}@{step.number} · {about(step)}", width), "dim"
                )
        for parting in aligned.gate.diff.partings:
            if points := [each for each in parting.points if (each.before, each.after) == pair[:2]]:
                yield from (Text(), *parting_lines(Parting(parting.traces, points), width))
        yield Text()

    def since(change: Change) -> str:
        return f"since step {change.steps[0][1] or change.steps[0][0]}"

    items = [change_item(change, width, split, None) for change in pair.new]
    items += [change_item(change, width, split, None, since(change)) for change in pair.carried]
    return [Item(opening), *(items or [fixed(Text("The two contexts are alike.", "dim"))])]

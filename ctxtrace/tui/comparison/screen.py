"""The comparison screen, which shows two runs side by side, a pair of steps at a time."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from ctxtrace.analysis.diff.divergence import Divergence
from ctxtrace.model import Step
from ctxtrace.report.diff import change_counts, opening_lines, side_names
from ctxtrace.report.diff.divergence import parting_lines
from ctxtrace.report.show import step_facts
from ctxtrace.report.style import fit
from ctxtrace.tui.comparison.rows import ComparisonData, Pair
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.screen import View
from ctxtrace.tui.sending.screen import ask_why
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.changes import SPLIT_WIDTH, change_item
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, LazyItems, Pager, fixed, predrawn
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.timeline import Timeline
from ctxtrace.tui.work import start_job


class Comparison(View):
    """Two curves, a list of paired steps, and the changes of the chosen pair."""

    TITLE = "Comparison"
    BINDINGS: ClassVar = [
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
        Binding("w", "why", "Why", tooltip="Find which difference from A causes B's reply. Asks first"),
        Binding("percent_sign", "shares", show=False, tooltip="The curves in tokens, or in shares"),
        Binding("z", "zoom", show=False, tooltip="Hide or show the curves"),
    ]

    def __init__(self, aligned: ComparisonData) -> None:
        super().__init__()
        self._aligned, self._curves = aligned, (Timeline(self._go_to_step), Timeline(self._go_to_step))
        self._title, self._list, self._pager = Canvas("title"), Picker(on_choice=self._show_row), Pager()
        self._list.can_focus = self._pager.can_focus = False

    def compose(self) -> ComposeResult:
        """Stack the title, the two curves, the list beside the changes, and the footer."""
        yield from (self._title, Horizontal(*self._curves, id="curves"))
        yield from (Horizontal(self._list, self._pager, id="sides"), Footer("footer"))

    def on_mount(self) -> None:
        """Fill the title and the list. Start on the summary, or on the pair if two steps were compared."""
        gate, self._split = self._aligned.gate, self.app.size.width >= SPLIT_WIDTH
        a, b = side_names(gate, self.app.size.width // 4)
        title = Text.assemble(("A ", "bold red"), (a, "bold"), ("  B ", "bold green"), (b, "bold"))
        self._title.show(lambda width: [spread(title, Text(change_counts(gate).partition(":")[0]), width)])
        items = LazyItems(len(self._aligned.rows), self._aligned.item)
        self._list.offer(items, cursor=1 if gate.diff.of_steps else 0)

    def on_picker_opened(self) -> None:
        """Replay B at the opened row, or A if only A has a step there."""
        self.action_replay(1 if self._pair.after else 0)

    def action_step(self, by: int) -> None:
        """Choose the next (1) or the previous (-1) row, skipping the names of runs."""
        if (index := self._list.find_target(self._list.cursor + by, by)) >= 0:
            self._list.choose(index)

    def action_text(self, lines: int) -> None:
        """Scroll the changes by lines."""
        self._pager.scroll_lines(lines)

    def action_text_page(self, pages: int) -> None:
        """Scroll the changes by pages."""
        self._pager.action_page(pages)

    def action_end(self, last: bool) -> None:
        """Go to the last pair if `last`, else to the summary."""
        self._list.choose(max(self._aligned.pairs) if last else 0)

    def action_parting(self) -> None:
        """Go to the next pair at which the runs first differ in context, reply or tool calls."""
        self._go_to_next(self._aligned.partings)

    def action_next(self, by: int) -> None:
        """Go to the next (1) or the previous (-1) pair that has a new change."""
        self._go_to_next([index for index, pair in self._aligned.pairs.items() if pair.new], by)

    def action_split(self) -> None:
        """Switch edits between unified and side by side."""
        self._split = not self._split
        self._show_row()

    def action_shares(self) -> None:
        """Switch both curves between tokens and shares."""
        for curve in self._curves:
            curve.toggle_shares()

    def action_zoom(self) -> None:
        """Hide or show the curves."""
        curves = self.query_one("#curves")
        curves.display = not curves.display

    def action_replay(self, side: int) -> None:
        """Open the replay of run A (0) or B (1) at the chosen pair."""
        if step := (self._pair.before, self._pair.after)[side]:
            read = partial(ReplayData, step.trace)
            start_job(self, "open", read, lambda data: self.app.push_screen(Replay(data, step.number)))
        else:
            self.notify(f"{'AB'[side]} has no such step.")

    def action_why(self) -> None:
        """Offer to search the chosen pair's differences for the cause of a behaviour in B."""
        if self._list.cursor and self._pair.before and self._pair.after:
            ask_why(self, self._pair.after, good=self._pair.before)
        else:
            self.notify("Choose a step that both A and B have.")

    @property
    def _pair(self) -> Pair:
        """The chosen pair, or the first one while the summary is chosen."""
        pairs = self._aligned.pairs
        return pairs.get(self._list.cursor) or next(iter(pairs.values()))

    def _go_to_step(self, step: Step) -> None:
        """Choose the pair that holds a step."""
        self._go_to_next([index for index, pair in self._aligned.pairs.items() if step in pair[:2]])

    def _go_to_next(self, rows: list[int], by: int = 1) -> None:
        """Choose the nearest of these rows after (1) or before (-1) the cursor, wrapping round at the end."""
        if rows:
            ahead = [index for index in rows if (index - self._list.cursor) * by > 0]
            self._list.choose(min(ahead or rows, key=lambda index: index * by))
        else:
            self.notify("The two are alike.")

    def _show_row(self) -> None:
        """Show the chosen row's lanes on one scale, and start drawing its changes or the summary."""
        aligned, pair, is_summary = self._aligned, self._pair, not self._list.cursor
        sides = list(zip(self._curves, (pair.before, pair.after), strict=True))
        lanes = [aligned.lanes[step.trace][step.lane] if step else curve.lane for curve, step in sides]
        peak = max(aligned.peaks[lane[0]] for lane in lanes if lane)
        for (curve, step), lane in zip(sides, lanes, strict=True):
            curve.show(lane, None if is_summary else step, aligned.events, peak=peak)
        self._list.styles.width = list_width = min(36, max(18, self.app.size.width // 5))
        width = self.app.size.width - list_width - 2
        draw = partial(_row_items, aligned, None if is_summary else pair, width, self._split)
        start_job(self, "changes", draw, self._pager.show)


def _row_items(aligned: ComparisonData, pair: Pair | None, width: int, split: bool) -> list[Item]:
    """A pair's heading, its new changes and then its earlier ones. For None, the diff's summary."""
    if pair is None:
        return [predrawn(partial(opening_lines, aligned.gate), width)]
    items = [change_item(change, width, split) for change in pair.new]
    for change in pair.carried:
        first_in_a, first_in_b = change.steps[0]
        items.append(change_item(change, width, split, note=f"since step {first_in_b or first_in_a}"))
    alike = fixed(Text("The two contexts are alike.", "dim"))
    return [Item(partial(_heading_lines, aligned, pair)), *(items or [alike])]


def _heading_lines(aligned: ComparisonData, pair: Pair, width: int) -> Iterator[Text]:
    """A line about each of the pair's steps, and how the runs part if they do so at this pair."""
    for label, step in (("A", pair.before), ("B", pair.after)):
        if step:
            facts = f"{label} {fit(step.trace.id, 24)}@{step.number} · {step_facts(step)}"
            yield Text(fit(facts, width), "dim")
    for parting in aligned.gate.diff.partings:
        if points := [point for point in parting.points if (point.before, point.after) == pair[:2]]:
            yield from (Text(), *parting_lines(Divergence(parting.traces, points), width))
    yield Text()

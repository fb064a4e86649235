"""The list of traces, from which the other screens open."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxtrace.analysis.diff import diff
from ctxtrace.checks import check
from ctxtrace.model import Run
from ctxtrace.report.style import counted, fit, wrap
from ctxtrace.traces.build import interpret
from ctxtrace.traces.watch import identity_of, version_of
from ctxtrace.tui.comparison.rows import Aligned
from ctxtrace.tui.comparison.screen import Comparison
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.screen import View
from ctxtrace.tui.trace_list.rows import COLUMNS, HOW_TO_RECORD, Listed, Table
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, Lazy, Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.prompt import Prompt
from ctxtrace.tui.work import later

_T = TypeVar("_T")
_STEPS_AT_ONCE = 200
"""How much is judged between two redraws."""


class TraceList(View):
    TITLE = "Traces"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark", tooltip="Mark this trace. A second mark compares the two"),
        Binding("d", "compare", "Diff", tooltip="Compare with the marked trace, else with its neighbour"),
        Binding("slash", "filter", "Filter", tooltip="Filter by id, file, model, label or health"),
        Binding("s", "sort", "Sort", tooltip="Sort by the next column; a click on a heading sorts too"),
        Binding("S", "reverse", show=False, tooltip="Reverse the order"),
        Binding("home,g", "end(False)", show=False, tooltip="The first trace"),
        Binding("end,G", "end(True)", show=False, tooltip="The last trace"),
        Binding("escape", "unfilter", "Show all"),
    ]
    PARTS: ClassVar = {"Lists": (Pager, Picker)}

    def __init__(self, runs: Sequence[Run], opened: int | None = None, place: str = "") -> None:
        """With `opened`, the newest run opens at that step."""
        super().__init__()
        self._all, self._opened, self._place = [Listed(run) for run in runs], opened, place
        self._title, self._head, self._list = Canvas("title"), Canvas("head"), Picker()
        self._shown: list[Listed] = []
        self._marked: Listed | None = None
        self._words, self._busy, self._column, self._descending = "", "", "last call", True

    def compose(self) -> ComposeResult:
        yield from (self._title, self._head, self._list, Footer())

    def on_mount(self) -> None:
        self._arrange()
        if self._opened or len(self._all) == 1:
            self._replay(self._all[-1], self._opened)

    def on_screen_resume(self) -> None:
        self._judge_more()

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        assert isinstance(opened.target, Listed)
        self._replay(opened.target)

    async def reread(self, runs: Sequence[Run]) -> None:
        known = {identity_of(row.run): row for row in self._all}
        self._all = [known.get(identity_of(run)) or Listed(run) for run in runs]
        for row, run in zip(self._all, runs, strict=True):
            if version_of(run) != version_of(row.run):
                row.update(run)
        self._arrange()
        self._judge_more()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "unfilter":
            return bool(self._words)
        return bool(self._all) or action not in ("mark", "compare", "filter", "sort")

    def action_end(self, last: bool) -> None:
        self._list.action_end(last)

    def action_mark(self) -> None:
        if self._marked not in (None, self._current):
            self.action_compare()
        else:
            self._marked = None if self._marked else self._current
            self._arrange()

    def action_compare(self) -> None:
        at = self._list.cursor
        others = [self._marked, *self._shown[at + 1 : at + 2], *self._shown[max(0, at - 1) : at]]
        other = next((row for row in others if row not in (None, self._current)), None)
        if not (self._current and other):
            self.notify("There is no other trace to compare with.")
            return
        older, newer = (row.run for row in sorted((self._current, other), key=lambda row: row.entry.time))
        self._marked = None
        self._open(
            "Comparing…",
            lambda: Aligned(diff(interpret(older), interpret(newer))),
            lambda aligned: self.app.push_screen(Comparison(aligned)),
        )

    def action_filter(self) -> None:
        self.app.push_screen(Prompt("Filter", self._words, self.action_unfilter), self.action_unfilter)

    def action_unfilter(self, kept: str | None = None) -> None:
        self._words = kept or ""
        self._arrange()

    def action_sort(self, column: str = "") -> None:
        names = list(COLUMNS)
        column = column or names[(names.index(self._column) + 1) % len(names)]
        self._descending = not self._descending if column == self._column else COLUMNS[column].descends
        self._column = column
        self._arrange()

    def action_reverse(self) -> None:
        self.action_sort(self._column)

    @property
    def _current(self) -> Listed | None:
        return self._shown[self._list.cursor] if self._shown else None

    def _replay(self, row: Listed, number: int | None = None) -> None:
        run, start = row.run, number or row.opening_step

        def studied() -> ReplayData:
            study = ReplayData(interpret(run))
            row.judge(study.health)
            return study

        def replay(study: ReplayData) -> None:
            self.app.push_screen(screen := Replay(study, start))
            if row.run is not run:  # it grew while it was being read
                screen.call_later(screen.reread, [own.run for own in self._all])

        self._open("Reading…", studied, replay)

    def _open(self, doing: str, analyse: Callable[[], _T], then: Callable[[_T], object]) -> None:
        def be_busy(doing: str = "") -> None:
            self._busy = doing
            self._arrange()

        be_busy(doing)
        later(self, "open", analyse, then, be_busy)

    def _judge_more(self) -> None:
        """From the rows in view on, and only while the list is in view."""

        def judge() -> None:
            steps = 0
            for row in waiting:
                row.judge(check(interpret(row.run)))
                if (steps := steps + row.entry.steps) > _STEPS_AT_ONCE:
                    break

        def show(_: None) -> None:
            self._arrange()
            self._judge_more()

        near = self._shown[max(0, self._list.cursor - self.size.height) :]
        waiting = [row for row in dict.fromkeys((*near, *self._all)) if row.is_stale]
        if waiting and self.is_current and not self._busy:
            later(self, "judge", judge, show)

    def _arrange(self) -> None:
        current, words = self._current, self._words.casefold().split()
        rows = (row for row in self._all if all(word in row.searched for word in words))
        self._shown = shown = sorted(rows, key=COLUMNS[self._column].key)[:: -1 if self._descending else 1]
        table, marked = Table(shown, self._column, self._descending), self._marked
        self._head.show(lambda width: [table.head(width)] * bool(shown))
        self._title.show(self._title_lines)
        self.refresh_bindings()
        if shown:
            items = Lazy(
                len(shown), lambda at: Item(partial(table.row, shown[at], shown[at] is marked), shown[at])
            )
            self._list.offer(items, shown.index(current) if current in shown else 0, hold=True)
        else:
            said = "No trace matches." if self._all else HOW_TO_RECORD.format(place=fit(self._place, 200))
            self._list.offer([Item(lambda width: map(Text, wrap(said, min(width, 90))))])

    def _title_lines(self, width: int) -> list[Text]:
        count = counted(len(self._all), "trace")
        count = f'{len(self._shown):,} of {count} match "{fit(self._words, 30)}"' if self._words else count
        left = Text.assemble(("ctxtrace", "bold"), f"  {count}", (f"  {fit(self._place, width)}", "dim"))
        return [spread(left, Text(self._busy, "bold"), width)]

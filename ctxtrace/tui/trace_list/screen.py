"""The list of traces, from which the other screens open."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from ctxtrace.analysis.diff import diff
from ctxtrace.checks.accepted_file import accepted_now
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run
from ctxtrace.report.style import counted, fit, wrapped
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.watch import TraceWatcher, identity_of, version_of
from ctxtrace.tui.comparison.rows import ComparisonData
from ctxtrace.tui.comparison.screen import Comparison
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.replay.search import first_found
from ctxtrace.tui.screen import View
from ctxtrace.tui.trace_list.backlog import check_some, needs_every_check, needs_every_run, search_some
from ctxtrace.tui.trace_list.rows import COLUMNS, HOW_TO_RECORD, NEWEST_FIRST, Order, Table, TraceRow
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, LazyItems, Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.prompt import Prompt
from ctxtrace.tui.work import start_job

_T = TypeVar("_T")


class TraceList(View):
    """A table of runs to sort, filter, replay and compare. They are read and checked in the background."""

    TITLE = "Traces"
    BINDINGS: ClassVar = [
        Binding("space", "mark", "Mark", tooltip="Mark this trace. A second mark compares the two"),
        Binding("d", "compare", "Diff", tooltip="Compare with the marked trace, else with its neighbour"),
        Binding("slash", "filter", "Filter", tooltip="Filter by id, file, model, label, health or any text"),
        Binding("s", "sort", "Sort", tooltip="Sort by the next column; a click on a heading sorts too"),
        Binding("S", "reverse", show=False, tooltip="Reverse the order"),
        Binding("home,g", "end(False)", show=False, tooltip="The first trace"),
        Binding("end,G", "end(True)", show=False, tooltip="The last trace"),
        Binding("escape", "set_filter", "Show all"),
    ]
    PARTS: ClassVar = {"Lists": [Pager, Picker]}

    def __init__(
        self,
        runs: Sequence[Run],
        opened: int | None = None,
        place: str = "",
        source: TraceWatcher | None = None,
    ) -> None:
        """`place` says where the runs are from. With `opened`, the newest run opens at that step.

        `source` is asked for the older runs that it has left unread, when they are needed.
        """
        super().__init__()
        self._runs, self._source = runs, source
        self._rows, self._opening_step, self._place = [TraceRow(run) for run in runs], opened, place
        self._title, self._head, self._list = Canvas("title"), Canvas("head"), Picker()
        self._shown: list[TraceRow] = []
        """The rows that pass the filter, sorted."""
        self._marked: TraceRow | None = None
        self._filter_text, self._activity = "", ""
        self._order = NEWEST_FIRST
        self._last_drawn = 0
        """The index of the row that was drawn last, which tells what part of the list is in view."""
        self._seeks_end = False
        """The user asked for the last run, and older ones are still being read."""
        self._chore = ""
        """What is being done in the background to complete the list. Empty if nothing is."""
        self._has_failed = False
        """The last chore ended in an error, which is not to be shown again at each key."""

    def compose(self) -> ComposeResult:
        """Stack the title, the column headings, the list and the footer."""
        yield from (self._title, self._head, self._list, Footer("footer"))

    def on_mount(self) -> None:
        """Fill the list. Open the newest run at once if a step was asked for, or if it is the only run."""
        self._show_rows()
        if self._opening_step or len(self._rows) == 1:
            self._replay(self._rows[-1], self._opening_step)

    def on_screen_resume(self) -> None:
        """Go on checking the runs, which stops while another screen is on top.

        If findings were accepted meanwhile, the verdicts are out of date.
        """
        with suppress(CtxtraceError):  # a bad file is reported by the next check
            accepted = accepted_now().entries
            for row in self._rows:
                row.needs_check = row.needs_check or row.accepted != accepted
        self._has_failed = False
        self._catch_up()

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        """Replay the opened run."""
        self._replay(opened.target)

    async def update_runs(self, runs: Sequence[Run]) -> None:
        """List the latest runs."""
        self._has_failed = False
        self._set_runs(runs)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer "Show all" only with a filter, and marking, comparing and so on only if there are runs."""
        if action == "set_filter":
            return bool(self._filter_text)
        return bool(self._rows) or action not in ("mark", "compare", "filter", "sort")

    def action_end(self, last: bool) -> None:
        """Choose the last run if `last`, else the first."""
        self._seeks_end = last and self._unread_files > 0
        self._list.action_end(last)

    def action_mark(self) -> None:
        """Mark or unmark the chosen run. If another is marked already, compare the two."""
        if self._marked not in (None, self._current):
            self.action_compare()
        else:
            self._marked = None if self._marked else self._current
            self._show_rows()

    def action_compare(self) -> None:
        """Compare the chosen run with the marked one, else with the one below or above. A is the older."""
        index = self._list.cursor
        others = [self._marked, *self._shown[index + 1 : index + 2], *self._shown[max(0, index - 1) : index]]
        other = next((row for row in others if row not in (None, self._current)), None)
        if not (self._current and other):
            self.notify("There is no other trace to compare with.")
            return
        older, newer = (row.run for row in sorted((self._current, other), key=lambda row: row.entry.time))
        self._marked = None

        def analyse() -> ComparisonData:
            return ComparisonData(diff(build_trace(older), build_trace(newer)))

        self._open("Comparing…", analyse, lambda aligned: self.app.push_screen(Comparison(aligned)))

    def action_filter(self) -> None:
        """Ask for words to filter by, and apply them as they are typed."""
        prompt = Prompt("Filter", self._filter_text, on_edit=self.action_set_filter)
        self.app.push_screen(prompt, self.action_set_filter)

    def action_set_filter(self, text: str | None = None) -> None:
        """List only the runs that match every word of `text`. None lists them all."""
        self._filter_text = text or ""
        self._show_rows()

    def action_sort(self, column: str = "") -> None:
        """Sort by a column, or by the next if none is named. Naming the current one reverses the order."""
        names = list(COLUMNS)
        column = column or names[(names.index(self._order.column) + 1) % len(names)]
        descends = not self._order.descends if column == self._order.column else COLUMNS[column].descends
        self._order, self._seeks_end = Order(column, descends), False
        self._show_rows()

    def action_reverse(self) -> None:
        """Reverse the order."""
        self.action_sort(self._order.column)

    @property
    def _current(self) -> TraceRow | None:
        """The chosen row, or None if no row is shown."""
        return self._shown[self._list.cursor] if self._shown else None

    @property
    def _unread_files(self) -> int:
        return self._source.unread_files if self._source else 0

    def _replay(self, row: TraceRow, number: int | None = None) -> None:
        """Analyse a row's run in the background, and open its replay at step `number` or at the default.

        A run that the filter found by its text opens on a search for that text.
        """
        run, start = row.run, number or row.opening_step
        words = row.words_to_find(self._filter_text.casefold().split())

        def analyse() -> tuple[ReplayData, int, str]:
            data = ReplayData(build_trace(run))
            row.set_health(data.health)
            step, sought = first_found(data.trace.steps, words) or (start, "")
            return data, step, sought

        def show(opening: tuple[ReplayData, int, str]) -> None:
            screen = Replay(*opening)
            self.app.push_screen(screen)
            if row.run is not run:  # it grew while it was being read
                screen.call_later(screen.update_runs, self._runs)

        self._open("Reading…", analyse, show)

    def _open(self, activity: str, analyse: Callable[[], _T], show: Callable[[_T], object]) -> None:
        """Run `analyse` in the background with `activity` in the title, and pass its result to `show`."""

        def set_activity(text: str = "") -> None:
            self._activity = text
            self._show_rows()

        set_activity(activity)
        start_job(self, "open", analyse, show, on_end=set_activity)

    def _set_runs(self, runs: Sequence[Run]) -> None:
        """List these runs. One that was listed before keeps its row, and so the cursor and the mark."""
        self._seeks_end = self._seeks_end and self._list.cursor == len(self._shown) - 1
        if runs is not self._runs:
            known = {identity_of(row.run): row for row in self._rows}
            self._runs, self._rows = runs, [known.get(identity_of(run)) or TraceRow(run) for run in runs]
            for row, run in zip(self._rows, runs, strict=True):
                if version_of(run) != version_of(row.run):
                    row.set_run(run)
        self._show_rows()
        if self._seeks_end:
            self.action_end(last=True)

    def _catch_up(self) -> None:
        """Start the next chore that is needed: search, read older runs, check the rows in view or the rest.

        Each chore redraws the list, which calls this again. None starts under another screen, or while one is
        being opened.
        """
        if self._chore or self._has_failed or self._activity or not self.is_current:
            return
        words, height = self._filter_text.casefold().split(), self.size.height
        near_view = self._shown[max(0, self._last_drawn - height) : self._last_drawn + height]
        is_near_end = self._last_drawn + height >= len(self._shown)
        if unsearched := [row for row in reversed(self._rows) if words and row.needs_search(words)]:
            self._start_chore(
                f"{len(unsearched):,} to search…", "search", partial(search_some, unsearched, words)
            )
        elif self._source and self._unread_files and (is_near_end or needs_every_run(self._order, words)):
            self._start_chore("Reading…", "live", self._source.read_older)
        elif unchecked := [row for row in near_view if row.needs_check]:
            self._start_chore("Checking…", "check", partial(check_some, unchecked))
        elif needs_every_check(self._order, words):
            unchecked = [row for row in reversed(self._rows) if row.needs_check]
            if unchecked:
                self._start_chore(f"{len(unchecked):,} to check…", "check", partial(check_some, unchecked))

    def _start_chore(self, title: str, queue: str, chore: Callable[[], None]) -> None:
        """Do a chore in the background with `title` in the title bar, and then list the runs afresh."""

        def show(_: None) -> None:
            self._chore = ""
            self._set_runs(self._source.runs if self._source else self._runs)

        def end() -> None:
            self._chore, self._has_failed = "", bool(self._chore)
            self._title.show(self._title_lines)

        self._chore = title
        self._title.show(self._title_lines)
        start_job(self, queue, chore, show, on_end=end)

    def _show_rows(self) -> None:
        """Filter, sort and draw the rows, keeping the cursor on its run. With no rows, say why."""
        current, marked, words = self._current, self._marked, self._filter_text.casefold().split()
        matching = (row for row in self._rows if row.matches(words))
        self._shown = shown = sorted(matching, key=COLUMNS[self._order.column].sort_key)
        if self._order.descends:
            shown.reverse()
        self._title.show(self._title_lines)
        self.refresh_bindings()
        self.call_later(self._catch_up)
        if not shown:
            note = "No trace matches." if self._rows else HOW_TO_RECORD.format(place=fit(self._place, 200))
            if any(row.needs_search(words) for row in self._rows):
                note = "No trace matches so far."
            self._head.show(lambda _: ())
            self._list.offer([Item(lambda width: wrapped(note, min(width, 90)))])
            return

        def lines(index: int, width: int) -> list[Text]:
            self._last_drawn = index
            if shown[index].needs_check or (self._unread_files and index == len(shown) - 1):
                self.call_later(self._catch_up)
            return table.row_lines(shown[index], shown[index] is marked, width)

        def item(index: int) -> Item:
            return Item(partial(lines, index), shown[index])

        table = Table(shown, self._order)
        self._head.show(table.heading_lines)
        cursor = shown.index(current) if current in shown else 0
        self._list.offer(LazyItems(len(shown), item), cursor, keep_scroll=True)

    def _title_lines(self, width: int) -> list[Text]:
        """The title: how many runs there are or match, where they are from, and what is being done."""
        count = counted(len(self._rows), "trace")
        if self._unread_files:
            count = f"the newest {count}"
        if self._filter_text:
            count = f'{len(self._shown):,} of {count} match "{fit(self._filter_text, 30)}"'
        if self._unread_files:
            count += f", {counted(self._unread_files, 'older file')}"
        left = Text.assemble(("ctxtrace", "bold"), f"  {count}", (f"  {fit(self._place, width)}", "dim"))
        return [spread(left, Text(self._activity or self._chore, "bold"), width)]

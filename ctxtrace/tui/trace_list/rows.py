"""The rows and the columns of the list of traces."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from rich.text import Text

from ctxtrace.analysis.metrics.sums import Amounts
from ctxtrace.checks.accepted import Entry
from ctxtrace.checks.health import Health, worst
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Run
from ctxtrace.report.check import verdict_label
from ctxtrace.report.style import fit
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.report.trace_list import entry_of
from ctxtrace.tui.widgets.canvas import button

HOW_TO_RECORD = """\
There is no trace in {place} yet. To record one, wrap your model calls:

    from ctxtrace import dump_context

    with dump_context("my-run"):
        client.chat.completions.create(...)

Or run a program as it is:

    ctxtrace run -- python app.py

It will appear here as it is written. `ctxtrace demo` shows an example, and `ctxtrace view FILE` opens \
another tool's log."""
_LIVE_SECONDS = 10
"""A run whose last call is more recent than this counts as still being written."""
_SAMPLED_ROWS = 100
"""About how many rows are measured to size the columns."""
_VERDICTS = frozenset(map(str, Verdict))
_TEXT_COLUMNS = frozenset({"trace", "model", "labels", "first request"})
_DROPPED_IN_TURN = ("model", "peak", "first request")
"""The columns that a narrow terminal goes without."""
_REQUEST_WIDTH = 100
_MIN_WIDTH = 12
"""The fewest cells that a column of text is cut to."""
_MIN_WIDTH_WITH_MODEL = 20
"""The model column is dropped before any column of text is cut to fewer cells than this."""


class TraceRow:
    """One run in the list. Its verdict, peak tokens and cost are None until it has been checked."""

    def __init__(self, run: Run) -> None:
        self.verdict: Verdict | None = None
        self.peak: int | None = None
        self.cost: float | None = None
        self.accepted: list[Entry] = []
        """The accepted entries that its verdict took account of."""
        self.set_run(run)

    def set_run(self, run: Run) -> None:
        """Take the latest version of the run. The old verdict and figures stay until it is checked again."""
        self.run, self.entry, self.needs_check = run, entry_of(run), True
        self.id, self.steps, self.model, self.when, format, labels = self.entry.row(200)
        self.labels, self.request = f"{format} {labels}".strip(), fit(self.entry.request, _REQUEST_WIDTH)
        self.searched: tuple[Sequence[str], bool] = (), False
        """The words that its text was last searched for, and whether it has them all."""

    def set_health(self, health: Health) -> None:
        """Take the verdict and the figures from a check. Rules whose verdict is `unknown` are left out."""
        amounts, known = Amounts(health.trace.steps), set(health.verdicts.values()) - {Verdict.UNKNOWN}
        self.verdict, self.peak, self.cost = worst(known), amounts.peak, amounts.cost
        self.accepted = health.accepted_list.entries
        self.needs_check = health.trace.run is not self.run  # it may have grown during the check

    def words_to_find(self, words: Sequence[str]) -> list[str]:
        """The case-folded words that are not in its id, file, model, labels, date, verdict or request."""
        if not words:
            return []
        file = self.entry.file.name if self.entry.file else ""
        verdict = self.verdict or ""
        fields = " ".join((self.entry.id, file, self.model, self.labels, self.when, verdict)).casefold()
        request = self.entry.request.casefold()
        return [word for word in words if word not in fields and (word in _VERDICTS or word not in request)]

    def matches(self, words: Sequence[str]) -> bool:
        """Whether each word is in the row, or has been found in the run's text."""
        rest = self.words_to_find(words)
        return not rest or self.searched == (rest, True)

    def needs_search(self, words: Sequence[str]) -> bool:
        """Whether only a search of its text can tell if it matches. A verdict is never searched for."""
        rest = self.words_to_find(words)
        return bool(rest) and self.searched[0] != rest and _VERDICTS.isdisjoint(rest)

    @property
    def date(self) -> str:
        """When the last call was made: "03-01 09:30" in this year, and "2024-03-01" in another."""
        return self.when[5:] if self.when.startswith(time.strftime("%Y")) else self.when[:10]

    @property
    def opening_step(self) -> int:
        """The step that a replay starts at: the last if the run is still being written, else the first."""
        return self.entry.steps if time.time() - self.entry.time < _LIVE_SECONDS else 1


class Column(NamedTuple):
    """How one column of the list is shown and sorted."""

    cell: Callable[[TraceRow], Text | str]
    sort_key: Callable[[TraceRow], Any]
    descends: bool = False
    """Sorting by it starts with the greatest."""
    is_figure: bool = False
    """It is aligned to the right."""
    needs_check: bool = False
    """It is empty until the row's health has been checked."""


class Order(NamedTuple):
    """How the list is sorted."""

    column: str
    descends: bool


NEWEST_FIRST = Order("last call", descends=True)


COLUMNS = {
    "health": Column(
        lambda row: verdict_label(row.verdict) if row.verdict else "…",
        lambda row: [*Verdict, None].index(row.verdict),
        needs_check=True,
    ),
    "trace": Column(lambda row: row.id, lambda row: row.id.casefold()),
    "steps": Column(lambda row: row.steps, lambda row: row.entry.steps, descends=True, is_figure=True),
    "peak": Column(
        lambda row: f"{row.peak:,}" if row.peak else "",
        lambda row: row.peak or 0,
        descends=True,
        is_figure=True,
        needs_check=True,
    ),
    "cost": Column(
        lambda row: dollars(row.cost) if row.cost else "",
        lambda row: row.cost or 0,
        descends=True,
        is_figure=True,
        needs_check=True,
    ),
    "last call": Column(lambda row: row.date, lambda row: row.entry.time, descends=True),
    "model": Column(lambda row: row.model, lambda row: row.model),
    "labels": Column(lambda row: row.labels, lambda row: row.labels),
    "first request": Column(lambda row: row.request, lambda row: row.request.casefold()),
}


class Table:
    """Draws rows in aligned columns. A column with nothing in it is left out, unless it is sorted by."""

    def __init__(self, rows: Sequence[TraceRow], order: Order) -> None:
        self._titles = {name: name for name in COLUMNS}
        self._titles[order.column] += "↓" if order.descends else "↑"
        checked = [row for row in rows if row.verdict]
        sample = [*_sample_of(rows), *_sample_of(checked)]
        self._full_widths: dict[str, int] = {}
        for name, column in COLUMNS.items():
            widest = max(Text.assemble(column.cell(row)).cell_len for row in sample)
            if widest or name == order.column:
                self._full_widths[name] = max(len(name) + 1, widest)
        self._widths = cache(self._fit_columns)

    def heading_lines(self, width: int) -> list[Text]:
        """The line of column titles. A click on one sorts by it."""
        cells = {name: button(Text(title), f"screen.sort('{name}')") for name, title in self._titles.items()}
        return [Text.assemble(self._line(" ", cells, width), style="dim")]

    def row_lines(self, row: TraceRow, is_marked: bool, width: int) -> list[Text]:
        """A row's line, which starts with a dot if the row is marked for comparison."""
        cells = {name: Text.assemble(column.cell(row)) for name, column in COLUMNS.items()}
        return [self._line("●" if is_marked else " ", cells, width)]

    def _line(self, mark: str, cells: dict[str, Text], width: int) -> Text:
        """A mark, then the cells, each cut or padded to its column's width."""
        for name, room in self._widths(width).items():
            cells[name].truncate(room, overflow="ellipsis")
            cells[name].align("right" if COLUMNS[name].is_figure else "left", room)
        return Text.assemble(f"{mark} ", Text("  ").join(cells[name] for name in self._widths(width)))

    def _fit_columns(self, width: int) -> dict[str, int]:
        """The width of each column that is shown.

        The widest column of text is narrowed until the line fits. If that is not enough, a column of
        `_DROPPED_IN_TURN` goes and the others start again from their full widths.
        """
        widths = dict(self._full_widths)
        while sum(widths.values()) + 2 * len(widths) > width and "trace" in widths:
            widest = max(widths.keys() & _TEXT_COLUMNS, key=lambda name: (widths[name], name))
            if widths[widest] > (_MIN_WIDTH_WITH_MODEL if "model" in widths else _MIN_WIDTH):
                widths[widest] -= 1
            elif dropped := next((name for name in _DROPPED_IN_TURN if name in widths), None):
                widths = {name: self._full_widths[name] for name in widths if name != dropped}
            else:
                break
        return widths


def _sample_of(rows: Sequence[TraceRow]) -> Sequence[TraceRow]:
    return rows[:: max(1, len(rows) // _SAMPLED_ROWS)]

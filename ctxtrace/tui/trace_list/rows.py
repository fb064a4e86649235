"""A row of the list of traces, and the columns that fit."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from rich.text import Text

from ctxtrace.analysis.metrics.sums import Amounts
from ctxtrace.checks import Health, worst
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Run
from ctxtrace.report.check import verdict_label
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
_LIVE_FOR = 10
"""Seconds since its last call."""
_SAMPLED = 200
_NARROWEST = 12


class Listed:
    def __init__(self, run: Run) -> None:
        self.verdict: Verdict | None = None
        self.peak: int | None = None
        self.cost: float | None = None
        self.update(run)

    def update(self, run: Run) -> None:
        self.run, self.entry, self.is_stale = run, entry_of(run), True
        self.id, self.steps, self.model, self.when, format, labels = self.entry.row(200)
        self.labels = f"{format} {labels}".strip()

    def judge(self, health: Health) -> None:
        """A rule that cannot see does not make the whole trace unknown."""
        amounts, known = Amounts(health.trace.steps), set(health.verdicts.values()) - {Verdict.UNKNOWN}
        self.verdict, self.peak, self.cost = worst(known), amounts.peak, amounts.cost
        self.is_stale = health.trace.run is not self.run

    @property
    def searched(self) -> str:
        file = self.entry.file.name if self.entry.file else ""
        return (
            f"{self.entry.id} {file} {self.model} {self.labels} {self.when} {self.verdict or ''}".casefold()
        )

    @property
    def date(self) -> str:
        """The time of day gives way to the year, if that is not this one."""
        return self.when[5:] if self.when.startswith(time.strftime("%Y")) else self.when[:10]

    @property
    def opening_step(self) -> int:
        return self.entry.steps if time.time() - self.entry.time < _LIVE_FOR else 1


class Column(NamedTuple):
    cell: Callable[[Listed], Text | str]
    key: Callable[[Listed], Any]
    descends: bool = False
    is_figure: bool = False


COLUMNS = {
    "health": Column(
        lambda row: verdict_label(row.verdict) if row.verdict else "…",
        lambda row: [*Verdict, None].index(row.verdict),
    ),
    "trace": Column(lambda row: row.id, lambda row: row.id.casefold()),
    "steps": Column(lambda row: row.steps, lambda row: row.entry.steps, True, True),
    "peak": Column(lambda row: f"{row.peak:,}" if row.peak else "", lambda row: row.peak or 0, True, True),
    "cost": Column(lambda row: dollars(row.cost) if row.cost else "", lambda row: row.cost or 0, True, True),
    "last call": Column(lambda row: row.date, lambda row: row.entry.time, True),
    "model": Column(lambda row: row.model, lambda row: row.model),
    "labels": Column(lambda row: row.labels, lambda row: row.labels),
}


class Table:
    def __init__(self, rows: Sequence[Listed], sorted_by: str, descending: bool) -> None:
        self._titles = {name: name + "↑↓"[descending] * (name == sorted_by) for name in COLUMNS}
        sample = rows[:: max(1, len(rows) // _SAMPLED)]
        self._wanted = {
            name: max(len(name) + 1, *cells)
            for name, column in COLUMNS.items()
            if any(cells := [Text.assemble(column.cell(row)).cell_len for row in sample]) or name == sorted_by
            if cells
        }
        self._widths = cache(self._fitted)

    def head(self, width: int) -> Text:
        cells = {name: button(Text(title), f"screen.sort('{name}')") for name, title in self._titles.items()}
        line = self._line(" ", cells, width)
        line.stylize("dim")
        return line

    def row(self, row: Listed, is_marked: bool, width: int) -> list[Text]:
        cells = {name: Text.assemble(column.cell(row)) for name, column in COLUMNS.items()}
        return [self._line(" ●"[is_marked], cells, width)]

    def _line(self, mark: str, cells: dict[str, Text], width: int) -> Text:
        for name, room in self._widths(width).items():
            cells[name].truncate(room, overflow="ellipsis")
            cells[name].align("right" if COLUMNS[name].is_figure else "left", room)
        return Text.assemble(f"{mark} ", Text("  ").join(cells[name] for name in self._widths(width)))

    def _fitted(self, width: int) -> dict[str, int]:
        """The longest of the wordy columns gives way, and in the end the model goes."""
        widths = dict(self._wanted)
        while sum(widths.values()) + 2 * len(widths) > width and "trace" in widths:
            name = max(widths.keys() & {"trace", "model", "labels"}, key=lambda name: (widths[name], name))
            if widths[name] > _NARROWEST + 8 * ("model" in widths):
                widths[name] -= 1
            elif widths.pop("model", None):
                widths = {name: self._wanted[name] for name in widths}
            else:
                break
        return widths

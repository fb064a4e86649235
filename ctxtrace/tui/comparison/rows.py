"""Two runs as rows of paired steps, worked out once, off the UI thread."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from ctxtrace.analysis.diff import Change, Diff
from ctxtrace.model import Step
from ctxtrace.report.diff.summary import signed
from ctxtrace.report.events import event_marks
from ctxtrace.report.style import fit
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item
from ctxtrace.workflows.gate import Gate

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "edited": ("~", "yellow"), "moved": ("↕", "cyan")}


class Pair(NamedTuple):
    before: Step | None
    after: Step | None
    new: list[Change]
    """The changes that first show here."""
    carried: list[Change]

    def line(self, digits: int, width: int) -> Text:
        numbers = (f"{step.number if step else '·':>{digits}} " for step in (self.before, self.after))
        line = Text("".join(numbers) + " ")
        if not (self.before and self.after):
            return line.append(f"only in {'A' if self.before else 'B'}", "red" if self.before else "green")
        for kind, count in Counter(change.kind for change in self.new).items():
            line.append(f"{_MARKS[kind][0]}{count} ", _MARKS[kind][1])
        line.append("" if self.new else "≠" if self.carried else "=", "dim")
        line.rstrip()
        growth = self.after.total - self.before.total
        figure = Text(signed(growth) if growth else "", "dim")
        return spread(line, figure if line.cell_len + figure.cell_len < width else Text(), width)


class Aligned:
    def __init__(self, diff: Diff) -> None:
        self.gate = Gate(diff)
        rows = {
            (*pair.ids, a and a.number, b and b.number): Pair(a, b, [], [])
            for pair in diff.pairs
            for a, b in pair.steps
        }
        for change in diff.changes:
            for at, (a, b) in enumerate(change.steps):
                row = rows[*change.traces, a, b]
                (row.carried if at else row.new).append(change)
        self.rows: list[Pair | str] = [""]
        """The summary, then the pairs. Where there are several runs, each comes under its name."""
        for ids, own in groupby(rows, lambda key: key[:2]):
            name = " → ".join(dict.fromkeys(str(id) for id in ids if id))
            self.rows += [*[name] * (len(diff.pairs) > 1), *map(rows.__getitem__, own)]
        self.pairs = {at: row for at, row in enumerate(self.rows) if isinstance(row, Pair)}
        points = {(each.before, each.after) for parting in diff.partings for each in parting.points}
        self.partings = [at for at, pair in self.pairs.items() if (pair.before, pair.after) in points]
        traces = {step.trace for pair in rows.values() for step in (pair.before, pair.after) if step}
        self.lanes = {trace: trace.lanes for trace in traces}
        self._digits = len(str(max(len(trace.steps) for trace in traces)))
        every = (lane for lanes in self.lanes.values() for lane in lanes.values())
        self.peaks = {lane[0]: max(1, *(step.total for step in lane)) for lane in every}
        self.events = {step: mark for trace in traces for step, mark in event_marks(trace.steps).items()}

    def item(self, at: int) -> Item:
        row, digits = self.rows[at], self._digits
        if isinstance(row, Pair):
            return Item(lambda width: [row.line(digits, width)], row)
        if at:
            return Item(lambda width: [Text(fit(row, width), "bold")])
        return Item(lambda _: [Text.assemble((f"{'A':>{digits}} {'B':>{digits}}  ", "dim"), "summary")], row)

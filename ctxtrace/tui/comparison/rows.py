"""Turns a diff into the rows of the comparison screen."""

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
    """A step of run A (`before`) and its partner in run B (`after`). None means that a run has no partner."""

    before: Step | None
    after: Step | None
    new: list[Change]
    """The changes that first show at this pair."""
    carried: list[Change]
    """The changes that showed at an earlier pair and still hold."""

    def line(self, digits: int, width: int) -> Text:
        """The pair's row: the step numbers, the new changes by kind, and the growth in tokens if it fits."""
        numbers = (f"{step.number if step else '·':>{digits}} " for step in (self.before, self.after))
        line = Text("".join(numbers) + " ")
        if not (self.before and self.after):
            return line.append("only in A", "red") if self.before else line.append("only in B", "green")
        for kind, count in Counter(change.kind for change in self.new).items():
            line.append(f"{_MARKS[kind][0]}{count} ", _MARKS[kind][1])
        if not self.new:
            line.append("≠" if self.carried else "=", "dim")
        line.rstrip()
        growth = self.after.total - self.before.total
        figure = Text(signed(growth) if growth else "", "dim")
        return spread(line, figure if line.cell_len + figure.cell_len < width else Text(), width)


class ComparisonData:
    """What the comparison screen shows of a diff. It is slow to build, so do that off the UI thread."""

    def __init__(self, diff: Diff) -> None:
        self.gate = Gate(diff)
        pairs = {
            (*trace_pair.ids, a.number if a else None, b.number if b else None): Pair(a, b, [], [])
            for trace_pair in diff.pairs
            for a, b in trace_pair.steps
        }
        for change in diff.changes:
            first, *later = (pairs[*change.traces, a, b] for a, b in change.steps)
            first.new.append(change)
            for pair in later:
                pair.carried.append(change)
        self.rows: list[Pair | str] = [""]
        """An empty string for the summary, then the pairs. Of several runs, each comes under its name."""
        for ids, keys in groupby(pairs, lambda key: key[:2]):
            if len(diff.pairs) > 1:
                self.rows.append(" → ".join(dict.fromkeys(str(id) for id in ids if id)))
            self.rows += [pairs[key] for key in keys]
        self.pairs = {index: row for index, row in enumerate(self.rows) if isinstance(row, Pair)}
        """The pairs, by their index in `rows`."""
        points = {(point.before, point.after) for parting in diff.partings for point in parting.points}
        self.partings = [index for index, pair in self.pairs.items() if (pair.before, pair.after) in points]
        """The rows at which the runs first differ: in context, in reply or in tool calls."""
        traces = {step.trace for pair in pairs.values() for step in (pair.before, pair.after) if step}
        self.lanes = {trace: trace.lanes for trace in traces}
        self._digits = len(str(max(len(trace.steps) for trace in traces)))
        all_lanes = (lane for lanes in self.lanes.values() for lane in lanes.values())
        self.peaks = {lane[0]: max(1, *(step.total for step in lane)) for lane in all_lanes}
        """The tokens of each lane's largest step, by the lane's first step."""
        self.events = {step: mark for trace in traces for step, mark in event_marks(trace.steps).items()}

    def item(self, index: int) -> Item:
        """The list item for a row. The summary and the pairs can be chosen, and a run's name cannot."""
        row, digits = self.rows[index], self._digits
        if isinstance(row, Pair):
            return Item(lambda width: [row.line(digits, width)], row)
        if index:
            return Item(lambda width: [Text(fit(row, width), "bold")])
        return Item(lambda _: [Text.assemble((f"{'A':>{digits}} {'B':>{digits}}  ", "dim"), "summary")], row)

"""What one run comes to, what a group of them adds up to, and where neighbouring groups differ most."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.model import Json, Source, Trace
from ctxtrace.traces.many.read import Place
from ctxtrace.workflows.stats.labels import is_number

TEXT = [source for source in Source if source not in (Source.OVERHEAD, Source.UNSEEN)]
LEAST_SHIFT = 0.01
EXAMPLES = 3


@dataclass(slots=True)
class Figures:
    """Of a run, or the sum of those of several."""

    traces: int = 0
    steps: int = 0
    tokens: Counter[Source] = field(default_factory=Counter)
    peak: float | None = None
    """The largest share of its window that a step took."""
    reported: int = 0
    cached: int = 0
    cost: float = 0
    priced: int = 0
    """Steps."""
    findings: Counter[str] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)
    """By rule, the traces with a warning or an error."""
    numbers: dict[str, tuple[float, int]] = field(default_factory=dict)
    """By `meta` key, the sum and how many values went into it."""

    def add(self, other: "Figures") -> None:
        for name in ("traces", "steps", "reported", "cached", "cost", "priced"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.tokens.update(other.tokens)
        self.findings.update(other.findings)
        self.flagged.update(other.flagged)
        if other.peak is not None:
            self.peak = max(self.peak or 0, other.peak)
        for key, (total, count) in other.numbers.items():
            before, counted = self.numbers.get(key, (0, 0))
            self.numbers[key] = before + total, counted + count

    @property
    def shares(self) -> dict[Source, float]:
        """Of the text. Empty if there is none."""
        whole = sum(self.tokens[source] for source in TEXT)
        return {source: self.tokens[source] / whole for source in TEXT if self.tokens[source]}

    @property
    def hit_rate(self) -> float | None:
        return self.cached / self.reported if self.reported else None

    @property
    def means(self) -> dict[str, float]:
        return {key: total / count for key, (total, count) in sorted(self.numbers.items())}


def figures_of(trace: Trace) -> Figures:
    """All but the findings."""
    numbers = {key: (float(value), 1) for key, value in trace.run.meta.items() if is_number(value)}
    figures = Figures(1, len(trace.steps), numbers=numbers)
    for step in trace.steps:
        figures.tokens.update(step.sources)
        if window := window_at(step):
            figures.peak = max(figures.peak or 0, step.total / window)
        if usage := step.reply.usage:
            figures.reported += usage.input
            figures.cached += min(usage.cached, usage.input)
        if bill := bill_at(step):
            figures.cost += bill.total
            figures.priced += 1
    return figures


class Example(NamedTuple):
    share: float
    place: Place


@dataclass(slots=True)
class Group:
    value: Json
    """None for the runs that lack the key."""
    figures: Figures = field(default_factory=Figures)
    _extremes: dict[tuple[Source, int], list[Example]] = field(default_factory=dict)

    def add(self, figures: Figures, place: Place) -> None:
        self.figures.add(figures)
        shares = figures.shares
        for source in TEXT if shares else ():
            example = Example(shares.get(source, 0), place)
            for sign in (1, -1):
                kept = self._extremes.setdefault((source, sign), [])
                at = sum(sign * other.share >= sign * example.share for other in kept)
                kept[at:] = [example, *kept[at:]][: EXAMPLES - at]

    def extremes(self, source: Source, *, highest: bool) -> list[Example]:
        return self._extremes[source, 1 if highest else -1]


class Shift(NamedTuple):
    source: Source
    before: Group
    after: Group

    @property
    def shares(self) -> tuple[float, float]:
        return self.before.figures.shares.get(self.source, 0), self.after.figures.shares.get(self.source, 0)

    @property
    def tokens(self) -> tuple[float, float]:
        """In the mean step."""
        before, after = self.before.figures, self.after.figures
        return before.tokens[self.source] / before.steps, after.tokens[self.source] / after.steps

    @property
    def is_own(self) -> bool:
        """The source itself grew or shrank, and did not merely lose or gain room to others."""
        before, after = self.tokens
        return (after - before) * self.change > 0 and abs(after - before) >= LEAST_SHIFT * before

    @property
    def change(self) -> float:
        before, after = self.shares
        return after - before

    @property
    def examples(self) -> list[tuple[Group, Example]]:
        """The run that shows it least before, then those that show it most after."""
        rose = self.change > 0
        first = self.before.extremes(self.source, highest=not rose)[0]
        return [
            (self.before, first),
            *((self.after, e) for e in self.after.extremes(self.source, highest=rose)),
        ]


def largest_shift(groups: Sequence[Group]) -> Shift | None:
    """From one group to the next. Of a rise and an equal fall, the rise."""
    ordered = [group for group in groups if group.value is not None and group.figures.shares]
    shifts = (Shift(source, *pair) for pair in pairwise(ordered) for source in TEXT)
    notable = (shift for shift in shifts if abs(shift.change) >= LEAST_SHIFT)
    return max(notable, key=lambda s: (s.is_own, round(abs(s.change), 9), s.change > 0), default=None)

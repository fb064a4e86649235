"""The figures that `stats` reports for a run or a group of runs, and the largest shift between groups."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ctxtrace.analysis.metrics.cache_misses import misses_in
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.checks import check
from ctxtrace.checks.identity import is_alarm
from ctxtrace.model import TEXTLESS, Json, Source, Trace
from ctxtrace.traces.many.read import Place
from ctxtrace.workflows.stats.labels import is_number

TEXT_SOURCES = [source for source in Source if source not in TEXTLESS]
"""The sources that hold text."""
LEAST_SHIFT = 0.01
"""The smallest change that counts: one point of a source's share, or 1% of its tokens."""
EXAMPLES = 3
"""How many runs a group keeps as examples of each source's highest share, and of its lowest."""


@dataclass(slots=True)
class Spending:
    """Some steps, their tokens, and the cost in US dollars of those that have a price."""

    steps: int = 0
    tokens: int = 0
    cost: float = 0
    priced: int = 0

    def count(self, tokens: int, cost: float | None) -> None:
        """Adds one step, in place. Its cost is None if it has no price."""
        self.add(Spending(1, tokens, cost or 0, int(cost is not None)))

    def add(self, other: "Spending") -> None:
        """Adds other steps to these, in place."""
        self.steps += other.steps
        self.tokens += other.tokens
        self.cost += other.cost
        self.priced += other.priced


def _spendings() -> defaultdict[str, Spending]:
    return defaultdict(Spending)


@dataclass(slots=True)
class Figures:
    """The tokens, cost and findings of one run, or their totals over several."""

    traces: int = 0
    steps: int = 0
    tokens: Counter[Source] = field(default_factory=Counter)
    peak: float | None = None
    """The largest share of its window that a step took. None if no window is known."""
    reported: int = 0
    """The input tokens that the provider reported."""
    cached: int = 0
    """How many of the reported tokens were read from the cache."""
    cost: float = 0
    """In US dollars, over the steps that have a price."""
    priced: int = 0
    """How many steps have a price."""
    lanes: defaultdict[str, Spending] = field(default_factory=_spendings)
    """By the lane's name, all its steps."""
    misses_by_lane: defaultdict[str, Spending] = field(default_factory=_spendings)
    misses_by_cause: defaultdict[str, Spending] = field(default_factory=_spendings)
    """The steps that missed the cache, the tokens that they missed, and what that added to the cost."""
    findings: Counter[str] = field(default_factory=Counter)
    """By rule, the number of findings of any severity."""
    flagged: Counter[str] = field(default_factory=Counter)
    """By rule, the number of traces with a warning or an error."""
    accepted: Counter[str] = field(default_factory=Counter)
    """By rule, the number of accepted findings, which are in neither `findings` nor `flagged`."""
    numbers: dict[str, tuple[float, int]] = field(default_factory=dict)
    """For each numeric `meta` key, the sum of its values and how many there are."""

    def add(self, other: "Figures") -> None:
        """Adds other figures to these, in place. `peak` becomes the higher of the two."""
        for name in ("traces", "steps", "reported", "cached", "cost", "priced"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("lanes", "misses_by_lane", "misses_by_cause"):
            for key, spending in getattr(other, name).items():
                getattr(self, name)[key].add(spending)
        self.tokens.update(other.tokens)
        self.findings.update(other.findings)
        self.flagged.update(other.flagged)
        self.accepted.update(other.accepted)
        if other.peak is not None:
            self.peak = max(self.peak or 0, other.peak)
        for key, (total, count) in other.numbers.items():
            total_so_far, count_so_far = self.numbers.get(key, (0, 0))
            self.numbers[key] = total_so_far + total, count_so_far + count

    @property
    def shares(self) -> dict[Source, float]:
        """Each source's fraction of the text tokens. A source with none is left out."""
        whole = sum(self.tokens[source] for source in TEXT_SOURCES)
        return {source: self.tokens[source] / whole for source in TEXT_SOURCES if self.tokens[source]}

    @property
    def hit_rate(self) -> float | None:
        """The fraction of the reported input that was read from the cache. None if none was reported."""
        return self.cached / self.reported if self.reported else None

    @property
    def means(self) -> dict[str, float]:
        """The mean of each numeric `meta` key, over the runs that have it."""
        return {key: total / count for key, (total, count) in sorted(self.numbers.items())}


def figures_of(trace: Trace) -> Figures:
    """One trace's figures. It is checked alone, so nothing is found that takes two runs to see."""
    numbers = {key: (float(value), 1) for key, value in trace.run.meta.items() if is_number(value)}
    figures = Figures(1, len(trace.steps), numbers=numbers)
    for step in trace.steps:
        figures.tokens.update(step.sources)
        if window := window_at(step):
            figures.peak = max(figures.peak or 0, step.total / window)
        if usage := step.answer.usage:
            figures.reported += usage.input
            figures.cached += min(usage.cached, usage.input)
        if bill := bill_at(step):
            figures.cost += bill.total
            figures.priced += 1
        figures.lanes[step.lane].count(step.total, bill.total if bill else None)
    for step, miss in misses_in(trace).items():
        figures.misses_by_lane[step.lane].count(miss.tokens, miss.cost)
        figures.misses_by_cause[miss.cause].count(miss.tokens, miss.cost)
    health = check(trace)
    figures.findings.update(finding.rule for finding in health.findings)
    figures.flagged.update({finding.rule for finding in health.findings if is_alarm(finding)})
    figures.accepted.update(finding.rule for finding in health.accepted)
    return figures


class Example(NamedTuple):
    """A run that illustrates a shift: one source's share of its text, and where the run is stored."""

    share: float
    place: Place


@dataclass(slots=True)
class Group:
    """The runs that have the same value for the label that `stats` groups by."""

    value: Json
    """None for the runs that lack the label."""
    figures: Figures = field(default_factory=Figures)
    highest: dict[Source, list[Example]] = field(default_factory=dict)
    """For each source, the few runs in which its share is highest, the highest first."""
    lowest: dict[Source, list[Example]] = field(default_factory=dict)
    """For each source, the few runs in which its share is lowest, the lowest first."""

    def add(self, figures: Figures, place: Place) -> None:
        """Adds one run, and keeps it as an example where it is extreme. A tie goes to the earlier run."""
        self.figures.add(figures)
        if not (shares := figures.shares):
            return
        for source in TEXT_SOURCES:
            example = Example(shares.get(source, 0), place)
            highest, lowest = self.highest.get(source, []), self.lowest.get(source, [])
            self.highest[source] = sorted([*highest, example], key=lambda run: -run.share)[:EXAMPLES]
            self.lowest[source] = sorted([*lowest, example], key=lambda run: run.share)[:EXAMPLES]


class Shift(NamedTuple):
    """The change in one source's share of the text, from one group to the next."""

    source: Source
    before: Group
    after: Group

    @property
    def shares(self) -> tuple[float, float]:
        """The source's share of the text, before and after."""
        return self.before.figures.shares.get(self.source, 0), self.after.figures.shares.get(self.source, 0)

    @property
    def tokens(self) -> tuple[float, float]:
        """The source's mean tokens per step, before and after."""
        before, after = self.before.figures, self.after.figures
        return before.tokens[self.source] / before.steps, after.tokens[self.source] / after.steps

    @property
    def is_direct(self) -> bool:
        """Whether the source's tokens moved the same way as its share, so not only other sources changed."""
        before, after = self.tokens
        return (after - before) * self.change > 0 and abs(after - before) >= LEAST_SHIFT * before

    @property
    def change(self) -> float:
        """The share after minus the share before."""
        before, after = self.shares
        return after - before

    @property
    def examples(self) -> list[tuple[Group, Example]]:
        """The run of `before` that shows the shift least, then the runs of `after` that show it most."""
        if self.change > 0:
            least, most = self.before.lowest[self.source], self.after.highest[self.source]
        else:
            least, most = self.before.highest[self.source], self.after.lowest[self.source]
        return [(self.before, least[0]), *((self.after, example) for example in most)]


def largest_shift(groups: Sequence[Group]) -> Shift | None:
    """The largest change in a source's share between neighbouring groups. None if all are below a point.

    A source that itself grew or shrank is preferred to any other, and a rise to an equal fall.
    """
    ordered = [group for group in groups if group.value is not None and group.figures.shares]
    shifts = (Shift(source, *pair) for pair in pairwise(ordered) for source in TEXT_SOURCES)
    notable = (shift for shift in shifts if abs(shift.change) >= LEAST_SHIFT)
    return max(notable, key=lambda s: (s.is_direct, round(abs(s.change), 9), s.change > 0), default=None)

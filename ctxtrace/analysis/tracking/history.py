"""The record of one goal or constraint: how it stood at each step of its lane."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.matcher.match import State
from ctxtrace.model import DATA, Source, Step

NEAR = 0.4
"""The share of a lost statement's key terms that a sentence must hold to be what is left of it."""


class Status(StrEnum):
    """Worst first."""

    ALTERED = "altered"
    LOST = "lost"
    UNKNOWN = "unknown"
    REWORDED = "reworded"
    SUPERSEDED = "superseded"
    VERBATIM = "verbatim"


BROKEN = (Status.ALTERED, Status.LOST)


class Observation(NamedTuple):
    state: Status
    left: str = ""
    """What is left of the statement, or the words that superseded it."""
    section: str = ""
    """Where those words are."""
    why: str = ""
    """The event that altered or lost it, or the reason that its state is unknown."""


class Span(NamedTuple):
    first: int
    last: int
    reading: Observation


@dataclass(eq=False)
class History:
    kind: Literal["goal", "constraint"]
    text: str
    declared: bool
    origin: str
    """The section that it was inferred from, or "application" or "settings" if it was declared."""
    lane: str
    from_user: bool = False
    _starts: list[int] = field(default_factory=list)
    _readings: list[Observation | None] = field(default_factory=list)

    @property
    def since(self) -> int:
        return self._starts[0]

    @property
    def now(self) -> Observation | None:
        return self._readings[-1] if self._readings else None

    @property
    def rank(self) -> tuple[bool, ...]:
        """Least for what matters most: the declared, goals, the person's own words, a figure."""
        has_figure = any(map(str.isnumeric, self.text[:300]))
        return not self.declared, self.kind != "goal", not self.from_user, not has_figure

    def note(self, step: Step, reading: Observation | None) -> None:
        """How it stands from this step on. None: it is no longer followed."""
        if self._starts[-1:] == [step.number]:
            del self._starts[-1], self._readings[-1]
        if reading != self.now:
            self._starts.append(step.number)
            self._readings.append(reading)

    def at(self, step: Step) -> Observation | None:
        place = bisect_right(self._starts, step.number) if step.lane == self.lane else 0
        return self._readings[place - 1] if place else None

    def spans(self, numbers: Sequence[int]) -> Iterator[Span]:
        """Over the steps of its lane that have these numbers, which are in order."""
        edges = [*(bisect_left(numbers, start) for start in self._starts), len(numbers)]
        for start, end, reading in zip(edges, edges[1:], self._readings, strict=False):
            if reading and start < end:
                yield Span(numbers[start], numbers[end - 1], reading)


@dataclass(eq=False)
class Tracker:
    """A watch that keeps a record."""

    locator: Locator
    record: History
    broken_at: Step | None = None
    """The step since which it has been altered or lost."""
    dropped: str = ""
    """The part that held it, if the application says that it left that out."""

    @property
    def state(self) -> Status | None:
        return self.record.now.state if self.record.now else None

    def advance(self, step: Step) -> None:
        locator, before = self.locator, (self.locator.match, self.locator.best_block)
        locator.look(step)
        if self.record.now and before == (locator.match, locator.best_block) and not _may_hide(step):
            return
        match, section = locator.match, locator.best_block.name if locator.best_block else ""
        if match.kept:
            self.broken_at = None
            state, left = (
                (Status.VERBATIM, "") if match.state is State.VERBATIM else (Status.REWORDED, match.quote)
            )
            self.record.note(step, Observation(state, left, section))
        elif why := locator.blind_spot(step):
            self.broken_at = None
            self.record.note(step, Observation(Status.UNKNOWN, why=why))
        elif not self.broken_at or (match.state is State.ALTERED) != (self.state is Status.ALTERED):
            self._note_broken(step, section)

    def _note_broken(self, step: Step, section: str) -> None:
        locator, match = self.locator, self.locator.match
        if self.broken_at and self.record.now:
            why = self.record.now.why
        else:
            self.broken_at, self.dropped = step, locator.dropped_part(step)
            why = cause_of_loss(step, locator.last_kept_in) if locator.section_name else ""
            why = f"the dropped part {self.dropped!r}" if self.dropped else why
        if match.state is State.ALTERED:
            self.record.note(step, Observation(Status.ALTERED, match.quote, section, why))
        elif locator.best_block and locator.best_block.source not in DATA and match.share >= NEAR:
            self.record.note(step, Observation(Status.LOST, match.quote, section, why))
        else:
            self.record.note(step, Observation(Status.LOST, why=why))


def _may_hide(step: Step) -> bool:
    """Whether the step can have changed what cannot be read."""
    added = step.appended
    return added is None or any(block.withheld or block.source is Source.SUMMARY for block in added)

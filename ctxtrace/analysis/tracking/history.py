"""Gives a goal or constraint a status at each step (`Tracker`), and logs the changes (`History`)."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.matcher.match import State
from ctxtrace.model import DATA, Source, Step
from ctxtrace.traces.same_agent import may_be_another_agent

_MIN_REMNANT = 0.4
"""The share of a lost statement's key terms that a sentence must hold to be quoted as what is left."""


class Status(StrEnum):
    """What has become of a statement at one step, worst first. docs/checks.md describes them."""

    ALTERED = "altered"
    LOST = "lost"
    UNKNOWN = "unknown"
    REWORDED = "reworded"
    SUPERSEDED = "superseded"
    VERBATIM = "verbatim"


BROKEN = (Status.ALTERED, Status.LOST)


class Observation(NamedTuple):
    """A statement's status at one step, with the evidence."""

    state: Status
    left: str = ""
    """What is left of the statement, or the words that superseded it."""
    section: str = ""
    """The name of the section that holds the statement, or the words in `left`."""
    why: str = ""
    """The event that altered or lost it, or the reason that its state is unknown."""
    certain: bool = True
    """False if it is altered or lost only to judge by its words, so that a person should compare the two."""
    difference: str = ""
    """How `left` alters it, such as "another figure"."""


class Span(NamedTuple):
    """A range of step numbers, both ends included, over which one observation applies."""

    first: int
    last: int
    observation: Observation


@dataclass(eq=False)
class History:
    """The log of one goal or constraint in one lane. Only changes are stored."""

    kind: Literal["goal", "constraint"]
    text: str
    declared: bool
    origin: str
    """The section that it was inferred from, or "application" or "settings" if it was declared."""
    lane: str
    from_user: bool = False
    """It was inferred from a user's request."""
    _starts: list[int] = field(default_factory=list)
    """The step number from which each of `_observations` applies."""
    _observations: list[Observation | None] = field(default_factory=list)

    @property
    def since(self) -> int:
        """The number of the first step at which it was tracked."""
        return self._starts[0]

    @property
    def now(self) -> Observation | None:
        """The latest observation. None if the statement is not being tracked."""
        return self._observations[-1] if self._observations else None

    @property
    def rank(self) -> tuple[bool, ...]:
        """A sort key, most important first: declared ones, goals, the user's own, those with a number."""
        has_figure = any(map(str.isnumeric, self.text[:300]))
        return not self.declared, self.kind != "goal", not self.from_user, not has_figure

    def note(self, step: Step, observation: Observation | None) -> None:
        """Logs the observation that applies from this step on. None means that tracking stops."""
        if self._starts[-1:] == [step.number]:
            del self._starts[-1], self._observations[-1]
        if observation != self.now:
            self._starts.append(step.number)
            self._observations.append(observation)

    def at(self, step: Step) -> Observation | None:
        """The observation that applies at a step. None if the statement was not tracked there."""
        index = bisect_right(self._starts, step.number) if step.lane == self.lane else 0
        return self._observations[index - 1] if index else None

    def spans(self, numbers: Sequence[int]) -> Iterator[Span]:
        """The log as ranges of steps. `numbers` are the lane's step numbers to cover, in order."""
        edges = [*(bisect_left(numbers, start) for start in self._starts), len(numbers)]
        for start, end, observation in zip(edges, edges[1:], self._observations, strict=False):
            if observation and start < end:
                yield Span(numbers[start], numbers[end - 1], observation)


@dataclass(eq=False)
class Tracker:
    """Tracks one goal or constraint, and logs its status at each step in `record`."""

    locator: Locator
    record: History
    broken_at: Step | None = None
    """The step since which it has been altered or lost. None while it has another status."""
    dropped: str = ""
    """The name of the part that held it, if the application says that it left that part out."""

    @property
    def state(self) -> Status | None:
        """The latest status. None if the statement is not being tracked."""
        return self.record.now.state if self.record.now else None

    @property
    def is_certain(self) -> bool:
        """Whether the latest status is beyond doubt."""
        return bool(self.record.now and self.record.now.certain)

    def advance(self, step: Step) -> None:
        """Looks for the statement at the next step, and logs any change."""
        locator, before = self.locator, (self.locator.match, self.locator.best_block)
        locator.advance(step)
        is_unchanged = before == (locator.match, locator.best_block)
        if self.record.now and is_unchanged and not _may_change_blind_spot(step):
            return
        match, section = locator.match, locator.best_block.name if locator.best_block else ""
        if match.kept:
            self.broken_at = None
            if match.state is State.VERBATIM:
                self.record.note(step, Observation(Status.VERBATIM, section=section))
            else:
                self.record.note(step, Observation(Status.REWORDED, match.quote, section))
        elif why := locator.blind_spot(step):
            self.broken_at = None
            self.record.note(step, Observation(Status.UNKNOWN, why=why))
        elif not self.broken_at or (match.state is State.ALTERED) != (self.state is Status.ALTERED):
            self._note_broken(step, section)

    def _note_broken(self, step: Step, section: str) -> None:
        """Logs the statement as altered or lost. If it was already broken, the first cause is kept."""
        locator, match = self.locator, self.locator.match
        if self.broken_at and self.record.now:
            why = self.record.now.why
        else:
            self.broken_at, self.dropped = step, locator.dropped_part(step)
            why = cause_of_loss(step, locator.last_kept_in) if locator.section_name else ""
            why = f"the dropped part {self.dropped!r}" if self.dropped else why
        is_handed_over = self.broken_at and may_be_another_agent(self.broken_at)
        certain = bool(self.dropped) or (locator.is_certain(step) and not is_handed_over)
        is_related = match.share >= _MIN_REMNANT or (match.quote and not (certain or match.certain))
        if match.state is State.ALTERED:
            observation = Observation(Status.ALTERED, match.quote, section, why, certain, match.difference)
        elif locator.best_block and locator.best_block.source not in DATA and is_related:
            observation = Observation(Status.LOST, match.quote, section, why, certain)
        else:
            observation = Observation(Status.LOST, why=why, certain=certain)
        self.record.note(step, observation)


def _may_change_blind_spot(step: Step) -> bool:
    """Whether `Locator.blind_spot` may give another answer than at the previous step."""
    added = step.appended
    return added is None or any(block.withheld or block.source is Source.SUMMARY for block in added)

"""Where the replay stands in a trace, and how that holds as the trace is written."""

from collections.abc import Iterable, Sequence

from ctxtrace.model import Run, Step
from ctxtrace.traces.watch import identity_of, name_of, version_of
from ctxtrace.tui.replay.data import ReplayData


class Playhead:
    def __init__(self, study: ReplayData, number: int) -> None:
        self.study, self.step = study, study.trace.steps[number - 1]
        self.pinned: Step | None = None
        self.is_playing, self._was_newest = False, study.trace.id == name_of(study.trace.run)
        self._unseen, self._is_live, self._fate = 0, False, ""

    @property
    def count(self) -> int:
        return len(self.study.trace.steps)

    @property
    def states(self) -> list[str]:
        """For the title."""
        news = self._fate or (f"● {self._unseen:,} new" if self._unseen else "● live" * self._is_live)
        return [f"pinned {self.pinned.number}" if self.pinned else "", "▶" * self.is_playing, news]

    def go(self, number: int, playing: bool = False) -> None:
        self.step, self.is_playing = self.study.trace.steps[number - 1], playing
        self._unseen = min(self._unseen, self.count - number)

    def numbered(self, typed: str) -> int | None:
        """-1 is the last step."""
        digits = typed.replace(",", "")
        is_number = digits.removeprefix("-").isdecimal() and len(digits) < 10
        return int(digits) % (self.count + 1) if is_number and 0 < abs(int(digits)) <= self.count else None

    def nearest(self, steps: Iterable[Step], direction: int) -> Step | None:
        beyond = (step for step in steps if (step.number - self.step.number) * direction > 0)
        return min(beyond, key=lambda step: step.number * direction, default=None)

    def is_of(self, run: Run) -> bool:
        return identity_of(run) == identity_of(self.study.trace.run)

    def to_read(self, runs: Sequence[Run]) -> Run | None:
        """This run if it has changed. From its last step, a rerun under its id."""
        known = self.study.trace.run
        name, own = name_of(known), next(filter(self.is_of, runs), None)
        later = (run for run in runs if run.id == name and run.calls[0].time > known.calls[-1].time)
        rerun = next(later, None) if self._was_newest else None
        if rerun and self.step.number == self.count:
            self._fate = ""
            return rerun
        self._fate = "● rerun: G follows" if rerun else "" if own else "no longer on disk"
        has_grown = own and version_of(own) != version_of(known) and len(own.calls) >= len(known.calls)
        return own if has_grown else None

    def take(self, study: ReplayData) -> bool:
        """Whether it moved on with the trace, as it does from the last step."""
        is_same = self.is_of(study.trace.run)
        before, steps = self.count, study.trace.steps
        follows = self.step.number == before or not is_same
        self._is_live = True
        self.study, self._unseen = study, 0 if follows else self._unseen + len(steps) - before
        self.pinned = steps[self.pinned.number - 1] if self.pinned and is_same else None
        self.step = steps[-1 if follows else self.step.number - 1]
        return follows

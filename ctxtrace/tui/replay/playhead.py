"""The replay's position in a trace, and how it changes while the trace is being written."""

from collections.abc import Iterable, Sequence

from ctxtrace.model import Run, Step
from ctxtrace.traces.watch import base_id, identity_of, version_of
from ctxtrace.tui.replay.data import ReplayData


class Playhead:
    """The current step, the pinned step, and whether the replay is playing."""

    def __init__(self, data: ReplayData, number: int) -> None:
        self.data, self.step = data, data.trace.steps[number - 1]
        self.pinned: Step | None = None
        """The step that the user chose to compare the others with, in place of the previous step."""
        self.is_playing = False
        self._has_grown = False
        """Whether steps have been written to the trace since it was opened."""
        self._follows_reruns = data.trace.id == base_id(data.trace.run)
        """True if the run was the newest of its id when it was opened: "job", and not "job~1"."""
        self._new_steps = 0
        """How many steps were added while the replay stayed on an earlier one, and are not yet reached."""
        self._notice = ""
        """Says that the run was deleted, or that there is a rerun."""

    @property
    def step_count(self) -> int:
        """How many steps the trace has."""
        return len(self.data.trace.steps)

    @property
    def status(self) -> str:
        """The right end of the title, such as "pinned 3  ▶  ● 2 new"."""
        pin, play = f"pinned {self.pinned.number}" if self.pinned else "", "▶" if self.is_playing else ""
        live = "● live" if self._has_grown else ""
        growth = f"● {self._new_steps:,} new" if self._new_steps else live
        return "  ".join(filter(None, (pin, play, self._notice or growth)))

    def go(self, number: int, playing: bool = False) -> None:
        """Move to a step. Playing stops unless `playing` is set."""
        self.step, self.is_playing = self.data.trace.steps[number - 1], playing
        self._new_steps = min(self._new_steps, self.step_count - number)

    def parse_number(self, typed: str) -> int | None:
        """The step number that was typed, such as "1,200", or "-1" for the last. None if there is no such."""
        digits, count = typed.replace(",", ""), self.step_count
        is_number = digits.removeprefix("-").isdecimal() and len(digits) < 10
        return int(digits) % (count + 1) if is_number and 0 < abs(int(digits)) <= count else None

    def nearest(self, steps: Iterable[Step], direction: int) -> Step | None:
        """The closest of these steps after (1) or before (-1) the current one. None if there is none."""
        beyond = (step for step in steps if (step.number - self.step.number) * direction > 0)
        return min(beyond, key=lambda step: step.number * direction, default=None)

    def is_same_run(self, run: Run) -> bool:
        """Whether a run is the one being replayed, though it may have grown."""
        return identity_of(run) == identity_of(self.data.trace.run)

    def run_to_load(self, runs: Sequence[Run]) -> Run | None:
        """Which of the runs on disk should replace the one shown, or None. Also updates the title's notice.

        At the last step, that is a later run under the same id. Else it is this run, if it has changed.
        """
        shown = self.data.trace.run
        name, on_disk = base_id(shown), next(filter(self.is_same_run, runs), None)
        reruns = (run for run in runs if run.id == name and run.calls[0].time > shown.calls[-1].time)
        rerun = next(reruns, None) if self._follows_reruns else None
        self._notice = "" if on_disk or rerun else "no longer on disk"
        if rerun and self.step.number == self.step_count:
            return rerun
        if rerun:
            self._notice = "● rerun: G follows"
        if not on_disk or len(on_disk.calls) < len(shown.calls):
            return None
        return on_disk if version_of(on_disk) != version_of(shown) else None

    def load(self, data: ReplayData) -> bool:
        """Switch to a newer version of the trace, or to a rerun. Returns whether it went to the last step.

        It does so from the last step, and for a rerun. Else it stays at its step and counts the new ones.
        """
        is_same = self.is_same_run(data.trace.run)
        old_count, steps = self.step_count, data.trace.steps
        goes_to_end = self.step.number == old_count or not is_same
        self.data, self._has_grown = data, True
        self._new_steps = 0 if goes_to_end else self._new_steps + len(steps) - old_count
        self.pinned = steps[self.pinned.number - 1] if self.pinned and is_same else None
        self.step = steps[-1] if goes_to_end else steps[self.step.number - 1]
        return goes_to_end

"""Following the constraints along a lane, declared and inferred."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import itemgetter

from ctxtrace.analysis.tracking.conversations import conversations, new_requests
from ctxtrace.analysis.tracking.history import History, Observation, Status, Tracker
from ctxtrace.analysis.tracking.infer_constraints import Inference, Stated, among_siblings, constraints_in
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.model import Block, Step, Trace

SOUGHT = 40
"""The lost constraints, newest first, that are sought in other words. Older ones must come back verbatim."""
SET_BY = 0.6
"""The share of a constraint's key terms that a message must hold to be the one that set it."""


def lanes_with(trace: Trace, constraints: Sequence[str]) -> Iterator[tuple[list[Step], Sequence[str]]]:
    """Each lane with the constraints that the settings lay on it. Subagents and side calls have none."""
    for at, lane in enumerate(trace.lanes.values()):
        yield lane, () if at else constraints


class Declared:
    """The declared constraints of a lane. To be advanced through its every step, in order."""

    def __init__(self, lane: Sequence[Step], settings: Sequence[str]) -> None:
        self._settings = settings
        self.openings = {steps[0] for steps in conversations(lane)}
        self._said: list[tuple[int, Block]] = []
        """What the person has said in the present conversation, with the step's number."""
        self.just_said: list[Block] = []
        self.trackers: dict[str, Tracker] = {}
        self.records: list[History] = []

    def advance(self, step: Step) -> None:
        opens = step in self.openings
        self.just_said = new_requests(step, first=opens)
        if opens:
            self._said = []
        self._said += [(step.number, request) for request in self.just_said]
        origins = dict.fromkeys(self._settings, "settings")
        origins |= {text.strip(): "application" for text in step.declared.constraints or () if text.strip()}
        for text, tracker in list(self.trackers.items()):
            if text not in origins or (opens and tracker.state is Status.SUPERSEDED):
                self.trackers.pop(text).record.note(step, None)
        for text, origin in origins.items():
            if text not in self.trackers:
                home = next((block for block in step.blocks if text in block.text), None)
                locator = Locator(among_siblings(text, home, step) if home else Constraint(text))
                self.trackers[text] = Tracker(locator, History("constraint", text, True, origin, step.lane))
                self.records.append(self.trackers[text].record)
            self.follow(self.trackers[text], step)

    def follow(self, tracker: Tracker, step: Step) -> None:
        """Advance a trail, for as long as the person has not revised its constraint."""
        was, text = tracker.state, tracker.record.text
        if was is Status.SUPERSEDED:
            # In other words, an inferred one would come back as a new constraint.
            said = (request for request in self.just_said if tracker.record.declared or text in request.text)
            if not any(_sets(request, text) for request in said) or self.revision_of(tracker):
                return
            tracker.locator.forget()
            tracker.record.note(step, None)
        tracker.advance(step)
        if tracker.locator.match.kept:
            return
        revisions = (Constraint(text).revised_by(request.text) for request in self.just_said)
        if (was is not tracker.state or any(revisions)) and (revision := self.revision_of(tracker)):
            tracker.broken_at = None
            tracker.record.note(step, Observation(Status.SUPERSEDED, revision.text, revision.name))

    def revision_of(self, tracker: Tracker) -> Block | None:
        """The message that revised a constraint. Only the person who set one can take it back."""
        record, revision = tracker.record, None
        start = 0 if record.declared else bisect_left(self._said, record.since, key=itemgetter(0))
        later = (request for _, request in self._said[start:])
        if (record.declared or record.from_user) and any(_sets(request, record.text) for request in later):
            for request in later:
                if revision and _sets(request, record.text):
                    revision = None
                elif not revision and Constraint(record.text).revised_by(request.text):
                    revision = request
        return revision


def _sets(request: Block, rule: str) -> bool:
    return Constraint(rule).find(request.text, SET_BY).kept


class Constraints:
    """The declared constraints and the inferred. One that is inferred is not matched until it leaves."""

    def __init__(self, lane: Sequence[Step], settings: Sequence[str]) -> None:
        self.declared = Declared(lane, settings)
        self._inference = Inference(lane, self.declared.openings)
        self._records: list[History] = []
        self._kept: dict[str, Tracker] = {}
        self._dormant: dict[str, Tracker] = {}
        self.missing: dict[str, Tracker] = {}
        """The inferred ones that are altered, lost or unknown, and are still sought."""
        self.just_broken: list[Tracker] = []
        """The inferred ones that were altered or lost at this step."""

    def advance(self, step: Step) -> None:
        self.declared.advance(step)
        if step in self.declared.openings:
            self._close(step)
        due = dict(self.missing)
        if step.left or self.declared.just_said:
            due |= self._kept
        for block in step.entered if self._dormant else ():
            due |= {text: self._dormant.pop(text) for text in constraints_in(block) if text in self._dormant}
        for stated in self._inference.departures(step):
            is_known = any(stated.text in trackers for trackers in (due, self._kept, self._dormant))
            if not is_known and not self._is_declared(stated.text):
                rule = among_siblings(stated.text, stated.block, step.previous or step)
                due[stated.text] = Tracker(Locator(rule, last_kept_in=stated.block), _record(stated))
                self._records.append(due[stated.text].record)
        self.missing = {}
        for text, tracker in due.items():
            self.declared.follow(tracker, step)
            if tracker.locator.match.kept or tracker.state is Status.SUPERSEDED:
                self._kept[text] = tracker
            else:
                self._kept.pop(text, None)
                self.missing[text] = tracker
        self.just_broken = [tracker for tracker in self.missing.values() if tracker.broken_at is step]
        for text in list(self.missing)[:-SOUGHT]:
            self._dormant[text] = self.missing.pop(text)

    def records(self) -> list[History]:
        """After the last step: all of them, with those that never left."""
        known = {record.text for record in self._records}
        records = [*self.declared.records, *self._records]
        for stated, end in self._inference.never_left():
            if stated.text not in known and not self._is_declared(stated.text):
                records.append(_record(stated))
                if end:
                    records[-1].note(end, None)
        return records

    def _close(self, step: Step) -> None:
        """What the person said ends with its conversation. The prompt's rules end with the task."""
        same_task = step.previous and step.previous.declared.task == step.declared.task
        for trackers in (self._kept, self._dormant, self.missing):
            for text, tracker in list(trackers.items()):
                if tracker.record.from_user or not same_task:
                    trackers.pop(text).record.note(step, None)

    def _is_declared(self, text: str) -> bool:
        return any(tracker.locator.statement.find(text).kept for tracker in self.declared.trackers.values())


def _record(stated: Stated) -> History:
    block, since = stated.block, stated.since
    record = History("constraint", stated.text, False, block.name, since.lane, from_user=block.is_request)
    record.note(since, Observation(Status.VERBATIM, section=block.name))
    return record

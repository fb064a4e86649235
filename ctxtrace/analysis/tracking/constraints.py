"""Tracks the declared and the inferred constraints of a lane."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain

from ctxtrace.analysis.tracking.conversations import new_requests, openings_of
from ctxtrace.analysis.tracking.history import History, Observation, Status, Tracker
from ctxtrace.analysis.tracking.infer_constraints import Inference, Inferred, among_siblings, constraints_in
from ctxtrace.analysis.tracking.left_out import has_full_summary, still_stands
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.analysis.tracking.user_words import user_words
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.model import CONVERSATION, Block, Source, Step, Trace
from ctxtrace.traces.peers import Peers

MAX_SOUGHT = 40
"""How many lost constraints, newest first, are still matched loosely. Older ones must return verbatim."""
_MIN_SHARE_TO_SET = 0.6
"""The share of a constraint's key terms that a message must hold to be the one that set it."""


def lanes_with(trace: Trace, constraints: Sequence[str]) -> Iterator[tuple[list[Step], Sequence[str]]]:
    """Each lane, with the constraints from the settings that apply to it.

    They bind the main agent, except for one that stands only in another agent's prompt.
    """
    lanes = list(trace.lanes.values())
    peers = Peers(lanes)
    bound = {text: peers.meant_for(text, lanes[0]) for text in constraints if lanes}
    for lane in lanes:
        yield lane, [text for text, own in bound.items() if peers.is_peer(lane, of=own)]


class Declared:
    """Tracks the constraints that the application or the settings declare. Call `advance` with every step."""

    def __init__(self, lane: Sequence[Step], settings: Sequence[str]) -> None:
        self._from_settings = dict.fromkeys(settings, "settings")
        self.openings = openings_of(lane)
        """The first step of each conversation in the lane."""
        self.requests: list[tuple[int, Block]] = []
        """The user's requests in the present conversation, each after its step number."""
        self.new_requests: list[Block] = []
        """The requests, and the results that the user typed into, that are new at the latest step."""
        self.trackers: dict[str, Tracker] = {}
        """The constraints that apply at the latest step, by text."""
        self.records: list[History] = []
        self.decisions: set[History] = set()
        """The constraints that a summary put into words for the user, so that no request sets them."""

    def advance(self, step: Step) -> None:
        """Starts and stops trackers to fit what this step declares, and advances them."""
        is_opening = step in self.openings
        self.new_requests = new_requests(step, first=is_opening)
        results = (block for block in step.entered if block.source is Source.TOOL_RESULTS)
        if typed := set(filter(user_words, results)):
            typed.update(self.new_requests)
            self.new_requests = [block for block in step.blocks if block in typed]
        if is_opening:
            self.requests = []
        self.requests += [(step.number, request) for request in self.new_requests]
        declared = filter(None, map(str.strip, step.declared.constraints or ()))
        origins = self._from_settings | dict.fromkeys(declared, "application")
        for text, tracker in list(self.trackers.items()):
            if text not in origins or (is_opening and tracker.state is Status.SUPERSEDED):
                self.trackers.pop(text).record.note(step, None)
        for text, origin in origins.items():
            if text not in self.trackers:
                block = next((block for block in step.blocks if text in block.text), None)
                siblings = among_siblings(text, block, step).siblings if block else frozenset()
                locator = Locator(Constraint(text, siblings, strict=True))
                self.trackers[text] = Tracker(locator, History("constraint", text, True, origin, step.lane))
                self.records.append(self.trackers[text].record)
            self.follow(self.trackers[text], step)

    def follow(self, tracker: Tracker, step: Step) -> None:
        """Advances a tracker, and marks its constraint superseded if the user revised it.

        A superseded constraint is not looked for until the user sets it again.
        """
        old_state, text = tracker.state, tracker.record.text
        if old_state is Status.SUPERSEDED:
            # Only its exact words revive an inferred constraint. A rewording is inferred as a new one.
            requests = (block for block in self.new_requests if tracker.record.declared or text in block.text)
            if not any(_sets(request, text) for request in requests) or self.revision_of(tracker):
                return
            tracker.locator.forget()
            tracker.record.note(step, None)
        tracker.advance(step)
        if tracker.locator.match.kept:
            return
        revisions = (Constraint(text).revised_by(user_words(request)) for request in self.new_requests)
        if (old_state is not tracker.state or any(revisions)) and (revision := self.revision_of(tracker)):
            tracker.broken_at = None
            tracker.record.note(step, Observation(Status.SUPERSEDED, user_words(revision), revision.name))

    def revision_of(self, tracker: Tracker) -> Block | None:
        """The request in which the user revised a constraint.

        None if there is none, if the user then set it again, or if the user never set it: only the author of
        a constraint can take it back.
        """
        record, revision = tracker.record, None
        start = 0 if record.declared else bisect_left(self.requests, record.since, key=lambda pair: pair[0])
        later = (request for _, request in self.requests[start:])
        # `any` consumes `later` up to the request that set the constraint. The loop reads the rest.
        is_users = record.declared or record.from_user
        if record in self.decisions or (is_users and any(_sets(request, record.text) for request in later)):
            for request in later:
                if revision and _sets(request, record.text):
                    revision = None
                elif not revision and Constraint(record.text).revised_by(user_words(request)):
                    revision = request
        return revision


def _sets(request: Block, constraint: str) -> bool:
    """Whether the request states the constraint, verbatim or reworded."""
    return Constraint(constraint).find(user_words(request), _MIN_SHARE_TO_SET).kept


class Constraints:
    """Tracks all the constraints of a lane. Call `advance` with every step, in order.

    To save time, an inferred constraint gets a tracker only once its original sentence leaves the context.
    """

    def __init__(self, lane: Sequence[Step], settings: Sequence[str]) -> None:
        self.declared = Declared(lane, settings)
        self._lane, self._inference = lane, Inference(lane, self.declared.openings)
        self._messages: dict[Tracker, Block] = {}
        """For each constraint that was inferred from a request, that request."""
        self._records: list[History] = []
        """The history of each inferred constraint that got a tracker."""
        self._kept: dict[str, Tracker] = {}
        """The inferred constraints that were found elsewhere in the context, or superseded."""
        self._dormant: dict[str, Tracker] = {}
        """The missing constraints beyond the newest `MAX_SOUGHT`, which wait for their exact words."""
        self.missing: dict[str, Tracker] = {}
        """The inferred constraints that are altered, lost or unknown, and are still looked for."""
        self.just_broken: list[Tracker] = []
        """The inferred constraints that were altered or lost at the latest step."""
        self.doubtful: set[Tracker] = set()
        """The inferred constraints that may have been meant for one occasion."""

    def advance(self, step: Step) -> None:
        """Advances the declared constraints, and the inferred ones that this step may have affected."""
        self.declared.advance(step)
        if step in self.declared.openings:
            self._end_conversation(step)
        to_check = dict(self.missing)
        if step.left or self.declared.new_requests:
            to_check |= self._kept
        if self._dormant:
            for text in chain.from_iterable(map(constraints_in, step.entered)):
                if text in self._dormant:
                    to_check[text] = self._dormant.pop(text)
        for inferred in self._inference.departures(step):
            is_known = any(inferred.text in trackers for trackers in (to_check, self._kept, self._dormant))
            if not is_known and not self._is_followed(inferred):
                to_check[inferred.text] = self._new_tracker(inferred, step)
        self.missing = {}
        for text, tracker in to_check.items():
            self.declared.follow(tracker, step)
            if tracker.locator.match.kept or tracker.state is Status.SUPERSEDED:
                self._kept[text] = tracker
            else:
                self._kept.pop(text, None)
                self.missing[text] = tracker
        self.just_broken = [tracker for tracker in self.missing.values() if tracker.broken_at is step]
        if self.just_broken and has_full_summary(step):
            self._doubt_what_was_left_out(step)
        for text in list(self.missing)[:-MAX_SOUGHT]:
            self._dormant[text] = self.missing.pop(text)

    def records(self) -> list[History]:
        """The history of every constraint, with or without a tracker. Call it after the last step."""
        known = {record.text for record in self._records}
        records = [*self.declared.records, *self._records]
        for inferred, end in self._inference.remaining():
            if inferred.text not in known and not self._is_followed(inferred):
                records.append(_new_history(inferred))
                if end:
                    records[-1].note(end, None)
        return records

    def _doubt_what_was_left_out(self, step: Step) -> None:
        """Marks as doubtful what a full summary dropped from a request, short of a sign that it stands."""
        requests = [request for _, request in self.declared.requests]
        for tracker in self.just_broken:
            message = self._messages.get(tracker)
            is_contradicted = tracker.state is Status.ALTERED and tracker.is_certain
            if not message or is_contradicted or tracker in self.doubtful:
                continue
            if not still_stands(tracker.record.text, message, requests, self._lane, step):
                self.doubtful.add(tracker)

    def _end_conversation(self, step: Step) -> None:
        """Stops tracking the user's constraints and, if the task changed, the system prompt's too."""
        same_task = step.previous and step.previous.declared.task == step.declared.task
        for trackers in (self._kept, self._dormant, self.missing):
            for text, tracker in list(trackers.items()):
                if tracker.record.from_user or not same_task:
                    trackers.pop(text).record.note(step, None)

    def _new_tracker(self, inferred: Inferred, step: Step) -> Tracker:
        """Starts to track a constraint whose sentence left the context at this step."""
        constraint = among_siblings(inferred.text, inferred.block, step.previous or step)
        tracker = Tracker(Locator(constraint, last_kept_in=inferred.block), _new_history(inferred))
        self._records.append(tracker.record)
        if not inferred.is_sure:
            self.doubtful.add(tracker)
        if inferred.block.is_request:
            self._messages[tracker] = inferred.block
        if inferred.block.source is Source.SUMMARY:
            self.declared.decisions.add(tracker.record)
        return tracker

    def _is_followed(self, inferred: Inferred) -> bool:
        """Whether the sentence restates a declared constraint or, if it is a summary's, a sure one."""
        text = inferred.text
        if inferred.block.source is Source.SUMMARY:
            for tracker in (*self._kept.values(), *self.missing.values()):
                match = tracker.locator.match
                if match.state and match.quote == text and tracker not in self.doubtful:
                    return True
        return any(tracker.locator.statement.find(text).kept for tracker in self.declared.trackers.values())


def _new_history(inferred: Inferred) -> History:
    """A history that starts as verbatim, at the step where the constraint first appeared."""
    block, since = inferred.block, inferred.since
    from_user = block.source in CONVERSATION
    record = History("constraint", inferred.text, False, block.name, since.lane, from_user=from_user)
    record.note(since, Observation(Status.VERBATIM, section=block.name))
    return record

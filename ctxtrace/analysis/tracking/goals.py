"""Tracks the goal of a lane: the declared one, or else the request in hand."""

from collections.abc import Sequence

from ctxtrace.analysis.tracking.conversations import asks, new_messages, openings_of, taken_back
from ctxtrace.analysis.tracking.history import History, Tracker
from ctxtrace.analysis.tracking.in_hand import InHand
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.analysis.tracking.position import Layout
from ctxtrace.matcher.lexical.goal import Goal
from ctxtrace.model import Block, Source, Step
from ctxtrace.traces.tally import Tallier

_MIN_SHARE_TO_RESTATE = 0.4
"""The share of a goal's key terms that a request or a summary must hold to restate it."""


class Goals:
    """Tracks the goals of one lane. Call `advance` with every step, in order."""

    def __init__(self, lane: Sequence[Step]) -> None:
        self._openings = openings_of(lane)
        self.opening = lane[0]
        """The first step of the present conversation."""
        self.layout, self._layouts = Layout(), Tallier(Layout, Layout.add)
        self.requests: dict[Block, Tracker] = {}
        """The requests of the present conversation that have been in hand, each with its tracker."""
        self.in_hand = InHand()
        self.last_request: Block | None = None
        """The latest request of the present conversation, whether or not it sets work."""
        self.declared: Tracker | None = None
        self.current: list[Tracker] = []
        """The goals that apply at the latest step."""
        self.records: dict[History, None] = {}
        """The history of every goal that has applied, as an ordered set."""

    def advance(self, step: Step) -> None:
        """Decides which goals apply at this step, and advances their trackers."""
        if step in self._openings:
            self.opening, self.requests, self.last_request = step, {}, None
            self.in_hand = InHand()
        self.layout = self._layouts.at(step)
        goal = (step.declared.goal or "").strip()
        if goal != (self.declared.record.text if self.declared else ""):
            self.declared = self._new_tracker(goal, step) if goal else None
        self._update_requests(step)
        inferred = [self.requests[request] for request in self.in_hand.requests]
        before = self.current
        self.current = [self.declared] if self.declared else inferred
        for tracker in before:
            if tracker not in self.current:
                tracker.record.note(step, None)
        for tracker in self.current:
            if tracker not in before:
                tracker.locator.forget()
                tracker.broken_at = None
                self.records[tracker.record] = None
            tracker.advance(step)

    def _update_requests(self, step: Step) -> None:
        """Drops the requests that the user took back, and adds the new ones."""
        if withdrawn := taken_back(step):
            self.requests = {
                old: tracker for old, tracker in self.requests.items() if old.key not in withdrawn
            }
            self.in_hand.forget(withdrawn)
        for block, reply in new_messages(step, first=step is self.opening):
            if block.is_request:
                self.in_hand.note_message(block, reply)
                self.last_request = block if asks(block) else self.last_request
            elif reply:
                self.in_hand.note_notification(reply)
            if block in self.in_hand.requests:
                self.requests.pop(block, None)
                self.requests[block] = self._new_tracker(block.text, step, block)

    def _new_tracker(self, text: str, step: Step, request: Block | None = None) -> Tracker:
        """A tracker for a goal that was inferred from `request`, or declared if that is None."""
        locator = Locator(Goal(text, strict=not request), _MIN_SHARE_TO_RESTATE, last_kept_in=request)
        # A declared goal that no request sets is meant to be found in the prompt.
        if request or any(block.is_request and Goal(text).find(block.text).kept for block in step.blocks):
            locator.prompt = [block for block in self.layout.setup if block.source is Source.SYSTEM]
        origin = request.name if request else "application"
        history = History("goal", text, not request, origin, step.lane, from_user=bool(request))
        return Tracker(locator, history)

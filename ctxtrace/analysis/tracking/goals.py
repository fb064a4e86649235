"""Following the goal along a lane: the declared one, else the opening request and the latest."""

from collections.abc import Sequence

from ctxtrace.analysis.tracking.conversations import conversations, new_requests, taken_back
from ctxtrace.analysis.tracking.history import History, Tracker
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.analysis.tracking.position import Layout
from ctxtrace.matcher.intent import is_substantive
from ctxtrace.matcher.lexical.goal import Goal
from ctxtrace.model import Block, Source, Step

RESTATED = 0.4
"""The share of a goal's key terms that a request or a summary must hold to restate it."""


class Goals:
    """To be advanced through every step of the lane, in order."""

    def __init__(self, lane: Sequence[Step]) -> None:
        self._openings = {steps[0] for steps in conversations(lane)}
        self.opening = lane[0]
        """The first step of the present conversation."""
        self.layout = Layout()
        self.requests: list[tuple[Block, Tracker]] = []
        """The opening request and the substantive ones after it."""
        self.last_said: Block | None = None
        self.declared: Tracker | None = None
        self.current: list[Tracker] = []
        self.records: dict[History, None] = {}

    def advance(self, step: Step) -> None:
        if step in self._openings:
            self.opening, self.requests, self.last_said = step, [], None
        self.layout.advance(step)
        goal = (step.declared.goal or "").strip()
        if goal != (self.declared.record.text if self.declared else ""):
            self.declared = self._trail(goal, step) if goal else None
        self._listen(step)
        ends = dict.fromkeys(tracker for _, tracker in self.requests[:1] + self.requests[-1:])
        before, self.current = self.current, [self.declared] if self.declared else list(ends)
        for tracker in before:
            if tracker not in self.current:
                tracker.record.note(step, None)
        for tracker in self.current:
            if tracker not in before:
                tracker.locator.forget()
                tracker.broken_at = self.records[tracker.record] = None
            tracker.advance(step)

    def _listen(self, step: Step) -> None:
        if forgotten := taken_back(step):
            self.requests = [request for request in self.requests if request[0].key not in forgotten]
        for block in new_requests(step, first=step is self.opening):
            self.last_said = block
            if is_substantive(block.text, after=self.layout.reply_before(block) if self.requests else None):
                self.requests.append((block, self._trail(block.text, step, block)))

    def _trail(self, text: str, step: Step, request: Block | None = None) -> Tracker:
        locator = Locator(Goal(text), RESTATED, last_kept_in=request)
        # A declared goal that no request sets is meant to be found in the prompt.
        if request or any(block.is_request and Goal(text).find(block.text).kept for block in step.blocks):
            locator.prompt = [block for block in self.layout.setup if block.source is Source.SYSTEM]
        origin = request.name if request else "application"
        return Tracker(
            locator, History("goal", text, not request, origin, step.lane, from_user=bool(request))
        )

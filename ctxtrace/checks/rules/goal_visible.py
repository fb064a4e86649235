"""The rule `goal-visible`: the goal is lost or buried, or the user's latest request is gone."""

from collections.abc import Sequence
from functools import cache

from ctxtrace.analysis.losses import cause_of_loss, withheld
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import Observation, Status, Tracker
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.subjects import statement_subject
from ctxtrace.model import SETUP, Block, Source, Step, Trace

DEPTH = Threshold("depth", 2000, "The tokens that lie on each side of a buried goal.")
MIDDLE = Threshold("middle", 0.6, "The middle share of the conversation, in which a goal is buried.")

QUESTION = "Is the goal still in view?"
EXPLANATION = """\
Follows the goal from step to step: the one declared with `goal=`, or else the person's opening request and
their latest substantive one. Tool output, harness reminders, summaries and "go on" are not requests. It is an
error when a declared goal is neither there nor restated, or when every request is gone and no summary stands
in their place. It is a warning when an inferred goal has left and nothing restates it, or when an older
request stands last because a newer one was dropped. A goal whose only mention is in the middle 60% of the
conversation, with over 2,000 tokens on each side, is buried: a warning if declared, else info.

An agent that cannot see its goal drifts, or goes back to a task that it has finished.

Known false alarms: a goal restated in wholly different words, and an opening request that was finished long
before it was trimmed. Declare `goal=`, or a new `task=` for each new task, to settle both."""

_PIN = "Pin the request, or restate it in the summary."


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        judge = _GoalJudge(Goals(lane), notes)
        for step in lane:
            judge.advance(step)


class _GoalJudge:
    """Judges the goals of one lane, step by step."""

    def __init__(self, goals: Goals, notes: RuleResults) -> None:
        self.goals, self.notes = goals, notes
        self.stand_in: Block | None = None
        """The block that restates a request which was removed. See `_has_stand_in`."""
        self.declared_subject = cache(statement_subject)

    def advance(self, step: Step) -> None:
        """Report what is wrong with the goals at this step."""
        goals, notes = self.goals, self.notes
        goals.advance(step)
        may_miss_request = not goals.declared and any(block.source not in SETUP for block in step.withheld)
        if (may_miss_request and withheld(goals.opening)) or (not goals.current and withheld(step)):
            notes.unknown(step, withheld(step))
        elif goals.current or goals.last_request:
            notes.passed(step)
        self._judge_loss(step)
        for tracker in goals.current:
            if tracker.locator.match.kept:
                self._judge_burial(step, tracker)

    def _judge_loss(self, step: Step) -> None:
        """Report the first that is lost of: the declared goal, all requests, the newest, an inferred goal."""
        observed = [(tracker, tracker.record.now) for tracker in self.goals.current if tracker.record.now]
        if why := next((now.why for _, now in observed if now.state is Status.UNKNOWN), ""):
            self.notes.unknown(step, why)
            return
        lost = next(((tracker, now) for tracker, now in observed if tracker.broken_at), None)
        checks_requests = not (lost and self.goals.declared) and not withheld(step)
        if checks_requests and (self._judge_no_request(step) or self._judge_stale_request(step)):
            return
        if lost:
            self._report_lost(step, *lost)

    def _judge_no_request(self, step: Step) -> bool:
        """Report a context with no request left and nothing in their place. Returns whether it did."""
        goals, layout = self.goals, self.goals.layout
        if not goals.last_request or layout.has_summary or layout.last_request:
            return False
        request = goals.requests[-1][0] if goals.requests else goals.last_request
        if any(request.text.strip() in block.text for block in layout.setup) or self._has_stand_in(step):
            return False
        self.notes.found(
            step,
            (goals.opening.number, "no request"),
            Severity.ERROR,
            [About("no request left")],
            section=request.name,
            message=f"No request from the user is left after {cause_of_loss(step)}.",
            evidence=f'"{excerpt(request.text)}"',
            hint="Never trim the last user message: drop old tool results, or summarise.",
            quotes=[request.text],
        )
        return True

    def _has_stand_in(self, step: Step) -> bool:
        """Whether the context holds a summary that is not labelled as one, and so is not of that source.

        That is a block which came in as others left, and restates the first or the latest request. It must
        be the first turn of the conversation, system text or memory.
        """
        locators = [tracker.locator for _, tracker in self.goals.requests[:1] + self.goals.requests[-1:]]
        openers = [block for block in self.goals.layout.conversation[:1] if block.source is Source.HISTORY]
        if self.stand_in and any(block.key == self.stand_in.key for block in step.left):
            self.stand_in = None
        if step.left:
            for block in step.entered:
                may_summarise = block.source in (Source.SYSTEM, Source.MEMORY) or block in openers
                if may_summarise and any(locator.match_in(block).kept for locator in locators):
                    self.stand_in = block
        return self.stand_in is not None

    def _judge_stale_request(self, step: Step) -> bool:
        """Report an older request that stands last because the newest is gone. Returns whether it did."""
        requests, last = self.goals.requests, self.goals.layout.last_request
        if len(requests) < 2 or not last:
            return False
        newer, locator = requests[-1][0], requests[-1][1].locator
        if last.key == newer.key or not any(last.key == old.key for old, _ in requests):
            return False
        stand_ins = (block for block in step.blocks if block.role != "assistant" and block.key != last.key)
        if any(locator.match_in(block).kept for block in stand_ins) or locator.blind_spot(step):
            return False
        self.notes.found(
            step,
            newer.key,
            Severity.WARNING,
            [About("older request last")],
            section=last.name,
            message=f"An older request stands last: the newer one was lost in {cause_of_loss(step, newer)}.",
            evidence=f'"{excerpt(newer.text)}" is gone, and "{excerpt(last.text)}" stands last',
            hint="Keep the newest request, or the model may do the finished one again.",
            quotes=[newer.text, last.text],
        )
        return True

    def _report_lost(self, step: Step, tracker: Tracker, observation: Observation) -> None:
        """Report a goal that has left the context, or a declared one that was never in it."""
        declared, role = tracker.record.declared, self._role(tracker)
        if tracker.dropped:
            message = f"The {role} was left out with {observation.why}."
        elif observation.why:
            message = f"The {role} was lost in {observation.why}, and nothing restates it."
        else:
            message = f"The {role} is not in the context."
        kind = "never sent" if declared and not observation.why else "lost"
        nearest = f' (nearest: "{excerpt(observation.left)}")' if observation.left else ""
        self.notes.found(
            step,
            (tracker, tracker.broken_at),
            Severity.ERROR if declared else Severity.WARNING,
            [About(kind, self._subject(tracker, step))],
            section=tracker.locator.section_name,
            message=message,
            evidence=f'"{excerpt(tracker.record.text)}"{nearest}',
            hint=_PIN if observation.why else "Put the goal in the prompt: declaring it does not send it.",
            quotes=[tracker.record.text, observation.left],
        )

    def _role(self, tracker: Tracker) -> str:
        """What a message calls the goal."""
        if tracker.record.declared:
            return "declared goal"
        return "opening request" if tracker is self.goals.current[0] else "latest request"

    def _subject(self, tracker: Tracker, step: Step) -> str:
        """The goal's subject. For an inferred goal it is the role, since which request is lost varies."""
        if tracker.record.declared:
            return self.declared_subject(tracker.record, step.trace)
        return self._role(tracker)

    def _judge_burial(self, step: Step, tracker: Tracker) -> None:
        """Report a goal that is only mentioned deep in the middle. Inferred goals share one finding."""
        notes, locator, declared = self.notes, tracker.locator, tracker.record.declared
        if depths := self.goals.layout.burial(locator, notes.limit(DEPTH), notes.limit(MIDDLE)):
            notes.found(
                step,
                ("buried", tracker if declared else None),
                Severity.WARNING if declared else Severity.INFO,
                [About("buried", self._subject(tracker, step))],
                section=locator.section_name,
                message="The goal is buried, with {:,} tokens before it and {:,} after.".format(*depths),
                evidence=f'"{excerpt(locator.match.quote)}"',
                hint="Repeat it near the end of the context.",
                quotes=[locator.match.quote],
            )


RULE = Rule("goal-visible", QUESTION, EXPLANATION, _judge, Severity.ERROR, (DEPTH, MIDDLE))

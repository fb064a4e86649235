"""The rule `goal-visible`: the goal is lost or buried, or the user's latest request is gone."""

from collections.abc import Sequence
from functools import cache

from ctxtrace.analysis.losses import cause_of_loss, withheld
from ctxtrace.analysis.tracking.conversations import asks
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import Observation, Status, Tracker
from ctxtrace.analysis.tracking.left_out import has_full_summary
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.subjects import statement_subject
from ctxtrace.model import CONVERSATION, DATA, SETUP, Block, Source, Step, Trace
from ctxtrace.traces.contradiction import OVERSTATED, is_overstated
from ctxtrace.traces.same_agent import may_be_another_agent

DEPTH = Threshold("depth", 2000, "The tokens that lie on each side of a buried goal.")
MIDDLE = Threshold("middle", 0.6, "The middle share of the conversation, in which a goal is buried.")

QUESTION = "Is the goal still in view?"
EXPLANATION = """\
Follows the goal from step to step: the one declared with `goal=`, or else the request in hand. A request
stays in hand while later turns depend on it: the model is still at work, or the user has only said "go
on", answered its questions or added details. It is let go once it is answered and the talk has moved on.
Tool output, summaries and a harness's notifications are not requests.

It is an error when next to nothing is left of a declared goal, or when a model in mid-work has lost every
request and nothing came in their place. It is a warning when a summary has only part of a declared goal,
when a goal comes back with another name, noun or figure, when the request in hand has left and nothing
restates it, or when an older request stands last because that one was dropped. A goal whose only mention is
in the middle 60% of the conversation, with over 2,000 tokens on each side, is buried: a warning if declared,
else info. The loss of an undeclared request is info too if a summary of 5,000 characters or more took its
place. The verdict is `unknown` where the server holds the history, a log has only a call's newest messages,
or the summary is in another language.

An agent that cannot see its goal drifts, or goes back to a task that it has finished.

Known false alarms: a goal restated in wholly different words, and a job that the user dropped without a
word while the model was still asking about it. Declare `goal=`, or a new `task=` for each new task, to
settle both."""

_PIN = "Pin the request, or restate it in the summary."
_MAY_STAND_IN = (Source.SYSTEM, Source.MEMORY, Source.PROFILE)
"""The sources in which an application may restate a request in words that are not recognised."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        if _is_short_and_whole(lane, notes.limit(DEPTH)):
            notes.passed(*lane)
            continue
        judge = _GoalJudge(Goals(lane), notes)
        for step in lane:
            judge.advance(step)


def _is_short_and_whole(lane: Sequence[Step], depth: int) -> bool:
    """Whether a lane is one conversation that opens with a request, only grows, and is too short to bury it.

    No inferred goal can be out of view there. Most chats are so, and working out their goals is slow.
    """
    tokens = 0
    for step in lane:
        has_grown = step.appended is not None and not step.stands_alone
        if step.declared.goal or step.withheld or step.declared.task != lane[0].declared.task:
            return False
        tokens += sum(step.sizes[block] for block in step.to_scan if block.source not in SETUP)
        if tokens > 2 * depth or not (has_grown or step is lane[0]):
            return False
    return any(map(asks, lane[0].blocks))


def _logs_only_new_turns(step: Step) -> bool:
    """Whether a log seems to leave out a step's history, as spans do when the server holds that.

    The step then keeps no turn of the step before, and has no summary. A trim can do that too, so it must
    also lack the model's own turn, or be billed for more text that the log does not show.
    """
    origin, before = step.trace.run.origin, step.previous
    if origin.is_verbatim or not before:
        return False
    conversation = [block for block in step.blocks if block.source in CONVERSATION]
    if any(block.source is Source.SUMMARY or block not in step.entered for block in conversation):
        return False
    has_more_unseen = step.sources.get(Source.UNSEEN, 0) > before.sources.get(Source.UNSEEN, 0)
    return has_more_unseen or not any(block.role == "assistant" for block in conversation)


class _GoalJudge:
    """Judges the goals of one lane, step by step."""

    def __init__(self, goals: Goals, notes: RuleResults) -> None:
        self.goals, self.notes = goals, notes
        self.cut_at: Step | None = None
        """The step since which the context has had no request. None while it has one."""
        self.declared_subject = cache(statement_subject)

    def advance(self, step: Step) -> None:
        """Report what is wrong with the goals at this step."""
        goals, notes = self.goals, self.notes
        goals.advance(step)
        self.cut_at = None if goals.layout.last_request else self.cut_at or step
        if goals.current and self.cut_at and _logs_only_new_turns(self.cut_at):
            notes.unknown(step, "The log holds only this call's newest messages.")
            return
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
        """Report a model in mid-work with no request left and nothing in their place. Returns whether it did.

        It is only a warning if some older text restates the request, or one that may stand for it came.
        """
        goals, layout = self.goals, self.goals.layout
        in_hand = goals.in_hand.requests
        if not (in_hand and self.cut_at) or layout.has_summary:
            return False
        if layout.conversation and layout.conversation[-1].is_request:
            return False
        request = in_hand[-1]
        locator = goals.requests[request].locator
        holders = [
            block for block in step.blocks if block.source not in DATA and locator.match_in(block).kept
        ]
        if any(self._pins(block, request) for block in holders):
            return False
        has_other_text = any(block.source in _MAY_STAND_IN for block in self.cut_at.entered)
        is_doubtful = holders or has_other_text or may_be_another_agent(self.cut_at)
        self.notes.found(
            step,
            (goals.opening.number, "no request"),
            Severity.WARNING if is_doubtful else Severity.ERROR,
            [About("no request left")],
            section=request.name,
            message=f"No request from the user is left after {cause_of_loss(self.cut_at)}.",
            evidence=f'"{excerpt(request.text)}"',
            hint="Never trim the last user message: drop old tool results, or summarise.",
            quotes=[request.text],
        )
        return True

    def _pins(self, holder: Block, request: Block) -> bool:
        """Whether a block that restates the request is there to keep it: it quotes it, or came as it left."""
        before = self.cut_at.previous if self.cut_at else None
        is_new = before is None or all(holder.key != old.key for old in before.blocks)
        return holder.role != "assistant" and (is_new or request.text.strip() in holder.text)

    def _judge_stale_request(self, step: Step) -> bool:
        """Report an older request that stands last as the one in hand is gone. Returns whether it did."""
        requests, in_hand, last = (
            self.goals.requests,
            self.goals.in_hand.requests,
            self.goals.layout.last_request,
        )
        if not (in_hand and last) or last.key == in_hand[-1].key:
            return False
        newer, locator = in_hand[-1], requests[in_hand[-1]].locator
        if not any(last.key == old.key for old in requests):
            return False
        others = (block for block in step.blocks if block.role != "assistant" and block.key != last.key)
        if any(locator.match_in(block).kept for block in others) or locator.blind_spot(step):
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
        elif observation.why and observation.state is Status.ALTERED:
            message = f"The {role} seems altered in {observation.why}."
        elif observation.why:
            message = f"The {role} was lost in {observation.why}, and nothing restates it."
        else:
            message = f"The {role} is not in the context."
        kind = "never sent" if declared and not observation.why else "lost"
        severity = Severity.ERROR if declared and observation.certain else Severity.WARNING
        may_be_carried_on = tracker.broken_at and has_full_summary(tracker.broken_at)
        if not declared and observation.state is not Status.ALTERED and may_be_carried_on:
            severity = Severity.INFO
        nearest = f' (nearest: "{excerpt(observation.left)}")' if observation.left else ""
        self.notes.found(
            step,
            (tracker, tracker.broken_at),
            severity,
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
        is_first = tracker is next(iter(self.goals.requests.values()))
        if is_first or (tracker is self.goals.current[0] and len(self.goals.current) > 1):
            return "opening request"
        return "latest request"

    def _subject(self, tracker: Tracker, step: Step) -> str:
        """The goal's subject. For an inferred goal it is the role, since which request is lost varies."""
        if tracker.record.declared:
            return self.declared_subject(tracker.record, step.trace)
        return self._role(tracker)

    def _judge_burial(self, step: Step, tracker: Tracker) -> None:
        """Report a goal that is only mentioned deep in the middle. Inferred goals share one finding."""
        notes, locator, declared = self.notes, tracker.locator, tracker.record.declared
        if depths := self.goals.layout.burial(locator, notes.limit(DEPTH), notes.limit(MIDDLE)):
            if declared and is_overstated(step):
                notes.unknown(step, OVERSTATED)
                return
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

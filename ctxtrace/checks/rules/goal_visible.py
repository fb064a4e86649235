"""Can the model still see what it is meant to do?"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.losses import cause_of_loss, withheld
from ctxtrace.analysis.tracking.goals import Goals
from ctxtrace.analysis.tracking.history import Observation, Status, Tracker
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.subjects import statement_subject
from ctxtrace.model import SETUP, Block, Source, Step, Trace

DEPTH = Threshold("depth", 2000, "The tokens that lie on each side of a buried goal.")
MIDDLE = Threshold("middle", 0.6, "The middle share of the conversation, in which a goal is buried.")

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


def judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        judgement = _Judgement(notes, Goals(lane))
        for step in lane:
            judgement.judge(step)


@dataclass
class _Judgement:
    notes: RuleResults
    goals: Goals
    stand_in: Block | None = None
    subjects: dict[Tracker, str] = field(default_factory=dict)

    def judge(self, step: Step) -> None:
        goals, notes = self.goals, self.notes
        goals.advance(step)
        starts_unseen = not goals.declared and any(block.source not in SETUP for block in step.withheld)
        if (starts_unseen and withheld(goals.opening)) or (not goals.current and withheld(step)):
            notes.unknown(step, withheld(step))
        elif goals.current or goals.last_said:
            notes.passed(step)
        readings = [(tracker, tracker.record.now) for tracker in goals.current if tracker.record.now]
        lost = next(((tracker, now) for tracker, now in readings if tracker.broken_at), None)
        if why := next((now.why for _, now in readings if now.state is Status.UNKNOWN), ""):
            notes.unknown(step, why)
        elif lost and goals.declared:
            self._report_lost(step, *lost)
        else:
            explained = not withheld(step) and (
                self._judge_no_request(step) or self._judge_stale_request(step)
            )
            if lost and not explained:
                self._report_lost(step, *lost)
        for tracker in goals.current:
            if tracker.locator.match.kept:
                self._judge_burial(step, tracker)

    def _judge_no_request(self, step: Step) -> bool:
        goals, layout = self.goals, self.goals.layout
        if not goals.last_said or layout.has_summary or layout.last_request:
            return False
        request = goals.requests[-1][0] if goals.requests else goals.last_said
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
        """A summary with no heading: it restates a request, and opens the conversation in its place."""
        locators = [tracker.locator for _, tracker in self.goals.requests[:1] + self.goals.requests[-1:]]
        openers = [block for block in self.goals.layout.talk[:1] if block.source is Source.HISTORY]
        if self.stand_in and any(block.key == self.stand_in.key for block in step.left):
            self.stand_in = None
        for block in step.entered if step.left else ():
            if block.source in (Source.SYSTEM, Source.MEMORY) or block in openers:
                self.stand_in = (
                    block if any(locator.within(block).kept for locator in locators) else self.stand_in
                )
        return self.stand_in is not None

    def _judge_stale_request(self, step: Step) -> bool:
        requests, last = self.goals.requests, self.goals.layout.last_request
        if len(requests) < 2 or not last:
            return False
        newer, locator = requests[-1][0], requests[-1][1].locator
        if last.key == newer.key or not any(last.key == old.key for old, _ in requests):
            return False
        stand_ins = (block for block in step.blocks if block.role != "assistant" and block.key != last.key)
        if any(locator.within(block).kept for block in stand_ins) or locator.blind_spot(step):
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

    def _report_lost(self, step: Step, tracker: Tracker, reading: Observation) -> None:
        declared, role = tracker.record.declared, self._role(tracker)
        subject = f"The {role}"
        if tracker.dropped:
            message = f"{subject} was left out with {reading.why}."
        elif reading.why:
            message = f"{subject} was lost in {reading.why}, and nothing restates it."
        else:
            message = f"{subject} is not in the context."
        nearest = f' (nearest: "{excerpt(reading.left)}")' if reading.left else ""
        self.notes.found(
            step,
            (tracker, tracker.broken_at),
            Severity.ERROR if declared else Severity.WARNING,
            [About("never sent" if declared and not reading.why else "lost", self._subject(tracker, step))],
            section=tracker.locator.section_name,
            message=message,
            evidence=f'"{excerpt(tracker.record.text)}"{nearest}',
            hint=_PIN if reading.why else "Put the goal in the prompt: declaring it does not send it.",
            quotes=[tracker.record.text, reading.left],
        )

    def _role(self, tracker: Tracker) -> str:
        if tracker.record.declared:
            return "declared goal"
        return "opening request" if tracker is self.goals.current[0] else "latest request"

    def _subject(self, tracker: Tracker, step: Step) -> str:
        """An inferred goal goes by its role: which request a trim happens to take differs from run to run."""
        if not tracker.record.declared:
            return self._role(tracker)
        if tracker not in self.subjects:
            self.subjects[tracker] = statement_subject(tracker.record, step)
        return self.subjects[tracker]

    def _judge_burial(self, step: Step, tracker: Tracker) -> None:
        notes, locator, declared = self.notes, tracker.locator, tracker.record.declared
        if depths := self.goals.layout.burial(locator, notes.limit(DEPTH), notes.limit(MIDDLE)):
            notes.found(
                step,
                ("buried", declared and tracker),
                Severity.WARNING if declared else Severity.INFO,
                [About("buried", self._subject(tracker, step))],
                section=locator.section_name,
                message="The goal is buried, with {:,} tokens before it and {:,} after.".format(*depths),
                evidence=f'"{excerpt(locator.match.quote)}"',
                hint="Repeat it near the end of the context.",
                quotes=[locator.match.quote],
            )


RULE = Rule("goal-visible", "Is the goal still in view?", EXPLANATION, judge, Severity.ERROR, (DEPTH, MIDDLE))

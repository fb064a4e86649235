"""Can the model still see what it is meant to do?"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.followed import Fate, Reading, Trail
from ctxtrace.analysis.goals import Goals
from ctxtrace.analysis.tracking import cause_of_loss, withheld
from ctxtrace.checks.rule import About, Notes, Rule, Severity, Threshold, excerpt, lanes_of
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


def judge(traces: Sequence[Trace], notes: Notes) -> None:
    for lane in lanes_of(traces):
        judgement = _Judgement(notes, Goals(lane))
        for step in lane:
            judgement.judge(step)


@dataclass
class _Judgement:
    notes: Notes
    goals: Goals
    stand_in: Block | None = None
    subjects: dict[Trail, str] = field(default_factory=dict)

    def judge(self, step: Step) -> None:
        goals, notes = self.goals, self.notes
        goals.advance(step)
        starts_unseen = not goals.declared and any(block.source not in SETUP for block in step.withheld)
        if (starts_unseen and withheld(goals.opening)) or (not goals.current and withheld(step)):
            notes.unknown(step, withheld(step))
        elif goals.current or goals.last_said:
            notes.passed(step)
        readings = [(trail, trail.record.now) for trail in goals.current if trail.record.now]
        lost = next(((trail, now) for trail, now in readings if trail.broken_at), None)
        if why := next((now.why for _, now in readings if now.state is Fate.UNKNOWN), ""):
            notes.unknown(step, why)
        elif lost and goals.declared:
            self._report_lost(step, *lost)
        else:
            explained = not withheld(step) and (
                self._judge_no_request(step) or self._judge_stale_request(step)
            )
            if lost and not explained:
                self._report_lost(step, *lost)
        for trail in goals.current:
            if trail.watch.match.kept:
                self._judge_burial(step, trail)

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
        watches = [trail.watch for _, trail in self.goals.requests[:1] + self.goals.requests[-1:]]
        openers = [block for block in self.goals.layout.talk[:1] if block.source is Source.HISTORY]
        if self.stand_in and any(block.key == self.stand_in.key for block in step.left):
            self.stand_in = None
        for block in step.entered if step.left else ():
            if block.source in (Source.SYSTEM, Source.MEMORY) or block in openers:
                self.stand_in = block if any(watch.within(block).kept for watch in watches) else self.stand_in
        return self.stand_in is not None

    def _judge_stale_request(self, step: Step) -> bool:
        requests, last = self.goals.requests, self.goals.layout.last_request
        if len(requests) < 2 or not last:
            return False
        newer, watch = requests[-1][0], requests[-1][1].watch
        if last.key == newer.key or not any(last.key == old.key for old, _ in requests):
            return False
        stand_ins = (block for block in step.blocks if block.role != "assistant" and block.key != last.key)
        if any(watch.within(block).kept for block in stand_ins) or watch.blind_spot(step):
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

    def _report_lost(self, step: Step, trail: Trail, reading: Reading) -> None:
        declared, role = trail.record.declared, self._role(trail)
        subject = f"The {role}"
        if trail.dropped:
            message = f"{subject} was left out with {reading.why}."
        elif reading.why:
            message = f"{subject} was lost in {reading.why}, and nothing restates it."
        else:
            message = f"{subject} is not in the context."
        nearest = f' (nearest: "{excerpt(reading.left)}")' if reading.left else ""
        self.notes.found(
            step,
            (trail, trail.broken_at),
            Severity.ERROR if declared else Severity.WARNING,
            [About("never sent" if declared and not reading.why else "lost", self._subject(trail, step))],
            section=trail.watch.home,
            message=message,
            evidence=f'"{excerpt(trail.record.text)}"{nearest}',
            hint=_PIN if reading.why else "Put the goal in the prompt: declaring it does not send it.",
            quotes=[trail.record.text, reading.left],
        )

    def _role(self, trail: Trail) -> str:
        if trail.record.declared:
            return "declared goal"
        return "opening request" if trail is self.goals.current[0] else "latest request"

    def _subject(self, trail: Trail, step: Step) -> str:
        """An inferred goal goes by its role: which request a trim happens to take differs from run to run."""
        if not trail.record.declared:
            return self._role(trail)
        if trail not in self.subjects:
            self.subjects[trail] = statement_subject(trail.record, step)
        return self.subjects[trail]

    def _judge_burial(self, step: Step, trail: Trail) -> None:
        notes, watch, declared = self.notes, trail.watch, trail.record.declared
        if depths := self.goals.layout.burial(watch, notes.limit(DEPTH), notes.limit(MIDDLE)):
            notes.found(
                step,
                ("buried", declared and trail),
                Severity.WARNING if declared else Severity.INFO,
                [About("buried", self._subject(trail, step))],
                section=watch.home,
                message="The goal is buried, with {:,} tokens before it and {:,} after.".format(*depths),
                evidence=f'"{excerpt(watch.match.quote)}"',
                hint="Repeat it near the end of the context.",
                quotes=[watch.match.quote],
            )


RULE = Rule("goal-visible", "Is the goal still in view?", EXPLANATION, judge, Severity.ERROR, (DEPTH, MIDDLE))

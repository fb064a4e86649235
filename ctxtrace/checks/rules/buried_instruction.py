"""Does what matters most stand where the model reads best?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from ctxtrace.analysis.losses import withheld
from ctxtrace.analysis.metrics.retrieval_scores import Scored, rankings_in
from ctxtrace.analysis.tracking.constraints import Declared, lanes_with
from ctxtrace.analysis.tracking.history import Tracker
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.analysis.tracking.position import Layout
from ctxtrace.checks.rule import About, Description, Rule, RuleResults, Severity, Threshold, excerpt
from ctxtrace.checks.subjects import statement_subject
from ctxtrace.model import TURNS, Source, Step, Trace

DEPTH = Threshold("depth", 2000, "The tokens that lie on each side of a buried constraint.")
MIDDLE = Threshold("middle", 0.6, "The middle share of a conversation or a list, in which things are buried.")
PROMPT = Threshold("prompt_tokens", 2000, "The size from which a system prompt is long.")
TAIL = Threshold("tail", 0.2, "The share of a long system prompt that is its end.")
QUOTED = 3
"""The most constraints that one finding quotes."""

EXPLANATION = """\
Finds a declared constraint whose only mention is in the middle 60% of the conversation, with over 2,000
tokens on each side (a warning). As info, it finds a declared constraint that first comes in the last fifth of
a system prompt of 2,000 tokens or more, and scored passages whose best one sits in the middle of the list.
Scores are read from a passage's `score`, or from a label in its text such as `(score: 0.82)`.

Models tend to use the start and the end of a long context better than its middle, so an instruction can be
present and still be overlooked.

Known false alarms: a constraint that is repeated in wholly different words, passages that are kept in their
document's order on purpose, and scores that are distances, where the lowest is the best."""


def judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        for lane, settings in lanes_with(trace, notes.setup.constraints):
            _judge_passages(lane, notes)
            if settings or any(step.declared.constraints for step in lane):
                placement = _Placement(notes, Declared(lane, settings))
                for step in lane:
                    placement.judge(step)


@dataclass
class _Placement:
    notes: RuleResults
    declared: Declared
    layout: Layout = field(default_factory=Layout)
    first_found: dict[tuple[Tracker, Severity], int] = field(default_factory=dict)
    """Constraints that are first found at one step make one finding."""
    in_prompt: dict[Tracker, tuple[int, int] | None] = field(default_factory=dict)
    subjects: dict[Tracker, str] = field(default_factory=dict)

    def judge(self, step: Step) -> None:
        notes = self.notes
        self.declared.advance(step)
        self.layout.advance(step)
        if step.appended is None:
            self.in_prompt.clear()
        buried, late = {}, {}
        for tracker in self.declared.trackers.values():
            if not tracker.locator.match.kept:
                continue
            notes.passed(step)
            if depths := self.layout.burial(tracker.locator, notes.limit(DEPTH), notes.limit(MIDDLE)):
                if why := withheld(step):
                    notes.unknown(step, why)
                elif not self.declared.revision_of(tracker):
                    buried[tracker] = "buried, with {:,} tokens before and {:,} after".format(*depths)
            if tracker not in self.in_prompt:
                self.in_prompt[tracker] = _late_in_prompt(tracker.locator, step, notes)
            if place := self.in_prompt[tracker]:
                late[tracker] = "at the end of the system prompt, after {:,} of its {:,} tokens".format(
                    *place
                )
        self._report(
            step, buried, "buried", Severity.WARNING, "Repeat it in the system prompt, or near the end."
        )
        self._report(step, late, "late in the prompt", Severity.INFO, "Move it to the start of the prompt.")

    def _report(
        self, step: Step, places: dict[Tracker, str], kind: str, severity: Severity, hint: str
    ) -> None:
        groups: dict[int, list[Tracker]] = {}
        for tracker in places:
            groups.setdefault(self.first_found.setdefault((tracker, severity), step.number), []).append(
                tracker
            )
        for since, trackers in groups.items():
            count = len(trackers)
            subject = f"{count} declared constraints are" if count > 1 else "A declared constraint is"
            quotes = [f'"{excerpt(tracker.record.text)}"' for tracker in trackers[:QUOTED]]
            self.notes.found(
                step,
                since,
                severity,
                [About(kind, self._subject(tracker, step), tracker.record.text) for tracker in trackers],
                section=trackers[0].locator.section_name,
                message=f"{subject} {places[trackers[0]]}.",
                evidence="\n".join(quotes + [f"and {count - QUOTED} more"] * (count > QUOTED)),
                hint=hint,
                quotes=[trackers[0].record.text],
            )

    def _subject(self, tracker: Tracker, step: Step) -> str:
        if tracker not in self.subjects:
            self.subjects[tracker] = statement_subject(tracker.record, step)
        return self.subjects[tracker]


def _late_in_prompt(locator: Locator, step: Step, notes: RuleResults) -> tuple[int, int] | None:
    """The system prompt's tokens before its first mention and in all, if that mention is in its tail."""
    head = takewhile(lambda block: block.source not in TURNS, step.blocks)
    prompt = [block for block in head if block.source is Source.SYSTEM or block.role == "system"]
    before, total = 0, sum(step.sizes[block] for block in prompt)
    for block in prompt if total >= notes.limit(PROMPT) else ():
        if locator.repeated_in(block):
            before += (
                step.sizes[block] * max(0, block.text.find(locator.within(block).quote)) // len(block.text)
            )
            return (before, total) if before >= (1 - notes.limit(TAIL)) * total else None
        before += step.sizes[block]
    return None


def _judge_passages(lane: Sequence[Step], notes: RuleResults) -> None:
    """One finding for a lane: the fault is in how the application orders them, whatever the question."""
    misplaced: Description | None = None
    has_scores = False
    for step in lane:
        if step.appended is None:
            misplaced, has_scores = None, False
        for ranking in filter(None, rankings_in(step)):
            has_scores, misplaced = True, misplaced or _misplaced(ranking, notes.limit(MIDDLE))
        if has_scores:
            notes.passed(step)
        if misplaced:
            notes.found(
                step, "passages", Severity.INFO, [About("best passage buried")], **misplaced._asdict()
            )


def _misplaced(ranking: list[Scored], middle: float) -> Description | None:
    best, count = max(passage.score for passage in ranking), len(ranking)
    places = [at for at, passage in enumerate(ranking) if passage.score == best]
    if any(at in (0, count - 1) or abs((at + 0.5) / count - 0.5) > middle / 2 for at in places):
        return None
    passage = ranking[places[0]]
    return Description(
        section=passage.name,
        message=f"The best of {count} scored passages is number {places[0] + 1}, in the middle.",
        evidence=f'"{excerpt(passage.text)}" scores {best}, and the first scores {ranking[0].score}',
        hint="Put the best passage first, or last.",
        quotes=[passage.text],
    )


RULE = Rule(
    "buried-instruction",
    "Is a constraint or the best passage buried?",
    EXPLANATION,
    judge,
    Severity.WARNING,
    (DEPTH, MIDDLE, PROMPT, TAIL),
)

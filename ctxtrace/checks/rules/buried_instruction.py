"""The rule `buried-instruction`: a constraint or the best passage stands where models tend to overlook it."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from ctxtrace.analysis.losses import withheld
from ctxtrace.analysis.metrics.retrieval_scores import Scored, rankings_in
from ctxtrace.analysis.tracking.constraints import Declared, lanes_with
from ctxtrace.analysis.tracking.history import Tracker
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.analysis.tracking.position import Layout
from ctxtrace.checks.rule import (
    About,
    Description,
    Rule,
    RuleResults,
    Severity,
    Threshold,
    excerpt,
    first_lines,
)
from ctxtrace.checks.subjects import statement_subject
from ctxtrace.model import TURNS, Source, Step, Trace
from ctxtrace.traces.tally import tallies

DEPTH = Threshold("depth", 2000, "The tokens that lie on each side of a buried constraint.")
MIDDLE = Threshold("middle", 0.6, "The middle share of a conversation or a list, in which things are buried.")
PROMPT = Threshold("prompt_tokens", 2000, "The size from which a system prompt is long.")
TAIL = Threshold("tail", 0.2, "The share of a long system prompt that is its end.")

QUESTION = "Is a constraint or the best passage buried?"
EXPLANATION = """\
Finds a declared constraint whose only mention is in the middle 60% of the conversation, with over 2,000
tokens on each side (a warning). As info, it finds a declared constraint that first comes in the last fifth of
a system prompt of 2,000 tokens or more, and scored passages whose best one sits in the middle of the list.
Scores are read from a passage's `score`, or from a label in its text such as `(score: 0.82)`.

Models tend to use the start and the end of a long context better than its middle, so an instruction can be
present and still be overlooked.

Known false alarms: a constraint that is repeated in wholly different words, passages that are kept in their
document's order on purpose, and scores that are distances, where the lowest is the best."""


_BURIED = ("buried", Severity.WARNING, "Repeat it in the system prompt, or near the end.")
_LATE = ("late in the prompt", Severity.INFO, "Move it to the start of the prompt.")
"""The two faults of a constraint's position, each as its kind, severity and hint."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        for lane, from_settings in lanes_with(trace, notes.config.constraints):
            _judge_passages(lane, notes)
            if from_settings or any(step.declared.constraints for step in lane):
                _judge_constraints(lane, Declared(lane, from_settings), notes)


def _judge_constraints(lane: Sequence[Step], declared: Declared, notes: RuleResults) -> None:
    """Report the declared constraints that are in a step's context, but buried or late in the prompt."""
    subject = cache(statement_subject)
    first_reported: dict[tuple[Tracker, str], int] = {}  # a step number, by constraint and kind of fault
    late_in_prompt: dict[Tracker, str] = {}  # the results of `_late_in_prompt`, while the context only grows

    def report(step: Step, places: dict[Tracker, str], kind: str, severity: Severity, hint: str) -> None:
        """Report badly placed constraints. Those that were first reported at one step make one finding."""
        groups: dict[int, list[Tracker]] = {}
        for tracker in places:
            since = first_reported.setdefault((tracker, kind), step.number)
            groups.setdefault(since, []).append(tracker)
        for since, trackers in groups.items():
            first, count = trackers[0], len(trackers)
            opening = f"{count} declared constraints are" if count > 1 else "A declared constraint is"
            notes.found(
                step,
                since,
                severity,
                [About(kind, subject(each.record, step.trace), each.record.text) for each in trackers],
                section=first.locator.section_name,
                message=f"{opening} {places[first]}.",
                evidence=first_lines([f'"{excerpt(tracker.record.text)}"' for tracker in trackers]),
                hint=hint,
                quotes=[first.record.text],
            )

    for step, layout in tallies(lane, Layout, Layout.add):
        declared.advance(step)
        if step.appended is None:
            late_in_prompt.clear()
        buried, late = {}, {}
        for tracker in declared.trackers.values():
            if not tracker.locator.match.kept:
                continue
            notes.passed(step)
            if depths := layout.burial(tracker.locator, notes.limit(DEPTH), notes.limit(MIDDLE)):
                if why := withheld(step):
                    notes.unknown(step, why)
                elif not declared.revision_of(tracker):
                    buried[tracker] = "buried, with {:,} tokens before and {:,} after".format(*depths)
            if tracker not in late_in_prompt:
                late_in_prompt[tracker] = _late_in_prompt(tracker.locator, step, notes)
            if place := late_in_prompt[tracker]:
                late[tracker] = place
        report(step, buried, *_BURIED)
        report(step, late, *_LATE)


def _late_in_prompt(locator: Locator, step: Step, notes: RuleResults) -> str:
    """Says where a constraint stands, if a long system prompt first mentions it near its end. Else empty."""
    head = takewhile(lambda block: block.source not in TURNS, step.blocks)
    prompt = [block for block in head if block.source is Source.SYSTEM or block.role == "system"]
    before, total = 0, sum(step.sizes[block] for block in prompt)
    if total < notes.limit(PROMPT):
        return ""
    for block in prompt:
        if locator.repeated_in(block):
            offset = max(0, block.text.find(locator.match_in(block).quote))
            before += step.sizes[block] * offset // len(block.text)
            if before < (1 - notes.limit(TAIL)) * total:
                return ""
            return f"at the end of the system prompt, after {before:,} of its {total:,} tokens"
        before += step.sizes[block]
    return ""


def _judge_passages(lane: Sequence[Step], notes: RuleResults) -> None:
    """Report scored passages whose best one is in the middle.

    A lane gets one finding, since the fault is in how the application orders them, whatever the question.
    """
    has_passages = any(block.source is Source.RETRIEVAL for step in lane for block in step.entered)
    if not has_passages and all(step.call.shape != "parts" for step in lane):
        return
    misplaced: Description | None = None
    has_scores = False
    for step in lane:
        if step.appended is None:
            misplaced, has_scores = None, False
        for ranking in filter(None, rankings_in(step)):
            has_scores = True
            misplaced = misplaced or _misplaced(ranking, notes.limit(MIDDLE))
        if has_scores:
            notes.passed(step)
        if misplaced:
            about = [About("best passage buried")]
            notes.found(step, "passages", Severity.INFO, about, **misplaced._asdict())


def _misplaced(ranking: list[Scored], middle: float) -> Description | None:
    """Describe the fault if the best score is only in the `middle` share of the list, as in 0.2, 0.9, 0.4."""
    best, count = max(passage.score for passage in ranking), len(ranking)
    places = [index for index, passage in enumerate(ranking) if passage.score == best]
    if any(index in (0, count - 1) or abs((index + 0.5) / count - 0.5) > middle / 2 for index in places):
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
    QUESTION,
    EXPLANATION,
    _judge,
    Severity.WARNING,
    (DEPTH, MIDDLE, PROMPT, TAIL),
    weighs_history=True,
)

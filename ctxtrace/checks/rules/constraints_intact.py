"""The rule `constraints-intact`: a constraint was altered or lost, or the system prompt vanished."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ctxtrace.analysis.losses import unlogged, withheld
from ctxtrace.analysis.tracking.constraints import MAX_SOUGHT, Constraints, lanes_with
from ctxtrace.analysis.tracking.history import History, Observation, Status, Tracker
from ctxtrace.analysis.tracking.infer_constraints import constraints_in
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.checks.rule import (
    About,
    Description,
    Rule,
    RuleResults,
    Severity,
    Verdict,
    excerpt,
    first_lines,
)
from ctxtrace.checks.subjects import sentence_subject, statement_subject
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.text.sentences import sentences
from ctxtrace.traces.same_agent import may_be_another_agent

QUESTION = "Are the constraints intact?"
EXPLANATION = """\
Follows each constraint from step to step: those declared with `constraints=` or in the settings (which bind
the main agent in every user's lane, but no subagent or side call), and the standing instructions of the user,
the system prompt or a project's instruction file. One is kept if it is there verbatim, or reworded with its
subject, figures and polarity, so that "budget at most 5,000" survives as "budget cap: 5k". If its own
sentence is edited to say otherwise, it is altered, even if the old words remain elsewhere. One that the user
later revised is superseded. A system prompt that vanishes is an error. Where the call may be another
agent's (other tools, or a prompt for another job), that and any other loss is a warning at most.

A declared constraint gives an error only when that is certain: a figure, unit, sign or polarity conflicts,
next to nothing of it is left, or it left and no text came that could restate it. Short of that it *seems*
altered or lost, which is a warning that shows both texts. Such are a duty turned into a wish, a dropped
exception or condition, another object, swapped roles, a reversed order or direction, and a loose rewording.
An inferred constraint gives a warning at most, and a loose rewording of it passes.

A sentence stands if it speaks of every occasion ("Run mypy before each commit", 每次提交前跑测试), or if its
main clause is a ban, a duty, a limit or a way of working ("Use metric units"). A plainer one ("Put the index
last") stands if the model only acknowledged it. What the user types while declining a tool call, or in answer
to a question tool, counts, and so does a decision of theirs that a summary spells out. A limit on what the
user is looking for ("What's a good laptop under $900?") stands while they are still choosing. The loss of a
sentence that may have been carried out ("make sure it's on that board", before the user moved on) is info,
and so is that of one which names no occasion and is a dozen requests old or stands in a long later message.
So is a constraint that leaves the prompt with a change of mode, role or user.

A summary of 5,000 characters or more seldom drops what still stands. What it drops from a request is
therefore info, unless the words say that it lasts ("always", "from now on"), the request is still in hand,
the user has said it twice, a later call names what it forbids, or the summary plainly contradicts it.

Summaries and sliding windows keep the task and shed its conditions, and the model cannot obey what it is no
longer shown. The check says that the wording is present, not that the model will follow it.

Known false alarms: a rewording that shares few words with the original ("no meat" as "vegetarian"), and an
instruction that was meant for one turn. Nothing is inferred from tasks, pasted documents or output, status
notes, examples, a harness's notes or a part of the prompt that is filled afresh for each call. Where a
summary that may hold it is encrypted or in another language, the verdict is `unknown`. In a log without its
system prompt the conversation's constraints are judged, and an info says that the prompt's were not."""

_HINT = "Repeat constraints word for word in a part that is never trimmed or summarised."
_PERHAPS_DONE = "Nothing to do if it was meant for one occasion. If it still stands, say it again."
_NEVER_SENT = "Put the constraint in the prompt: declaring it does not send it."


class _Loss(NamedTuple):
    """The constraints that were altered or lost at one step and make one finding."""

    step: Step
    trackers: list[Tracker]
    severity: Severity
    description: Description

    def still_broken(self) -> list[Tracker]:
        """The constraints that have not come back since, and are still tracked."""
        return [tracker for tracker in self.trackers if tracker.broken_at is self.step and tracker.record.now]


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        for lane, from_settings in lanes_with(trace, notes.config.constraints):
            _judge_constraints(lane, Constraints(lane, from_settings), notes)
            _judge_system_prompt(lane, notes)
        if trace.steps and unlogged(trace.steps[0]):
            _note_missing_prompt(trace, notes)


def _note_missing_prompt(trace: Trace, notes: RuleResults) -> None:
    """Say that a log's system prompt was not checked. If nothing else was, the verdict is `unknown`."""
    first = trace.steps[0]
    if not any(Verdict.PASS in notes.verdicts.get(step, ()) for step in trace.steps):
        for step in trace.steps:
            notes.unknown(step, withheld(step) or unlogged(step))
        return
    notes.found(
        first,
        "no system prompt",
        Severity.INFO,
        [About("system prompt not checked")],
        message="Only the constraints in the conversation were checked.",
        evidence=unlogged(first),
        hint="Record the run with `ctxtrace run` to check the system prompt too.",
    )


def _judge_constraints(lane: Sequence[Step], constraints: Constraints, notes: RuleResults) -> None:
    """Report each loss of constraints at every step until they come back."""
    has_inferred = False
    losses: list[_Loss] = []
    subject = cache(statement_subject)
    for step in lane:
        constraints.advance(step)
        declared = constraints.declared.trackers.values()
        if step in constraints.declared.openings:
            has_inferred = any(map(constraints_in, step.blocks))
        elif not has_inferred:
            has_inferred = any(map(constraints_in, step.entered))
        if withheld(step) and not declared:
            notes.unknown(step, withheld(step))
        elif has_inferred or declared or any(block.is_request for block in step.left):
            notes.passed(step)
        for tracker in (*declared, *constraints.missing.values()):
            if (now := tracker.record.now) and now.state is Status.UNKNOWN:
                notes.unknown(step, now.why)
        lasting = [loss for loss in losses if loss.still_broken()]
        losses = lasting[-MAX_SOUGHT:] + _new_losses(step, constraints)
        for loss in losses:
            broken = [tracker.record for tracker in loss.still_broken()]
            about = [About(_kind(each), subject(each, step.trace), each.text) for each in broken]
            key = loss.step.number, loss.trackers[0]
            notes.found(step, key, loss.severity, about, **loss.description._asdict())


def _new_losses(step: Step, constraints: Constraints) -> list[_Loss]:
    """The losses at this step: one for each declared constraint, and one of each severity for the rest."""
    declared = [tracker for tracker in constraints.declared.trackers.values() if tracker.broken_at is step]
    inferred = [tracker for tracker in constraints.just_broken if not _left_with_prompt(tracker, step)]
    groups = [(Severity.ERROR if tracker.is_certain else Severity.WARNING, [tracker]) for tracker in declared]
    groups.append((Severity.WARNING, [each for each in inferred if each not in constraints.doubtful]))
    losses = [
        _Loss(step, trackers, severity, _describe(trackers)) for severity, trackers in groups if trackers
    ]
    if doubtful := [each for each in inferred if each in constraints.doubtful]:
        losses.append(_Loss(step, doubtful, Severity.INFO, _describe(doubtful)._replace(hint=_PERHAPS_DONE)))
    return losses


def _left_with_prompt(tracker: Tracker, step: Step) -> bool:
    """Whether a constraint went because the whole system prompt did, which is a finding of its own."""
    block = tracker.locator.last_kept_in
    return bool(block and _is_system_prompt(block)) and not _has_system_prompt(step)


def _kind(constraint: History) -> str:
    """The kind of fault, for an identity. It omits the altered wording, which varies from run to run."""
    if constraint.now and constraint.now.state is Status.ALTERED:
        return "altered"
    return "lost" if constraint.now and constraint.now.why else "never sent"


def _describe(trackers: Sequence[Tracker]) -> Description:
    """Describe a loss. It lists altered constraints first, then the user's, then those with a figure."""
    ranked = [(tracker, tracker.record.now) for tracker in trackers if tracker.record.now]
    ranked.sort(key=lambda pair: (pair[1].state is not Status.ALTERED, *pair[0].record.rank))
    (first, observation), count = ranked[0], len(ranked)
    altered = sum(now.state is Status.ALTERED for _, now in ranked)
    subject = "A declared constraint" if first.record.declared else "A constraint"
    opening = f"{count} constraints were" if count > 1 else f"{subject} was"
    if not any(tracker.is_certain for tracker in trackers):
        opening = f"{count} constraints seem" if count > 1 else f"{subject} seems"
    if first.dropped:
        message = f"{opening} left out with {observation.why}."
    elif not observation.why and first.is_certain:
        message = f"{subject} is {'altered' if altered else 'not'} in the context."
    elif not observation.why:
        message = f"{opening} {'altered' if altered else 'not to be'} in the context."
    elif 0 < altered < count:
        message = f"{opening} altered or lost in {observation.why}."
    else:
        message = f"{opening} {'altered' if altered else 'lost'} in {observation.why}."
    return Description(
        section=observation.section if altered else first.locator.section_name,
        message=message,
        evidence=first_lines([_comparison(tracker.record.text, now) for tracker, now in ranked]),
        hint=_HINT if observation.why or altered else _NEVER_SENT,
        quotes=[first.record.text, observation.left],
    )


def _comparison(text: str, observation: Observation) -> str:
    """One line of evidence: a constraint's original text, and what is left of it."""
    original, left = f'"{excerpt(text)}"', f'"{excerpt(observation.left)}"'
    if observation.state is Status.ALTERED:
        return f"{original} is now {left} ({observation.difference})"
    return f"{original} (nearest: {left})" if observation.left else original


def _is_system_prompt(block: Block) -> bool:
    """Whether a block is system text that is not blank and was not sent in a user message."""
    return block.source is Source.SYSTEM and block.role != "user" and bool(block.text.strip())


def _has_system_prompt(step: Step) -> bool:
    return any(map(_is_system_prompt, step.blocks))


def _judge_system_prompt(lane: Sequence[Step], notes: RuleResults) -> None:
    """Report the steps that have no system prompt although an earlier step of the same task had one."""
    vanished: tuple[Block, Step, About] | None = None
    for before, step in pairwise(lane):
        prompt = next(filter(_is_system_prompt, step.left), None)
        if ((vanished or prompt) and _has_system_prompt(step)) or step.declared.task != before.declared.task:
            vanished = None
        elif prompt:
            words = "".join(prompt.text.split())
            moved = any(words in "".join(block.text.split()) for block in step.blocks)
            vanished = None if moved else (prompt, step, _about_prompt(prompt, before))
        if vanished and withheld(step):
            notes.unknown(step, withheld(step))
        elif vanished:
            prompt, since, about = vanished
            message = "The system prompt is no longer sent."
            if step is since and (part := Locator(Constraint(prompt.text[:200])).dropped_part(step)):
                message = f"The system prompt was left out with the dropped part {part!r}."
            notes.found(
                step,
                since.number,
                Severity.WARNING if may_be_another_agent(since) else Severity.ERROR,
                [about],
                section=prompt.name,
                message=message,
                evidence=f'"{excerpt(prompt.text)}"',
                hint="Send it with every call, also when the history is restored or trimmed.",
                quotes=[prompt.text],
            )


def _about_prompt(prompt: Block, step: Step) -> About:
    """The identity of a lost system prompt. Its first sentence tells one agent's prompt from another's."""
    opening = next(iter(sentences(prompt.text)), "")
    return About("system prompt lost", sentence_subject(opening, step), opening)


RULE = Rule("constraints-intact", QUESTION, EXPLANATION, _judge, Severity.ERROR)

"""Do the constraints still say what they said?"""

from collections.abc import Sequence
from itertools import pairwise

from ctxtrace.analysis.losses import unlogged, withheld
from ctxtrace.analysis.tracking.constraints import SOUGHT, Constraints, lanes_with
from ctxtrace.analysis.tracking.history import Observation, Status, Tracker
from ctxtrace.analysis.tracking.infer_constraints import constraints_in
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.checks.rule import About, Description, Rule, RuleResults, Severity, excerpt
from ctxtrace.checks.subjects import sentence_subject, statement_subject
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.text.sentences import sentences

QUOTED = 3
"""The most constraints that one finding quotes."""

EXPLANATION = """\
Follows each constraint from step to step: those declared with `constraints=` or in the settings (which bind
the main lane only), and sentences from the user, the system prompt or a project's rule file that bind
("must", "never", "at most", 必须, 不要). One is kept if it is there verbatim, or reworded with its key terms,
quantities and polarity together, so that "budget at most 5,000" survives as "budget cap: 5k". A rule with
the same figure and unit, or the same rare noun and polarity, keeps it whatever its verbs. If its own sentence
is edited to say otherwise, it is altered, whatever echoes the old words. Altered or lost is an error if it
was declared, and a warning if it was inferred. One that the user later revised is superseded. A system prompt
that vanishes is an error.

Summaries and sliding windows keep the task and shed its conditions, and the model cannot obey what it is no
longer shown. The check says that the wording is present, not that the model will follow it.

Known false alarms: a rewording that shares few words with the original ("no meat" as "vegetarian"), and an
instruction that was meant for one turn. Nothing is inferred from pasted documents, examples, a harness's
notes or a part of the prompt that is filled afresh for each call. Where a summary that may hold it is
encrypted or in another language, the verdict is `unknown`."""

_HINT = "Repeat constraints word for word in a part that is never trimmed or summarised."
_NEVER_SENT = "Put the constraint in the prompt: declaring it does not send it."


def judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        for lane, settings in lanes_with(trace, notes.setup.constraints):
            _judge_constraints(lane, Constraints(lane, settings), notes)
            _judge_system_prompt(lane, notes)


def _judge_constraints(lane: Sequence[Step], constraints: Constraints, notes: RuleResults) -> None:
    any_rule = False
    losses: list[tuple[Step, list[Tracker], Severity, Description]] = []
    subjects: dict[Tracker, str] = {}
    for step in lane:
        constraints.advance(step)
        declared = list(constraints.declared.trackers.values())
        opens = step in constraints.declared.openings
        any_rule = (any_rule and not opens) or any(
            map(constraints_in, step.blocks if opens else step.entered)
        )
        if not declared and (why := withheld(step) or unlogged(step)):
            notes.unknown(step, why)
        elif any_rule or declared:
            notes.passed(step)
        for tracker in (*declared, *constraints.missing.values()):
            if (now := tracker.record.now) and now.state is Status.UNKNOWN:
                notes.unknown(step, now.why)
        losses = [loss for loss in losses if any(_is_broken(tracker, loss[0]) for tracker in loss[1])][
            -SOUGHT:
        ]
        for tracker in declared:
            if tracker.broken_at is step:
                losses.append((step, [tracker], Severity.ERROR, _wording([tracker])))
        # Where the whole prompt went, that is the finding.
        inferred = [
            t for t in constraints.just_broken if not (_was_in_prompt(t) and not _has_system_prompt(step))
        ]
        if inferred:
            losses.append((step, inferred, Severity.WARNING, _wording(inferred)))
        for since, trackers, severity, wording in losses:
            if since is step:
                subjects |= {tracker: statement_subject(tracker.record, step) for tracker in trackers}
            broken = (tracker for tracker in trackers if _is_broken(tracker, since))
            about = [About(_kind(tracker), subjects[tracker], tracker.record.text) for tracker in broken]
            notes.found(step, (since.number, trackers[0]), severity, about, **wording._asdict())


def _kind(tracker: Tracker) -> str:
    """What an altered constraint now says is left out, since a live model words that anew."""
    if tracker.state is Status.ALTERED:
        return "altered"
    return "lost" if tracker.record.now and tracker.record.now.why else "never sent"


def _is_broken(tracker: Tracker, since: Step) -> bool:
    return tracker.broken_at is since and tracker.record.now is not None


def _was_in_prompt(tracker: Tracker) -> bool:
    return bool(tracker.locator.last_kept_in and _is_system_prompt(tracker.locator.last_kept_in))


def _wording(trackers: Sequence[Tracker]) -> Description:
    """Of several, the altered come first, then the person's own, then those with a figure."""
    ranked = sorted(
        ((tracker, tracker.record.now) for tracker in trackers if tracker.record.now),
        key=lambda pair: (pair[1].state is not Status.ALTERED, *pair[0].record.rank),
    )
    (first, reading), count = ranked[0], len(ranked)
    altered = sum(now.state is Status.ALTERED for _, now in ranked)
    one = "A declared constraint was" if first.record.declared else "A constraint was"
    subject = f"{count} constraints were" if count > 1 else one
    fate = "altered" if altered == count else "altered or lost" if altered else "lost"
    if first.dropped:
        message = f"{subject} left out with {reading.why}."
    elif reading.why:
        message = f"{subject} {fate} in {reading.why}."
    else:
        message = f"A declared constraint is {'altered' if altered else 'not'} in the context."
    lines = [_comparison(tracker.record.text, now) for tracker, now in ranked[:QUOTED]]
    return Description(
        section=reading.section if altered else first.locator.section_name,
        message=message,
        evidence="\n".join(lines + [f"and {count - QUOTED} more"] * (count > QUOTED)),
        hint=_HINT if reading.why or altered else _NEVER_SENT,
        quotes=[first.record.text, reading.left],
    )


def _comparison(text: str, reading: Observation) -> str:
    original, left = f'"{excerpt(text)}"', f'"{excerpt(reading.left)}"'
    if reading.state is Status.ALTERED:
        return f"{original} is now {left}"
    return f"{original} (nearest: {left})" if reading.left else original


def _is_system_prompt(block: Block) -> bool:
    return block.source is Source.SYSTEM and block.role != "user" and bool(block.text.strip())


def _has_system_prompt(step: Step) -> bool:
    return any(map(_is_system_prompt, step.blocks))


def _judge_system_prompt(lane: Sequence[Step], notes: RuleResults) -> None:
    vanished: tuple[Block, Step, About] | None = None
    for before, step in pairwise(lane):
        may_have_changed = vanished or step.left
        if (may_have_changed and _has_system_prompt(step)) or step.declared.task != before.declared.task:
            vanished = None
        elif prompt := next(filter(_is_system_prompt, step.left), None):
            moved = any(prompt.text.strip() in block.text for block in step.blocks)
            vanished = None if moved else (prompt, step, _about_prompt(prompt, before))
        if vanished and (why := withheld(step)):
            notes.unknown(step, why)
        elif vanished:
            prompt, since, about = vanished
            part = step is since and Locator(Constraint(prompt.text[:200])).dropped_part(step)
            notes.found(
                step,
                since.number,
                Severity.ERROR,
                [about],
                section=prompt.name,
                message=f"The system prompt was left out with the dropped part {part!r}."
                if part
                else "The system prompt is no longer sent.",
                evidence=f'"{excerpt(prompt.text)}"',
                hint="Send it with every call, also when the history is restored or trimmed.",
                quotes=[prompt.text],
            )


def _about_prompt(prompt: Block, step: Step) -> About:
    """One agent's prompt is told from another's by its first sentence."""
    opening = next(iter(sentences(prompt.text)), "")
    return About("system prompt lost", sentence_subject(opening, step), opening)


RULE = Rule("constraints-intact", "Are the constraints intact?", EXPLANATION, judge, Severity.ERROR)

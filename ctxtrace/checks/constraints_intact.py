"""Do the constraints still say what they said?"""

from collections.abc import Sequence
from itertools import pairwise

from ctxtrace.analysis.constraints import SOUGHT, Constraints, lanes_with
from ctxtrace.analysis.followed import Fate, Reading, Trail
from ctxtrace.analysis.inferred import rules_in
from ctxtrace.analysis.tracking import Watch, unlogged, withheld
from ctxtrace.analysis.wording import Constraint, sentences
from ctxtrace.checks.rule import About, Description, Notes, Rule, Severity, excerpt
from ctxtrace.checks.subjects import sentence_subject, statement_subject
from ctxtrace.model import Block, Source, Step, Trace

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


def judge(traces: Sequence[Trace], notes: Notes) -> None:
    for trace in traces:
        for lane, settings in lanes_with(trace, notes.setup.constraints):
            _judge_constraints(lane, Constraints(lane, settings), notes)
            _judge_system_prompt(lane, notes)


def _judge_constraints(lane: Sequence[Step], constraints: Constraints, notes: Notes) -> None:
    any_rule = False
    losses: list[tuple[Step, list[Trail], Severity, Description]] = []
    subjects: dict[Trail, str] = {}
    for step in lane:
        constraints.advance(step)
        declared = list(constraints.declared.trails.values())
        opens = step in constraints.declared.openings
        any_rule = (any_rule and not opens) or any(map(rules_in, step.blocks if opens else step.entered))
        if not declared and (why := withheld(step) or unlogged(step)):
            notes.unknown(step, why)
        elif any_rule or declared:
            notes.passed(step)
        for trail in (*declared, *constraints.missing.values()):
            if (now := trail.record.now) and now.state is Fate.UNKNOWN:
                notes.unknown(step, now.why)
        losses = [loss for loss in losses if any(_is_broken(trail, loss[0]) for trail in loss[1])][-SOUGHT:]
        for trail in declared:
            if trail.broken_at is step:
                losses.append((step, [trail], Severity.ERROR, _wording([trail])))
        # Where the whole prompt went, that is the finding.
        inferred = [
            t for t in constraints.just_broken if not (_was_in_prompt(t) and not _has_system_prompt(step))
        ]
        if inferred:
            losses.append((step, inferred, Severity.WARNING, _wording(inferred)))
        for since, trails, severity, wording in losses:
            if since is step:
                subjects |= {trail: statement_subject(trail.record, step) for trail in trails}
            broken = (trail for trail in trails if _is_broken(trail, since))
            about = [About(_kind(trail), subjects[trail], trail.record.text) for trail in broken]
            notes.found(step, (since.number, trails[0]), severity, about, **wording._asdict())


def _kind(trail: Trail) -> str:
    """What an altered constraint now says is left out, since a live model words that anew."""
    if trail.state is Fate.ALTERED:
        return "altered"
    return "lost" if trail.record.now and trail.record.now.why else "never sent"


def _is_broken(trail: Trail, since: Step) -> bool:
    return trail.broken_at is since and trail.record.now is not None


def _was_in_prompt(trail: Trail) -> bool:
    return bool(trail.watch.keeper and _is_system_prompt(trail.watch.keeper))


def _wording(trails: Sequence[Trail]) -> Description:
    """Of several, the altered come first, then the person's own, then those with a figure."""
    ranked = sorted(
        ((trail, trail.record.now) for trail in trails if trail.record.now),
        key=lambda pair: (pair[1].state is not Fate.ALTERED, *pair[0].record.rank),
    )
    (first, reading), count = ranked[0], len(ranked)
    altered = sum(now.state is Fate.ALTERED for _, now in ranked)
    one = "A declared constraint was" if first.record.declared else "A constraint was"
    subject = f"{count} constraints were" if count > 1 else one
    fate = "altered" if altered == count else "altered or lost" if altered else "lost"
    if first.dropped:
        message = f"{subject} left out with {reading.why}."
    elif reading.why:
        message = f"{subject} {fate} in {reading.why}."
    else:
        message = f"A declared constraint is {'altered' if altered else 'not'} in the context."
    lines = [_comparison(trail.record.text, now) for trail, now in ranked[:QUOTED]]
    return Description(
        section=reading.section if altered else first.watch.home,
        message=message,
        evidence="\n".join(lines + [f"and {count - QUOTED} more"] * (count > QUOTED)),
        hint=_HINT if reading.why or altered else _NEVER_SENT,
        quotes=[first.record.text, reading.left],
    )


def _comparison(text: str, reading: Reading) -> str:
    original, left = f'"{excerpt(text)}"', f'"{excerpt(reading.left)}"'
    if reading.state is Fate.ALTERED:
        return f"{original} is now {left}"
    return f"{original} (nearest: {left})" if reading.left else original


def _is_system_prompt(block: Block) -> bool:
    return block.source is Source.SYSTEM and block.role != "user" and bool(block.text.strip())


def _has_system_prompt(step: Step) -> bool:
    return any(map(_is_system_prompt, step.blocks))


def _judge_system_prompt(lane: Sequence[Step], notes: Notes) -> None:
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
            part = step is since and Watch(Constraint(prompt.text[:200])).dropped_part(step)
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

"""The rule `conflicting-instructions`: two instructions disagree, as "Use emoji" and "Never use emoji" do."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, islice

from ctxtrace.checks.rule import MOST_LISTED, About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.matcher.lexical.conflicts import Instruction, clash, instructions_in
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.traces.tally import tallies

QUESTION = "Do the standing instructions agree?"
EXPLANATION = """\
Info when two instructions in the system prompt, memory or profile have the same subject, and one bans what
the other demands, or they give different figures for it.

The model follows one or the other, and not always the same one. A stale memory or a prompt that several
people have edited is the usual cause.

An exception that names its own case ("no emoji in commits"), one under a condition, a floor below a
ceiling, code and examples do not count. Two instructions for cases that only the text around them tells
apart are a false alarm."""

_STANDING = (Source.SYSTEM, Source.MEMORY, Source.PROFILE)
"""The sources whose instructions hold for the whole conversation."""
_MOST_COMPARED = 6
"""The most differing instructions on one subject that are compared with each other."""

_Located = tuple[Instruction, Block]
"""An instruction, and the block that holds it."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    conflicts_in = cache(_conflicts)
    for lane in lanes_of(traces):
        for step, standing in tallies(lane, list, _add_if_standing):
            if standing:
                notes.passed(step)
            if conflicts := conflicts_in(tuple(standing)):
                _report(step, conflicts, notes)


def _add_if_standing(standing: list[Block], block: Block, _: Step) -> None:
    if block.source in _STANDING and not block.opaque:
        standing.append(block)


def _conflicts(blocks: Sequence[Block]) -> list[tuple[_Located, _Located]]:
    """The pairs of instructions in these blocks that clash, at most one for each subject."""
    by_subject: dict[frozenset[str], dict[object, _Located]] = {}
    for block in blocks:
        if "example" not in block.name.lower():
            for each in instructions_in(block.text):
                by_subject.setdefault(each.subject, {}).setdefault(each.position, (each, block))
    conflicts: list[tuple[_Located, _Located]] = []
    for by_position in by_subject.values():
        pairs = combinations(islice(by_position.values(), _MOST_COMPARED), 2)
        conflicts += islice(((one, other) for one, other in pairs if clash(one[0], other[0])), 1)
    return conflicts


def _report(step: Step, conflicts: list[tuple[_Located, _Located]], notes: RuleResults) -> None:
    firsts = [instruction for (instruction, _), _ in conflicts]
    blocks = [block for _, block in conflicts[0]]
    amount = f"{len(conflicts)} pairs of" if len(conflicts) > 1 else "Two"
    listed = conflicts[:MOST_LISTED]
    notes.found(
        step,
        frozenset(first.subject for first in firsts),
        Severity.INFO,
        [About("conflict", " ".join(sorted(first.subject)), first.sentence) for first in firsts],
        section=blocks[1].name,
        message=f"{amount} instructions disagree.",
        evidence="; ".join(f"{_quoted(*one)} against {_quoted(*other)}" for one, other in listed),
        hint="Remove one of the two, or say when each applies.",
        blocks=blocks,
        quotes=[instruction.sentence for pair in listed for instruction, _ in pair],
    )


def _quoted(instruction: Instruction, block: Block) -> str:
    return f'"{excerpt(instruction.sentence, 100)}" ({block.source})'


RULE = Rule("conflicting-instructions", QUESTION, EXPLANATION, _judge, Severity.INFO)

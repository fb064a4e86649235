"""conflicting-instructions."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, islice

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.matcher.lexical.conflicts import Instruction, clash, instructions_in
from ctxtrace.model import Block, Source, Trace

_STANDING = (Source.SYSTEM, Source.MEMORY, Source.PROFILE)
_MOST_COMPARED, _MOST_QUOTED = 6, 3

_Said = tuple[Instruction, Block]


def _conflicts(blocks: Sequence[Block]) -> Iterator[tuple[_Said, _Said]]:
    """At most one pair for each subject."""
    by_subject: dict[frozenset[str], dict[object, _Said]] = {}
    for block in blocks:
        if "example" not in block.name.lower():
            for each in instructions_in(block.text):
                by_subject.setdefault(each.subject, {}).setdefault(each.position, (each, block))
    for group in by_subject.values():
        pairs = combinations(islice(group.values(), _MOST_COMPARED), 2)
        yield from islice((pair for pair in pairs if clash(pair[0][0], pair[1][0])), 1)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    conflicts_in = cache(lambda blocks: list(_conflicts(blocks)))
    for lane in lanes_of(traces):
        standing: tuple[Block, ...] = ()
        for step in lane:
            added = tuple(block for block in step.to_scan if block.source in _STANDING and not block.opaque)
            standing = added if step.appended is None else standing + added
            if standing:
                notes.passed(step)
            if pairs := conflicts_in(standing):
                quoted = [
                    " against ".join(
                        f'"{excerpt(each.sentence, 100)}" ({block.source})' for each, block in pair
                    )
                    for pair in pairs[:_MOST_QUOTED]
                ]
                notes.found(
                    step,
                    frozenset(first.subject for (first, _), _ in pairs),
                    Severity.INFO,
                    [About("conflict", " ".join(sorted(one.subject)), one.sentence) for (one, _), _ in pairs],
                    section=pairs[0][1][1].name,
                    message=f"{len(pairs)} pairs of instructions disagree."
                    if pairs[1:]
                    else "Two instructions disagree.",
                    evidence="; ".join(quoted),
                    hint="Remove one of the two, or say when each applies.",
                    blocks=[block for _, block in pairs[0]],
                    quotes=[each.sentence for pair in pairs[:_MOST_QUOTED] for each, _ in pair],
                )


RULE = Rule(
    "conflicting-instructions",
    "Do the standing instructions agree?",
    """\
Info when two instructions in the system prompt, memory or profile have the same subject, and one bans what
the other demands, or they give different figures for it.

The model follows one or the other, and not always the same one. A stale memory or a prompt that several
people have edited is the usual cause.

An exception that names its own case ("no emoji in commits"), a rule under a condition, a floor below a
ceiling, code and examples do not count. Two rules for cases that only the text around them tells apart are a
false alarm.""",
    _judge,
    Severity.INFO,
)

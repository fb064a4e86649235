"""From a finding, or a goal or a constraint, to the words in the context that it is about."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxtrace.analysis.search import pattern_of
from ctxtrace.analysis.tracking.history import Status
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Block, Step, Trace
from ctxtrace.report.check.explain import Row

_LEAST = 6
"""Bytes. A shorter quote could be found anywhere, so it is sought only in the finding's own blocks."""


class Place(NamedTuple):
    """Somewhere to go: a step, by a number that still holds when the trace has been read again."""

    step: int
    block: Block | None = None
    marked: re.Pattern[str] | None = None
    words: str = ""
    """What `blame` should offer to follow from here."""


def place_of_row(row: Row, trace: Trace, step: Step) -> Place:
    """Where it fared worst, on the words that hold it there, or else on those that last did."""
    first, _, reading = row.worst
    at = trace.steps[first - 1]
    if reading.state is Status.VERBATIM and row.followed.at(step):
        at = step
    return _found([reading.left, row.followed.text], at, reading.section) or Place(at.number)


def place_of_finding(finding: Finding, trace: Trace) -> Place:
    """The section that holds the evidence. Words that were lost are shown where they last stood."""
    step, section = trace.steps[finding.step - 1], finding.section
    if found := _found(finding.quotes, step, section, finding.blocks):
        return found
    own = _among(step.blocks, finding.blocks)
    named = [block for block in (*step.entered, *step.blocks) if section in (block.name, block.source)]
    return Place(step.number, max(own or named, key=step.sizes.__getitem__, default=None))


def sentence_in(finding: Finding) -> str:
    """The words that `blame` offers to follow."""
    return next(filter(_is_telling, finding.quotes), "")


def _is_telling(quote: str) -> bool:
    return len(quote.encode(errors="replace")) >= _LEAST


def _among(blocks: Iterable[Block], wanted: Sequence[Block]) -> list[Block]:
    """The blocks that are wanted, or were cut from one that is."""
    known = set(wanted)
    return [block for block in blocks if block in known or block.whole in known]


def _found(quotes: Sequence[str], step: Step, section: str, holders: Sequence[Block] = ()) -> Place | None:
    """Where a quote stands. It tries the holders, the named section and the rest, here and a step earlier."""
    patterns = {quote: pattern_of(quote) for quote in quotes if quote}
    telling = list(filter(_is_telling, patterns)) if holders else list(patterns)
    for own in filter(None, (step, step.previous)):
        every = list(dict.fromkeys((*own.entered, *own.blocks, *own.reply.blocks)))
        named = [block for block in every if section in (block.name, block.source)]
        for blocks, sought in ((_among(every, holders), list(patterns)), (named, telling), (every, telling)):
            for quote in sought:
                if block := next((block for block in blocks if patterns[quote].search(block.text)), None):
                    marked = "|".join(patterns[each].pattern for each in dict.fromkeys((quote, *telling)))
                    return Place(own.number, block, re.compile(marked, patterns[quote].flags), quote)
    return None

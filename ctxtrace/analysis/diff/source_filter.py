"""Limits a diff to some sources, for the `only` option."""

from collections.abc import Iterable, Sequence
from functools import cache

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pairing import StepPair, steps_on
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import TEXTLESS, Block, Source
from ctxtrace.names import sources_named

Only = frozenset[Source] | None
"""The sources to compare. None means all of them."""

_REQUESTS = frozenset({Source.USER, Source.HISTORY})


def compared_sources(names: Iterable[Source | str]) -> frozenset[Source]:
    """The sources with these names.

    Raises if there are none, or if one holds no text: a gate on such a diff could never fail.
    """
    if not (sources := frozenset(sources_named(names, "only"))):
        raise CtxtraceError("only names no source.")
    if empty := sources & TEXTLESS:
        raise CtxtraceError(f"only: {min(empty)} holds no text to compare.")
    return sources


def is_compared(block: Block, only: Only) -> bool:
    """Whether a block is lined up. A request is for both `user` and `history`, as one becomes the other."""
    if only is None or block.source in only:
        return True
    return (block.is_request or block.source is Source.USER) and not only.isdisjoint(_REQUESTS)


def out_of_step(pairs: Sequence[StepPair], keys: Keys, only: Only) -> set[StepPair]:
    """The pairs to skip, because the same compared content only comes earlier or later in the other run.

    In such a pair the sources that are not compared differ, and each step's compared blocks are those of some
    step in the other's lane. For example, a live model that takes more calls over one request reaches the
    next request, and its passages, later.
    """
    if only is None:
        return set()
    sides = [sorted(steps_on(pairs, side), key=lambda step: step.number) for side in (0, 1)]
    wanted = cache(lambda block: is_compared(block, only))
    compared = keys.digests(sides[0] + sides[1], wanted)
    rest = keys.digests(sides[0] + sides[1], cache(lambda block: not wanted(block)))
    in_a, in_b = ({(step.lane, compared[step]) for step in steps} for steps in sides)
    differing = [(a, b) for a, b in pairs if a and b and rest[a] != rest[b]]
    return {(a, b) for a, b in differing if (b.lane, compared[a]) in in_b and (a.lane, compared[b]) in in_a}

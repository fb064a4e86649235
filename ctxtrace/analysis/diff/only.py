"""The sources that a comparison is limited to."""

from collections.abc import Iterable, Sequence
from functools import cache

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pairing import StepPair
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Block, Source
from ctxtrace.names import sources_named

Only = frozenset[Source] | None

_REQUESTS = frozenset({Source.USER, Source.HISTORY})


def compared_sources(names: Iterable[Source | str]) -> frozenset[Source]:
    """A source that holds no text is refused, and so is none at all: such a gate could never fail."""
    if not (sources := frozenset(sources_named(names, "only"))):
        raise CtxtraceError("only names no source.")
    if empty := sources & {Source.OVERHEAD, Source.UNSEEN}:
        raise CtxtraceError(f"only: {min(empty)} holds no text to compare.")
    return sources


def is_compared(block: Block, only: Only) -> bool:
    """Requests are lined up for `user` and for `history` alike, since one turns into the other."""
    if only is None or block.source in only:
        return True
    return (block.is_request or block.source is Source.USER) and not only.isdisjoint(_REQUESTS)


def out_of_step(pairs: Sequence[StepPair], keys: Keys, only: Only) -> set[StepPair]:
    """The pairs in which each side shows what the other's lane shows too, sooner or later.

    A live model that takes more calls over one request reaches the next request, and its passages, later.
    """
    if only is None:
        return set()
    sides = [
        sorted((step for pair in pairs if (step := pair[side])), key=lambda s: s.number) for side in (0, 1)
    ]
    wanted = cache(lambda block: is_compared(block, only))
    shown = keys.digests(sides[0] + sides[1], wanted)
    rest = keys.digests(sides[0] + sides[1], cache(lambda block: not wanted(block)))
    in_a, in_b = ({(step.lane, shown[step]) for step in steps} for steps in sides)
    return {
        (a, b)
        for a, b in pairs
        if a and b and rest[a] != rest[b] and (b.lane, shown[a]) in in_b and (a.lane, shown[b]) in in_a
    }

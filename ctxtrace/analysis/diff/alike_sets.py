"""Finds the pairs of sets that are alike, without comparing each set with every other.

Two sets that have much in common must share one of the few rarest members of each, so only those are looked
up. The method is known as prefix filtering.

Where even the rarest members are common, that would still compare nearly every pair. So each set is compared
with only some others: those that share its rarest members and, among many such, the nearest in order.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, filterfalse, islice

from ctxtrace.text.sequences import likeness
from ctxtrace.values.grouping import grouped

MOST_COMPARED = 100
"""How many sets of the second list each set of the first is compared with, at most."""


def alike_sets(
    a: Sequence[Set[int]], b: Sequence[Set[int]], least: float
) -> Iterator[tuple[float, int, int]]:
    """Yields the likenesses of at least `least` between a set of `a` and one of `b`, with their indexes.

    None is missed if `b` has at most `MOST_COMPARED` sets.
    """
    counts = Counter(chain(*a, *b))
    rank = {member: place for place, member in enumerate(sorted(counts, key=counts.__getitem__))}

    def rarest(members: Set[int]) -> list[int]:
        # The partner that needs the fewest shared members is one that has no others.
        fewest_shared = int(len(members) * least / (2 - least))
        return sorted(members, key=rank.__getitem__)[: len(members) - fewest_shared + 1]

    holders = grouped((member, j) for j, members in enumerate(b) for member in rarest(members))
    for i, members in enumerate(a):
        for j in _candidates((holders.get(member, []) for member in rarest(members)), i * len(b) // len(a)):
            if (score := likeness(members, b[j])) >= least:
                yield score, i, j


def _candidates(groups: Iterable[list[int]], near: int) -> set[int]:
    """Up to `MOST_COMPARED` indexes from sorted groups, in turn. A large group gives those around `near`."""
    found: set[int] = set()
    for group in groups:
        if len(group) > MOST_COMPARED:
            room = MOST_COMPARED - len(found)
            start = max(0, min(bisect_left(group, near) - room // 2, len(group) - room))
            group = group[start : start + room]
        found.update(islice(filterfalse(found.__contains__, group), MOST_COMPARED - len(found)))
        if len(found) == MOST_COMPARED:
            break
    return found

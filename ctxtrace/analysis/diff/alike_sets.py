"""Finds the pairs of sets that are alike, without comparing each set with every other.

Two sets that have much in common must share one of the few rarest members of each, so only those are looked
up. The method is known as prefix filtering.
"""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import chain

from ctxtrace.text.sequences import likeness
from ctxtrace.values.grouping import grouped


def alike_sets(
    a: Sequence[Set[int]], b: Sequence[Set[int]], least: float
) -> Iterator[tuple[float, int, int]]:
    """Yields each likeness of at least `least` between a set of `a` and one of `b`, with their indexes."""
    counts = Counter(chain(*a, *b))
    rank = {member: place for place, member in enumerate(sorted(counts, key=counts.__getitem__))}

    def rarest(members: Set[int]) -> list[int]:
        # The partner that needs the fewest shared members is one that has no others.
        fewest_shared = int(len(members) * least / (2 - least))
        return sorted(members, key=rank.__getitem__)[: len(members) - fewest_shared + 1]

    holders = grouped((member, j) for j, members in enumerate(b) for member in rarest(members))
    for i, members in enumerate(a):
        for j in set().union(*(holders.get(member, ()) for member in rarest(members))):
            if (score := likeness(members, b[j])) >= least:
                yield score, i, j

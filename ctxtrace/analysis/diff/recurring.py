"""Recognises differences at many steps as one change, even if the sections that they touch vary."""

import re
from collections.abc import Hashable
from functools import lru_cache, partial

from ctxtrace.analysis.diff.align import Difference
from ctxtrace.analysis.diff.crossings import Crossings
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.sequences import gaps, matches
from ctxtrace.values.grouping import grouped

_SENTENCES = lazy_pattern(r"[^\n.!?。！？]+|.", re.DOTALL)
"""Cuts a text at sentence ends and newlines, and drops nothing: "Hi. Go" gives "Hi", "." and " Go"."""

_Order = tuple[Source, Source]
"""Two sources that changed places, in their new order."""


class Repeats:
    """Gives each difference an identity, equal for those that one edit to the application would cause."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.touched: set[int | None] = set()
        """The keys of the blocks in every difference so far."""
        self._crossings = lru_cache(maxsize=1)(partial(_crossings_by_source, keys))
        self._identities: dict[Hashable, Hashable] = {}
        self._orders: dict[_Order, _Order] = {}
        """For each new order of two sources, the order that identifies its change."""

    def identify(self, difference: Difference, before: Step, after: Step) -> tuple[Hashable, Hashable]:
        """Returns the identity of the change, and that of this occurrence: its kind and its two keys."""
        kind, i, j = difference
        old = None if i is None else self._keys[before.blocks[i]]
        new = None if j is None else self._keys[after.blocks[j]]
        self.touched.update((old, new))
        occurrence = kind, old, new
        if i is None or j is None:
            return occurrence, occurrence
        if occurrence not in self._identities:
            if kind == "moved":
                identity = self._reordering(before, i, after, j)
            else:
                identity = self._rewording(before.blocks[i], after.blocks[j])
            self._identities[occurrence] = identity or occurrence
        return self._identities[occurrence], occurrence

    def _reordering(self, before: Step, i: int, after: Step, j: int) -> Hashable:
        """The identity of a move from `i` to `j`: the new order of two sources, whichever of them moved.

        None if the block passed nothing, or passed a block of its own source.
        """
        own, crossings = after.source_at(j), self._crossings(before, after)
        behind = [(at, source) for source, each in crossings if (at := each.now_behind(i, j)) is not None]
        ahead = [(at, source) for source, each in crossings if (at := each.now_ahead(i, j)) is not None]
        orders = [_order(own, source) for _, source in sorted(behind)]
        orders += [_order(source, own) for _, source in sorted(ahead, reverse=True)]
        if not orders or any(first is second for first, second in orders):
            return None
        # A first step has fewer sources to pass than a later one.
        known = next((self._orders[order] for order in orders if order in self._orders), orders[0])
        for order in orders:
            self._orders.setdefault(order, known)
        return known

    def _rewording(self, old: Block, new: Block) -> Hashable:
        """The identity of an edit: a hash of the sentences that changed, whatever else a template filled in.

        None for JSON, for turns other than requests, and if no sentence changed.
        """
        if new.data is not None or (new.source in TURNS and new.source is not Source.USER):
            return None
        a, b = (_SENTENCES.findall(self._keys.volatile_for(block)(block.text)) for block in (old, new))
        changed = [(x, y) for x, y in gaps(matches(a, b), len(a), len(b)) if x or y]
        edits = tuple(("".join(a[x.start : x.stop]), "".join(b[y.start : y.stop])) for x, y in changed)
        return hash((new.kind, new.name, edits)) if edits else None


def _crossings_by_source(keys: Keys, before: Step, after: Step) -> list[tuple[Source, Crossings]]:
    """For each source of the later step, what finds those of its blocks that a move has passed."""
    old, new = keys.of(before.blocks), keys.of(after.blocks)
    indexes = grouped((source, index) for index, source in enumerate(after.block_sources()))
    return [(source, Crossings(old, new, among)) for source, among in indexes.items()]


def _order(first: Source, second: Source) -> _Order:
    """The order of two sources, with all turns counted as history.

    Where the latest request changed places with another turn, it still counts as `user`.
    """
    if {first, second} <= TURNS and Source.USER in (first, second):
        x, y = (source if source is Source.USER else Source.HISTORY for source in (first, second))
    else:
        x, y = (Source.HISTORY if source in TURNS else source for source in (first, second))
    return x, y

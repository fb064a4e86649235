"""Which differences are one change that repeats, though the sections that it touches vary by step."""

import re
from collections.abc import Hashable

from ctxtrace.analysis.diff.align import Difference
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.text.sequences import gaps, matches

_SENTENCES = re.compile(r"[^\n.!?。！？]+|.", re.DOTALL)

_Order = tuple[Source, Source]
"""Two sources that changed places, as they now stand."""


class Repeats:
    """Names differences, alike for those that one edit to the application would cause."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.touched: set[int] = set()
        """The keys of the sections in any difference."""
        self._names: dict[Hashable, Hashable] = {}
        self._orders: dict[_Order, _Order] = {}

    def name(self, difference: Difference, before: Step, after: Step) -> tuple[Hashable, Hashable]:
        """The change, and the sections that show it here."""
        kind, i, j = difference
        old, new = (at is not None and self._keys[step.blocks[at]] for step, at in ((before, i), (after, j)))
        self.touched.update((old, new))
        sections = kind, old, new
        if i is None or j is None:
            return sections, sections
        if sections not in self._names:
            if kind == "moved":
                self._names[sections] = self._reordering(before, i, after, j) or sections
            else:
                self._names[sections] = self._rewording(before.blocks[i], after.blocks[j]) or sections
        return self._names[sections], sections

    def _reordering(self, before: Step, i: int, after: Step, j: int) -> Hashable:
        """The new order of two sources, whichever of them is said to have moved. None within one source."""
        old, new, sources = self._keys.of(before.blocks), self._keys.of(after.blocks), after.block_sources()
        ahead, behind = set(old[:i]), set(old[i + 1 :])
        crossed = [(j, at) for at in range(j + 1, len(new)) if new[at] in ahead]
        crossed += [(at, j) for at in reversed(range(j)) if new[at] in behind]
        orders = list(dict.fromkeys(_order(sources[x], sources[y]) for x, y in crossed))
        if not orders or any(first is second for first, second in orders):
            return None
        # A first step has fewer sources to pass than a later one.
        known = next((self._orders[order] for order in orders if order in self._orders), orders[0])
        for order in orders:
            self._orders.setdefault(order, known)
        return known

    def _rewording(self, old: Block, new: Block) -> Hashable:
        """The sentences that went and came, in a text that the application may fill in from a template."""
        if new.data is not None or (new.source in TURNS and new.source is not Source.USER):
            return None
        a, b = (_SENTENCES.findall(self._keys.mask_for(block)(block.text)) for block in (old, new))
        edits = tuple(
            ("".join(a[lost.start : lost.stop]), "".join(b[gained.start : gained.stop]))
            for lost, gained in gaps(matches(a, b), len(a), len(b))
            if lost or gained
        )
        return hash((new.kind, new.name, edits)) if edits else None


def _order(first: Source, second: Source) -> _Order:
    """The conversation counts as one source, except where the latest request passes the rest of it."""
    if {first, second} <= TURNS and Source.USER in (first, second):
        x, y = (source if source is Source.USER else Source.HISTORY for source in (first, second))
    else:
        x, y = (Source.HISTORY if source in TURNS else source for source in (first, second))
    return x, y

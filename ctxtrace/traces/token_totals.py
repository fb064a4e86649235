"""Each step's tokens by source: estimated, then made to agree with what the provider reported."""

import logging
from collections import Counter
from collections.abc import Sequence

from ctxtrace.model import Block, Lack, Source, Step, apportion
from ctxtrace.tokens.overhead import Framing
from ctxtrace.tokens.sizes import Sizes

_WITHHELD_KEPT = 8
_FRAMING_DOUBT = 0.3
"""The share by which new framing can be wrong."""
_ROUNDING = 8
"""Tokens by which framing can be off at any step."""
_NOT_WORTH_SPREADING = 0.02
"""An error below this share of the new text stays in `overhead`, so that two runs count that text alike."""


class Tally:
    """A context's estimate, kept up as blocks are added to it."""

    def __init__(self, sizes: Sizes, keeps_reasoning: bool) -> None:
        self.sizes, self.framing, self.keeps_reasoning = sizes, Framing(sizes.family), keeps_reasoning
        self.withheld: tuple[Block, ...] = ()
        self.reasoning_from = 0
        self.unsettled: list[tuple[Block, int]] = []
        """The blocks that no usage has covered yet, and what each was counted as."""
        self._sources = dict.fromkeys(Source, 0)
        self._length = 0
        self._request: list[Block] = []
        self._named_requests: list[Block] = []
        self._in_new_piece = False

    def add(self, block: Block) -> None:
        self.framing.add(block)
        self._sources[block.source] += (size := self.sizes[block])
        if not self.sizes.is_settled(block):
            self.unsettled.append((block, size))
        self._in_new_piece |= block.opens
        if block.source is Source.USER:
            if self._in_new_piece:  # as in Step.block_sources, the request before becomes history
                self._request, self._in_new_piece = [], False
            (self._named_requests if block.part else self._request).append(block)
            if not (self.keeps_reasoning or block.part):
                self._drop_reasoning()
        if block.withheld and len(self.withheld) < _WITHHELD_KEPT:
            self.withheld += (block,)
        self._length += 1

    def _drop_reasoning(self) -> None:
        if self._sources[Source.REASONING]:
            self.unsettled = [new for new in self.unsettled if new[0].source is not Source.REASONING]
        self._sources[Source.REASONING], self.reasoning_from = 0, self._length

    def settle(self, scale: float, *, learn: bool) -> None:
        self.sizes.settle((block for block, _ in self.unsettled), scale, learn=learn)
        for block, size in self.unsettled:
            self._sources[block.source] += self.sizes[block] - size
        self.unsettled = []

    def text(self) -> dict[Source, int]:
        sources = dict(self._sources)
        latest = sum(self.sizes[block] for block in (*self._request, *self._named_requests))
        earlier = max(0, sources[Source.USER] - latest)
        sources[Source.USER] -= earlier
        sources[Source.HISTORY] += earlier
        return sources


class _Ledger:
    """A lane's tally, with what usage has added to its `overhead` and its `unseen`, or taken from them."""

    def __init__(self, sizes: Sizes, unseen: int) -> None:
        self.sizes = sizes
        self._tally: Tally | None = None
        self.steady = Counter({Source.UNSEEN: unseen})
        """The gaps that belong to no block, such as a system prompt that the log lacks."""
        self._came_with: dict[Block, Counter[Source]] = {}
        """The gaps that came with a block, and will leave with it."""
        self._gaps = Counter[Source]()
        """The sum of both, for the present context."""
        self._billed_framing: int | None = None
        self._is_grown = False
        """The context has only been added to since the last usage."""

    def count(self, step: Step) -> None:
        tally = self._read(step)
        framing = max(0, round(self.sizes.family.tokens(tally.framing.terms(step.parameters))))
        step.sizes, step.withheld, step.reasoning_from = self.sizes, tally.withheld, tally.reasoning_from
        step.estimated = total = max(framing, sum(self._sources(tally, framing).values()))
        if step.reply.usage:
            total = step.reply.usage.input
            self._explain(step, tally, framing, total)
        sources = {source: tokens for source, tokens in self._sources(tally, framing).items() if tokens > 0}
        if sum(sources.values()) != total:  # billed for less than the text: there is no telling what was cut
            shares = zip(sources, apportion(total, list(sources.values())), strict=True)
            sources = {source: tokens for source, tokens in shares if tokens}
        step.sources = sources

    def _read(self, step: Step) -> Tally:
        blocks, keeps = step.appended, self.sizes.family.keeps_reasoning or step.parameters.keeps_reasoning
        self._size_reasoning(step)
        if blocks is None or self._tally is None or self._tally.keeps_reasoning != keeps:
            blocks, self._tally, self._is_grown = step.blocks, Tally(self.sizes, keeps), False
            self.steady[Source.UNSEEN] = max(0, self.steady[Source.UNSEEN])
            self._gaps = self.steady.copy()
            for block in self._came_with.keys() & blocks if self._came_with else ():
                self._gaps.update(self._came_with[block])
        for block in blocks:
            self._tally.add(block)
        return self._tally

    def _size_reasoning(self, step: Step) -> None:
        """Reasoning comes back encrypted or summarised, and is billed in full: as the output that it was."""
        reply = step.previous.reply if step.previous else None
        if not (reply and reply.usage and any(block.source is Source.REASONING for block in reply.blocks)):
            return
        new = [block for block in step.appended or step.entered if block.source is Source.REASONING]
        if new and new[-1] not in self.sizes:
            framing = Framing(self.sizes.family)
            for block in reply.blocks:
                framing.add(block)
            shown = sum(self.sizes[block] for block in reply.blocks)
            shown += round(
                self.sizes.family.tokens({**framing.terms(step.parameters), "request": 0, "thinking": 0})
            )
            self.sizes[new[-1]] += max(0, reply.usage.output - shown)

    def _sources(self, tally: Tally, framing: int) -> dict[Source, int]:
        overhead, unseen = framing + self._gaps[Source.OVERHEAD], self._gaps[Source.UNSEEN]
        return tally.text() | {Source.OVERHEAD: overhead, Source.UNSEEN: unseen}

    def _explain(self, step: Step, tally: Tally, framing: int, reported: int) -> None:
        """Put the estimate's error down to framing, else to the count of new text, else to unseen text."""
        before, new = self._sources(tally, framing), tally.unsettled
        gap, size = reported - sum(before.values()), sum(size for _, size in new)
        slack = _ROUNDING + _FRAMING_DOUBT * abs(framing - (self._billed_framing or 0))
        doubt = self.sizes.family.doubt * sum(size * _strangeness(block) for block, size in new)
        uncounted = [block for block, size in new if block.opaque and not size]
        is_partial = uncounted or (step.trace.run.origin.lacks and self._billed_framing is None)
        is_explained = abs(gap) <= slack + doubt and not (is_partial and gap + before[Source.UNSEEN] > 0)
        is_framing = -before[Source.OVERHEAD] <= gap and abs(gap) <= slack + _NOT_WORTH_SPREADING * size
        is_spread = is_explained and not is_framing
        tally.settle(max(0, 1 + gap / max(1, size)) if is_spread else 1, learn=is_explained)

        source = Source.OVERHEAD if is_explained else Source.UNSEEN
        rest = reported - sum(self._sources(tally, framing).values())
        holder = uncounted[-1] if uncounted else new[-1][0] if new and self._is_grown else None
        (self._came_with.setdefault(holder, Counter()) if holder else self.steady)[source] += rest
        self._gaps[source] += rest
        self._billed_framing, self._is_grown = framing, True


def _strangeness(block: Block) -> float:
    """Vocabularies differ about twice as much on other scripts as on the English that they were fitted to."""
    return 1 if block.text.isascii() else 2 - len(block.text.encode("ascii", "ignore")) / len(block.text)


def add_totals(lanes: Sequence[Sequence[Step]]) -> None:
    """In the order of the calls, so that an estimate draws only on usage that came before it."""
    by_model: dict[str | None, _Ledger] = {}
    by_lane: dict[int, _Ledger] = {}
    steps = sorted(((step, at) for at, lane in enumerate(lanes) for step in lane), key=lambda s: s[0].number)
    for done, (step, lane) in enumerate(steps):
        if done % 200 == 199:
            logging.getLogger("ctxtrace").info("counting: %.0f%%", 100 * done / len(steps))
        latest, ledger = by_model.get(step.model), by_lane.get(lane)
        if not latest:
            ledger = _Ledger(Sizes(step.model), 0)
        elif not ledger or ledger.sizes is not latest.sizes:
            # The prompt that a log lacks is likely there again; the turns that it lacks are not.
            lacks = step.trace.run.origin.lacks
            again = lacks and Lack.START_OF_CONVERSATION not in lacks
            ledger = _Ledger(latest.sizes, latest.steady[Source.UNSEEN] if again else 0)
        by_model[step.model] = by_lane[lane] = ledger
        ledger.count(step)

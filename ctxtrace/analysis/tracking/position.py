"""Measures where a statement stands in the conversation: the context without system prompt and tools."""

from bisect import bisect_left, bisect_right
from itertools import chain

from ctxtrace.analysis.tracking.conversations import asks
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.model import SETUP, Block, Source, Step
from ctxtrace.traces.tally import Copyable


class Layout(Copyable):
    """A tally of the blocks of a context, with their positions in tokens."""

    def __init__(self) -> None:
        self.setup: list[Block] = []
        self.conversation: list[Block] = []
        """The conversation: every block that is not in `setup`."""
        self.has_summary = False
        self._edges = [0]
        """The tokens before each block of `conversation`, and then the total."""
        self._indexes: dict[int, int] = {}
        self._requests: list[Block] = []

    def add(self, block: Block, step: Step) -> None:
        """Adds the context's next block."""
        if block.source in SETUP:
            self.setup.append(block)
            return
        self._indexes.setdefault(block.key, len(self.conversation))
        self.conversation.append(block)
        self._edges.append(self._edges[-1] + step.sizes[block])
        self.has_summary |= block.source is Source.SUMMARY
        if block.is_request:
            self._requests.append(block)

    @property
    def last_request(self) -> Block | None:
        """The latest request in the context that says more than "go on". None if there is none."""
        return next(filter(asks, reversed(self._requests)), None)

    def burial(self, locator: Locator, depth: int, middle: float) -> tuple[int, int] | None:
        """The tokens before and after a buried statement. None if it is not buried.

        A kept statement is buried if the system prompt does not repeat it, and every mention lies in the
        share `middle` of the conversation with more than `depth` tokens on each side.
        """
        blocks, edges, total = self.conversation, self._edges, self._edges[-1]
        if total <= 2 * depth or not locator.best_block or locator.best_block.key not in self._indexes:
            return None
        margin, best = max(depth, (1 - middle) / 2 * total), self._indexes[locator.best_block.key]
        first_deep, last_deep = bisect_right(edges, margin), bisect_left(edges, total - margin) - 1
        depths = None
        # Besides the best block, only those near either end can change the answer.
        for index in chain([best], range(min(first_deep, len(blocks))), range(last_deep, len(blocks))):
            text, match = blocks[index].text, locator.match_in(blocks[index])
            if match.kept:
                size = edges[index + 1] - edges[index]
                offsets = [max(0, find(match.quote)) for find in (text.find, text.rfind)]
                first, last = (edges[index] + size * offset // len(text) for offset in offsets)
                if first <= margin or last >= total - margin:
                    return None
                depths = depths or (first, total - first)
        prompt = (block for block in self.setup if block.source is Source.SYSTEM)
        return None if any(locator.repeated_in(block) for block in prompt) else depths

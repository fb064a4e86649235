"""Where things stand in the conversation, which is the context without system prompt and tools."""

from bisect import bisect_left, bisect_right
from itertools import chain

from ctxtrace.analysis.tracking.conversations import asks
from ctxtrace.analysis.tracking.locate import Locator
from ctxtrace.model import SETUP, Block, Source, Step


class Layout:
    """To be advanced through every step of a lane, in order."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.setup: list[Block] = []
        self.talk: list[Block] = []
        self.has_summary = False
        self._edges = [0]  # the tokens before each block, and then in all
        self._places: dict[int, int] = {}
        self._requests: list[Block] = []

    def advance(self, step: Step) -> None:
        if step.appended is None:
            self._clear()
        for block in step.to_scan:
            if block.source in SETUP:
                self.setup.append(block)
                continue
            self._places.setdefault(block.key, len(self.talk))
            self.talk.append(block)
            self._edges.append(self._edges[-1] + step.sizes[block])
            self.has_summary |= block.source is Source.SUMMARY
            if block.is_request:
                self._requests.append(block)

    @property
    def last_request(self) -> Block | None:
        return next(filter(asks, reversed(self._requests)), None)

    def reply_before(self, request: Block) -> str:
        at = self._places.get(request.key, 0)
        return self.talk[at - 1].text if at and self.talk[at - 1].role == "assistant" else ""

    def burial(self, locator: Locator, depth: int, middle: float) -> tuple[int, int] | None:
        """The tokens before and after a kept statement, if every mention of it lies in the share `middle`
        of the conversation, with more than `depth` tokens on each side."""
        edges, total = self._edges, self._edges[-1]
        if total <= 2 * depth or not locator.best_block or locator.best_block.key not in self._places:
            return None
        margin, home = max(depth, (1 - middle) / 2 * total), self._places[locator.best_block.key]
        first_deep, last_deep = bisect_right(edges, margin), bisect_left(edges, total - margin) - 1
        depths = None
        for at in chain([home], range(min(first_deep, len(self.talk))), range(last_deep, len(self.talk))):
            text, match = self.talk[at].text, locator.within(self.talk[at])
            if match.kept:
                size = edges[at + 1] - edges[at]
                places = [max(0, find(match.quote)) for find in (text.find, text.rfind)]
                before, last = (edges[at] + size * place // len(text) for place in places)
                if before <= margin or last >= total - margin:
                    return None
                depths = depths or (before, total - before)
        prompt = (block for block in self.setup if block.source is Source.SYSTEM)
        return None if any(locator.repeated_in(block) for block in prompt) else depths

"""The trimming policy, and the contexts that a lane would have had under it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ctxtrace.analysis.metrics.retrieval_scores import rankings_in
from ctxtrace.model import Block, Prefix, Source, Step
from ctxtrace.workflows.whatif.edits import Edits, passages_to_drop
from ctxtrace.workflows.whatif.turns import Turns, is_result


class TrimPolicy(NamedTuple):
    """The ways to trim a context that `whatif` can try. A field that is None is not applied."""

    keep_turns: int | None = None
    """Drop all turns but this many of the latest."""
    keep_results: int | None = None
    """Clear all tool results but this many of the latest."""
    cap_results: int | None = None
    """Cut each tool result to this many tokens."""
    top_k: int | None = None
    """Keep this many of the best passages of each list."""


@dataclass(slots=True)
class _Unit:
    """Blocks that are kept or dropped together: all those of one tool result, or any other single block."""

    blocks: list[Block]
    turn: int | None
    """None if `keep_turns` never drops it."""


class LaneTrimmer:
    """Applies a policy to the steps of one lane. Give it every step, in order.

    While the recorded context only grows, it reads only the new blocks.
    """

    def __init__(self, policy: TrimPolicy, edits: Edits) -> None:
        self._policy, self._edits = policy, edits
        self.first_applied: dict[str, int] = {}
        """For each field of the policy that has changed something, the first step at which it did."""
        self._reset()

    def _reset(self) -> None:
        """Forgets the context that was read so far."""
        self._turns, self._last_dropped_turn = Turns(), 0
        self._units: list[_Unit] = []
        self._uncleared_results: deque[_Unit] = deque()
        self._blocks: list[Block] = []

    def context_at(self, step: Step) -> Sequence[Block]:
        """The blocks that the lane's next step would have under the policy."""
        unread = step.to_scan
        if step.appended is None or self._extends_passage_list(step):
            unread = step.blocks
            self._reset()
        units = list(self._units_in(unread, step))
        self._units += units
        has_dropped = self._drop_old_turns(step)
        has_cleared = self._clear_old_results(step)
        if has_dropped or has_cleared:  # start a new list, since earlier steps share the old one
            self._blocks, units = [], self._units
        for unit in units:
            self._blocks += unit.blocks
        return Prefix(self._blocks)

    def _extends_passage_list(self, step: Step) -> bool:
        """Whether the step appends passages right after earlier ones, so that `top_k` must choose again."""
        if self._policy.top_k is None or not (step.appended and step.previous and step.previous.blocks):
            return False
        return step.appended[0].source is step.previous.blocks[-1].source is Source.RETRIEVAL

    def _units_in(self, blocks: Sequence[Block], step: Step) -> Iterator[_Unit]:
        """Splits new blocks into units, applying `top_k` and `cap_results`. Queues results for clearing."""
        cap = self._policy.cap_results
        for message in self._messages_in(list(blocks), step):
            turns = list(self._turns.numbers_in(message))
            starts = [index for index in range(len(message)) if _starts_unit(message, index)]
            for start, end in pairwise([*starts, len(message)]):
                original = message[start:end]
                unit = _Unit(original, turns[start])
                if is_result(original[0]):
                    self._uncleared_results.append(unit)
                    if cap is not None:
                        unit.blocks = self._edits.capped(original, cap, step)
                    if unit.blocks is not original:
                        self.first_applied.setdefault("cap_results", step.number)
                yield unit

    def _messages_in(self, blocks: list[Block], step: Step) -> Iterator[list[Block]]:
        """Splits blocks into messages, without the passages that `top_k` drops. A message may be empty."""
        dropped: set[int] = set()
        if self._policy.top_k is not None:
            scores = {passage.text: passage.score for ranking in rankings_in(step) for passage in ranking}
            if dropped := passages_to_drop(blocks, self._policy.top_k, scores):
                self.first_applied.setdefault("top_k", step.number)
        starts = [index for index, block in enumerate(blocks) if block.opens or index == 0]
        for start, end in pairwise([*starts, len(blocks)]):
            message = []
            for index in range(start, end):
                if index not in dropped:
                    message.append(blocks[index])
                elif blocks[index].role == "tool" and self._policy.top_k == 0 and _starts_unit(blocks, index):
                    message.append(self._edits.cleared(blocks[index]))  # its call still needs an answer
            if message and start in dropped and not message[0].opens:
                message[0] = self._edits.opening(message[0])
            yield message

    def _drop_old_turns(self, step: Step) -> bool:
        """Applies `keep_turns`, and returns whether any turn was dropped."""
        if self._policy.keep_turns is None:
            return False
        last_to_drop = self._turns.latest - self._policy.keep_turns
        if last_to_drop <= self._last_dropped_turn:
            return False
        kept: list[_Unit] = []
        lost_opening = False
        for unit in self._units:
            if unit.turn is not None and unit.turn <= last_to_drop:
                lost_opening |= unit.blocks[0].opens
                continue
            if lost_opening and not unit.blocks[0].opens:  # the start of its message was dropped
                unit.blocks = [self._edits.opening(unit.blocks[0]), *unit.blocks[1:]]
            kept.append(unit)
            lost_opening = False
        self._units, self._last_dropped_turn = kept, last_to_drop
        self._uncleared_results = deque(
            unit for unit in self._uncleared_results if unit.turn is None or unit.turn > last_to_drop
        )
        self.first_applied.setdefault("keep_turns", step.number)
        return True

    def _clear_old_results(self, step: Step) -> bool:
        """Applies `keep_results`, and returns whether the text of any result changed."""
        keep, is_changed = self._policy.keep_results, False
        while keep is not None and len(self._uncleared_results) > keep:
            unit = self._uncleared_results.popleft()
            stub = self._edits.cleared(unit.blocks[0])
            if not unit.blocks[0].cleared and [block.text for block in unit.blocks] != [stub.text]:
                unit.blocks, is_changed = [stub], True
                self.first_applied.setdefault("keep_results", step.number)
        return is_changed


def _starts_unit(blocks: Sequence[Block], index: int) -> bool:
    """Whether a block starts a unit. Each does, except a tool result's images and its later cut-out parts."""
    block, previous = blocks[index], blocks[index - 1]
    if index == 0 or block.opens or block.cleared or not previous.role == block.role == "tool":
        return True
    return not (block.opaque or (block.whole and block.whole is previous.whole))

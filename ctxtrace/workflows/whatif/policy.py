"""The contexts that an application would have assembled under another policy."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ctxtrace.analysis.metrics.retrieval_scores import rankings_in
from ctxtrace.model import Block, Prefix, Source, Step
from ctxtrace.workflows.whatif.edits import Edits, beyond_top
from ctxtrace.workflows.whatif.turns import Turns, is_result


class TrimPolicy(NamedTuple):
    keep_turns: int | None = None
    keep_results: int | None = None
    cap_results: int | None = None
    top_k: int | None = None


@dataclass(slots=True)
class _Unit:
    """What stays or goes as one: a tool result with all its blocks, or any other block."""

    blocks: list[Block]
    turn: int | None
    """None for what no window drops."""
    opens: bool


class Assembly:
    """To be given every step of a lane, in order. Where the lane only grows, it reads only what is new."""

    def __init__(self, policy: TrimPolicy, edits: Edits) -> None:
        self._policy, self._edits = policy, edits
        self.first_applied: dict[str, int] = {}
        """The step at which each part of the policy first changed something."""
        self._start()

    def _start(self) -> None:
        self._turns, self._dropped_to = Turns(), 0
        self._units: list[_Unit] = []
        self._whole_results: deque[_Unit] = deque()
        self._blocks: list[Block] = []

    def context_at(self, step: Step) -> Sequence[Block]:
        new = step.to_scan
        if step.appended is None or self._lengthens_a_list(step):
            new = step.blocks
            self._start()
        units = list(self._read(new, step))
        self._units += units
        if self._slide(step) | self._clear(step):
            self._blocks, units = [], self._units
        for unit in units:
            self._blocks += unit.blocks
        return Prefix(self._blocks)

    def _lengthens_a_list(self, step: Step) -> bool:
        if self._policy.top_k is None or not (step.appended and step.previous and step.previous.blocks):
            return False
        return step.appended[0].source is step.previous.blocks[-1].source is Source.RETRIEVAL

    def _read(self, blocks: Sequence[Block], step: Step) -> Iterator[_Unit]:
        cap = self._policy.cap_results
        for message in self._messages(list(blocks), step):
            turns = list(self._turns.of(message))
            starts = [at for at in range(len(message)) if _starts_unit(message, at)]
            for start, end in pairwise([*starts, len(message)]):
                unit = _Unit(own := message[start:end], turns[start], own[0].opens)
                if is_result(own[0]):
                    self._whole_results.append(unit)
                    if cap is not None and (capped := self._edits.capped(own, cap, step)) is not own:
                        unit.blocks = capped
                        self.first_applied.setdefault("cap_results", step.number)
                yield unit

    def _messages(self, blocks: list[Block], step: Step) -> Iterator[list[Block]]:
        """Without the passages that do not make the top."""
        surplus: set[int] = set()
        if self._policy.top_k is not None:
            scores = {own.text: own.score for ranking in rankings_in(step) for own in ranking}
            if surplus := beyond_top(blocks, self._policy.top_k, scores):
                self.first_applied.setdefault("top_k", step.number)
        starts = [at for at, block in enumerate(blocks) if block.opens or not at]
        for start, end in pairwise([*starts, len(blocks)]):
            message = []
            for at in range(start, end):
                if at not in surplus:
                    message.append(blocks[at])
                elif blocks[at].role == "tool" and self._policy.top_k == 0 and _starts_unit(blocks, at):
                    message.append(self._edits.cleared([blocks[at]]))  # its call still needs an answer
            if message and start in surplus and not message[0].opens:
                message[0] = self._edits.opening(message[0])
            yield message

    def _slide(self, step: Step) -> bool:
        keep = self._policy.keep_turns
        if keep is None or (last := self._turns.latest - keep) <= self._dropped_to:
            return False
        kept: list[_Unit] = []
        lost_opening = False
        for unit in self._units:
            if unit.turn is not None and unit.turn <= last:
                lost_opening |= unit.opens
                continue
            if lost_opening and not unit.opens:
                unit.blocks, unit.opens = [self._edits.opening(unit.blocks[0]), *unit.blocks[1:]], True
            kept.append(unit)
            lost_opening = False
        self._units, self._dropped_to = kept, last
        self._whole_results = deque(
            unit for unit in self._whole_results if unit.turn is None or unit.turn > last
        )
        self.first_applied.setdefault("keep_turns", step.number)
        return True

    def _clear(self, step: Step) -> bool:
        keep, is_changed = self._policy.keep_results, False
        while keep is not None and len(self._whole_results) > keep:
            unit = self._whole_results.popleft()
            stub = self._edits.cleared(unit.blocks)
            if [block.text for block in unit.blocks] != [stub.text]:
                unit.blocks, is_changed = [stub], True
                self.first_applied.setdefault("keep_results", step.number)
        return is_changed


def _starts_unit(blocks: Sequence[Block], at: int) -> bool:
    block, before = blocks[at], blocks[at - 1]
    if not at or block.opens or not before.role == block.role == "tool":
        return True
    return not (block.opaque or (block.whole and block.whole is before.whole))

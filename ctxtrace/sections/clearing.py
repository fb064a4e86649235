"""Clears the oldest tool uses and thinking from a context, as a server reports that it did."""

from collections.abc import Sequence
from dataclasses import replace

from ctxtrace.model import Block, Source
from ctxtrace.providers.formats.anthropic.edits import Clearing, Edits

_STUB = "[cleared by the server]"
"""Stands for the server's own placeholder, whose words no reply gives."""


class Clearer:
    """Applies clearings to the contexts of one run. A block gets one stub, which all later steps share."""

    def __init__(self) -> None:
        self._stubs: dict[Block, Block] = {}

    def apply(self, blocks: Sequence[Block], edits: Edits) -> Sequence[Block]:
        """The blocks without the cleared thinking, and with a stub for each cleared result or call."""
        for clearing in edits.thinking:
            blocks = _without_old_thinking(blocks, clearing)
        for clearing in edits.tool_uses:
            blocks = self._with_stubs(blocks, clearing)
        return blocks

    def _with_stubs(self, blocks: Sequence[Block], clearing: Clearing) -> list[Block]:
        answered = dict.fromkeys(block.call for block in blocks if block.call)
        uses = [call for call in answered if call.name not in clearing.excluded_tools]
        count = max(0, len(uses) - clearing.keep) if clearing.cleared is None else clearing.cleared
        calls = set(uses[:count])
        inputs = clearing.clears_inputs
        shown: list[Block] = []
        last_cleared: Block | None = None
        for block in blocks:
            if block.call in calls:
                if block.as_given is not last_cleared:  # a result that tags cut up gets one stub
                    shown.append(self._stub(block.as_given))
                last_cleared = block.as_given
            elif last_cleared and block.role == "tool" and not block.call_id:
                pass  # an image in that result
            else:
                clears_input = block in calls and (
                    inputs if isinstance(inputs, bool) else block.name in inputs
                )
                shown.append(self._stub(block) if clears_input else block)
                last_cleared = None
        return shown

    def _stub(self, block: Block) -> Block:
        if block not in self._stubs:
            key = hash((block.kind, _STUB)) or 1
            self._stubs[block] = replace(
                block, text=_STUB, data=None, failed=False, opaque=True, cleared=block, key=key, start=0
            )
        return self._stubs[block]


def _without_old_thinking(blocks: Sequence[Block], clearing: Clearing) -> list[Block]:
    """The blocks without the reasoning of the oldest turns. A turn is all that answers one request."""
    turn_starts: list[int] = []
    is_new_turn = True
    for at, block in enumerate(blocks):
        if block.source is Source.REASONING and is_new_turn:
            turn_starts.append(at)
            is_new_turn = False
        is_new_turn = is_new_turn or block.is_request
    count = max(0, len(turn_starts) - clearing.keep)
    if clearing.cleared is not None:
        count = min(count, clearing.cleared)
    end = turn_starts[count] if count < len(turn_starts) else len(blocks)
    return [block for at, block in enumerate(blocks) if at >= end or block.source is not Source.REASONING]

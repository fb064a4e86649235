"""Where each lane came from, what it consumed and what it handed back."""

from dataclasses import dataclass
from itertools import pairwise

from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.values.walk import string_leaves

_STEPS_SEARCHED = 200
_SHORTEST_BRIEF = 12
"""Characters. A shorter argument may stand in a request by chance."""


@dataclass(slots=True)
class Branch:
    steps: list[Step]
    started_by: Step | None = None
    """The step whose tool call gave it its request, or whose context it was forked from."""
    handed_back: int | None = None
    """The tokens of that call's result."""

    @property
    def consumed(self) -> int:
        return sum(step.total for step in self.steps)


def branches_of(trace: Trace) -> dict[str, Branch]:
    lanes = trace.lanes
    following = {step: after for lane in lanes.values() for step, after in pairwise(lane)}
    ending_in: dict[int, list[Step]] = {}
    for step in trace.steps:
        if step.blocks:
            ending_in.setdefault(step.blocks[-1].key, []).append(step)
    return {
        name: _delegated(lane, following) or Branch(lane, _forked_from(lane[0], ending_in))
        for name, lane in lanes.items()
    }


def _delegated(lane: list[Step], following: dict[Step, Step]) -> Branch | None:
    head = lane[0]
    request = next((block.text.strip() for block in reversed(head.blocks) if block.is_request), "")
    for step in reversed(head.trace.steps[max(0, head.number - 1 - _STEPS_SEARCHED) : head.number - 1]):
        after = following.get(step)
        for call in (*step.reply.blocks, *(after.entered if after else ())):
            if call.source is Source.TOOL_CALLS and any(
                _briefs(text, request) for text in string_leaves(call.data)
            ):
                return Branch(lane, step, _result_size(call, after, following))
    return None


def _briefs(argument: str, request: str) -> bool:
    """A harness may put words round the brief, but a path that a long request mentions is not its brief."""
    return len(argument) >= max(_SHORTEST_BRIEF, min(200, len(request) // 3)) and argument.strip() in request


def _result_size(call: Block, step: Step | None, following: dict[Step, Step]) -> int | None:
    for _ in range(_STEPS_SEARCHED):
        if step is None:
            break
        if results := [block for block in step.entered if block.call and block.call.key == call.key]:
            return sum(step.sizes[block] for block in results)
        step = following.get(step)
    return None


def _forked_from(head: Step, ending_in: dict[int, list[Step]]) -> Step | None:
    for block in reversed(head.blocks):
        if earlier := [step for step in ending_in.get(block.key, ()) if step.number < head.number]:
            return earlier[-1]
    return None

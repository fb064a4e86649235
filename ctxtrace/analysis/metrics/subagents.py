"""Finds which step started each lane, the tokens that the lane used, and the size of its result."""

from dataclasses import dataclass
from itertools import pairwise

from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.values.walk import string_leaves

_STEPS_SEARCHED = 200
"""How far to look back for the call that started a lane, and ahead for that call's result."""
_LONG_BRIEF = 200
"""Characters. An argument of this length can be a brief, however long the request is."""
_SHORTEST_BRIEF = 12
"""Characters. A shorter argument may stand in a request by chance."""


@dataclass(slots=True)
class Branch:
    """A lane, and how it is connected to the lane that started it."""

    steps: list[Step]
    started_by: Step | None = None
    """The step whose tool call gave the lane its request, or whose context it was forked from."""
    handed_back: int | None = None
    """The tokens of that call's result. None if there is no such call or result."""

    @property
    def consumed(self) -> int:
        """The input tokens of all the lane's steps."""
        return sum(step.total for step in self.steps)


def branches_of(trace: Trace) -> dict[str, Branch]:
    """The branch of each lane, by the lane's name."""
    lanes = trace.lanes
    next_steps = {step: after for lane in lanes.values() for step, after in pairwise(lane)}
    ending_in: dict[int, list[Step]] = {}
    for step in trace.steps:
        if step.blocks:
            ending_in.setdefault(step.blocks[-1].key, []).append(step)
    return {
        name: _delegated(lane, next_steps) or Branch(lane, _forked_from(lane[0], ending_in))
        for name, lane in lanes.items()
    }


def _delegated(lane: list[Step], next_steps: dict[Step, Step]) -> Branch | None:
    """The lane as a subagent's branch, if an earlier tool call holds its request; else None."""
    first = lane[0]
    request = next((block.text.strip() for block in reversed(first.blocks) if block.is_request), "")
    for step in reversed(first.trace.steps[max(0, first.number - 1 - _STEPS_SEARCHED) : first.number - 1]):
        after = next_steps.get(step)
        for call in (*step.reply.blocks, *(after.entered if after else ())):
            arguments = string_leaves(call.data) if call.source is Source.TOOL_CALLS else ()
            if any(_is_brief(argument, request) for argument in arguments):
                return Branch(lane, step, _result_size(call, after, next_steps))
    return None


def _is_brief(argument: str, request: str) -> bool:
    """Whether a tool call's argument is the brief (the instructions) in a subagent's request.

    A harness may add words to the brief, so it need only be a large part. A path that a long request mentions
    is too small a part.
    """
    shortest = max(_SHORTEST_BRIEF, min(_LONG_BRIEF, len(request) // 3))
    return len(argument) >= shortest and argument.strip() in request


def _result_size(call: Block, step: Step | None, next_steps: dict[Step, Step]) -> int | None:
    """The tokens of the call's result, looked for from `step` on in its lane. None if it is not found."""
    for _ in range(_STEPS_SEARCHED):
        if step is None:
            break
        if results := [block for block in step.entered if block.call and block.call.key == call.key]:
            return sum(step.sizes[block] for block in results)
        step = next_steps.get(step)
    return None


def _forked_from(first: Step, ending_in: dict[int, list[Step]]) -> Step | None:
    """The earlier step whose context `first` extends, judged by that step's last block; else None.

    `ending_in` has the steps by the key of their last block.
    """
    for block in reversed(first.blocks):
        if earlier := [step for step in ending_in.get(block.key, ()) if step.number < first.number]:
            return earlier[-1]
    return None

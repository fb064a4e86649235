"""Works out which declarations (goal, constraints, task, model and window) apply at each step."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ctxtrace.model import Call, Json, Options, Step
from ctxtrace.names import plain_name
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.sections.named_parts import CONSTRAINT_PARTS, GOAL_PARTS
from ctxtrace.traces.peers import Peers
from ctxtrace.values.text import text_of

_DECLARATIONS = ("goal", "constraints", "task", "model", "window")


def add_declarations(lanes: Sequence[Sequence[Step]]) -> None:
    """Sets each step's `declared` and `model`. A declaration lasts in its lane until it is replaced.

    A call's own options override its named parts, which override its wrappers. A new task ends the previous
    task's goal and constraints. So does a new conversation outside the wrapper that declared them.
    """
    by_wrapper = _wrapper_declarations(lanes)
    for index, lane in enumerate(lanes):
        declared = Options()
        for step in lane:
            wrappers = [by_wrapper[id, index] for id in step.call.wrappers]
            given: dict[str, Json] = {}
            for options in (*wrappers, _declared_by_parts(step.call), step.call.options):
                given |= {key: value for key in _DECLARATIONS if (value := getattr(options, key)) is not None}
            is_new_task = declared.task is not None and given.get("task", declared.task) != declared.task
            if is_new_task or _leaves_wrapper(step):
                declared = replace(declared, goal=None, constraints=None)
            step.declared = declared = replace(declared, **given)
            step.model = given.get("model") or step.model or declared.model or step.answer.model


def _leaves_wrapper(step: Step) -> bool:
    """Whether a single call comes after one whose wrapper, with a goal or constraints, has ended."""
    wrappers = step.previous.call.wrappers if step.previous and step.stands_alone else {}
    return any(own.goal or own.constraints for id, own in wrappers.items() if id not in step.call.wrappers)


def text_length(step: Step) -> int:
    """The characters in the step's context."""
    return sum(len(block.text) for block in step.blocks)


def _wrapper_declarations(lanes: Sequence[Sequence[Step]]) -> dict[tuple[str, int], Options]:
    """What each wrapper declares for each lane in it, by id and index. It speaks for its own agent's lanes.

    That is the agent of the lane whose first step inside the wrapper quotes most of its goal and constraints.
    A tie goes to the lane with most steps inside it, and then to the one with the longest last context.
    A constraint that stands only in another agent's prompt goes to that agent.
    """
    step_counts: dict[str, Counter[int]] = defaultdict(Counter)
    given: dict[str, Options] = {}
    quoted: dict[tuple[str, int], int] = {}
    for index, lane in enumerate(lanes):
        for step in lane:
            for id, options in step.call.wrappers.items():
                step_counts[id][index] += 1
                if (id, index) not in quoted:
                    given[id] = options
                    texts = filter(None, [options.goal, *(options.constraints or ())])
                    quoted[id, index] = sum(any(text in b.text for b in step.blocks) for text in texts)
    peers, declared = Peers(lanes), {}
    lengths = [text_length(lane[-1]) for lane in lanes] if step_counts else []
    for id, counts in step_counts.items():
        own = max(counts, key=lambda index: (quoted[id, index], counts[index], lengths[index]))
        bound = {text: peers.meant_for(text, lanes[own]) for text in given[id].constraints or ()}
        for index in counts:
            options = given[id] if peers.is_peer(lanes[index], of=lanes[own]) else Options()
            if any(lane is not lanes[own] for lane in bound.values()):
                constraints = [text for text, lane in bound.items() if peers.is_peer(lanes[index], of=lane)]
                options = replace(options, constraints=constraints or None)
            declared[id, index] = options
    return declared


def _declared_by_parts(call: Call) -> Options:
    """The goal and the constraints that a call gives as named parts, such as `{"goal": "Book a hall"}`."""
    options = Options()
    if call.shape != "parts":
        return options
    for part, pieces in fields_of(call):
        texts = filter(None, (text_of(piece.value).strip() for piece in pieces if piece.value))
        if plain_name(part) in GOAL_PARTS:
            options.goal = "\n".join(texts) or None
        elif plain_name(part) in CONSTRAINT_PARTS:
            # An empty part has lost its constraints, not withdrawn them, so None leaves them in force.
            options.constraints = [line for line in "\n".join(texts).split("\n") if line.strip()] or None
    return options

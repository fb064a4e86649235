"""Works out which step continues which, and so splits a trace's steps into lanes.

    step 1   lead prompt, request A                      main
    step 2   lead prompt, request A, call, result        main, since it extends step 1
    step 3   helper prompt, request B                    side-1, since it is another agent's
    step 4   lead prompt, summary, request C             main, since step 2's agent resumes

`chains` links the steps that share some conversation, and `resume` joins chains that share none into lanes.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, starmap
from operator import attrgetter

from ctxtrace.model import TURNS, Source, Step, shared_start
from ctxtrace.traces.chains import link_chains, steps_in
from ctxtrace.traces.resume import join_chains
from ctxtrace.traces.same_agent import Team

_KEY = attrgetter("key")


def split_into_lanes(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps grouped into lanes, in the order that the lanes start. Calls `link_steps` on each lane."""
    if steps and all(starmap(_plainly_continues, pairwise(steps))):  # as in most traces
        lanes = [list(steps)]
    else:
        team = Team()
        lanes = [steps_in(chain) for chain in join_chains(link_chains(steps, team), team)]
    for lane in lanes:
        link_steps(lane)
    return lanes


def _plainly_continues(before: Step, step: Step) -> bool:
    """Whether the same agent and model get all of the earlier context again, then a reply and more turns."""
    if (step.model, step.call.declared("agent")) != (before.model, before.call.declared("agent")):
        return False
    if not before.blocks or shared_start(before.blocks, step.blocks) < len(before.blocks):
        return False
    added = step.blocks[len(before.blocks) :]
    return bool(added) and added[0].role == "assistant" and all(block.source in TURNS for block in added)


def name_lanes(lanes: list[list[Step]]) -> None:
    """Sets each step's `lane`: the name given with `agent=`, or `main` for the largest lane without one.

    The other lanes, and a name's later uses, are numbered: `sub-1`, `critic-2`.
    """
    uses: Counter[str] = Counter()
    agents = {lane[0]: lane[0].call.declared("agent") for lane in lanes}
    by_size = sorted(lanes, key=lambda lane: (-len(lane), -sum(step.total for step in lane)))
    main = next((lane for lane in by_size if not agents[lane[0]]), None)
    for lane in sorted(lanes, key=lambda lane: lane is not main):
        name = "main" if lane is main else agents[lane[0]]
        stem = name or lane_kind(lane, main)
        uses[stem] += 1
        for step in lane:
            step.lane = name if name and uses[stem] == 1 else f"{stem}-{uses[stem]}"


def lane_kind(lane: list[Step], main: list[Step] | None) -> str:
    """What to call an unnamed lane: `branch` if it starts like `main`, else `side` for one step, or `sub`."""
    if main and _opening_keys(lane[0]) == _opening_keys(main[0]):
        return "branch"
    return "side" if len(lane) == 1 else "sub"


def _opening_keys(step: Step) -> list[int | None]:
    """The keys of the step's first system block and first request."""
    kinds = Source.SYSTEM, Source.USER
    return [next((block.key for block in step.blocks if block.source is kind), None) for kind in kinds]


def link_steps(lane: list[Step]) -> None:
    """Sets each step's `previous`, and what has changed since: `unchanged`, `appended`, `entered`, `left`."""
    lane[0].entered = lane[0].blocks
    keys = set(map(_KEY, lane[0].blocks))
    for before, step in pairwise(lane):
        step.previous, step.unchanged = before, shared_start(before.blocks, step.blocks)
        tail = step.tail
        step.entered = [block for block in tail if block.key not in keys]
        if step.unchanged == len(before.blocks):
            step.appended = tail
            keys.update(map(_KEY, tail))
        else:
            step.appended, keys = None, set(map(_KEY, step.blocks))
            step.left = [block for block in before.blocks[step.unchanged :] if block.key not in keys]

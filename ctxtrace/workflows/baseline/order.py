"""Arranges a trace's steps into lanes that do not depend on which of its concurrent calls came first.

A recording's own lanes do depend on that. If one agent is asked "Find B" and "Find A" at once, its lane may
have them in either order, and the baseline would change from run to run. So the lanes are made again:

1. Cut them into *conversations*: stretches in which each step needed the one before.
2. Sort the conversations by their text, which puts "Find A" first.
3. Put one agent's one-step conversations into one lane, and name the lanes.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, pairwise

from ctxtrace.caching import trace_cache
from ctxtrace.importers.formats import dumps
from ctxtrace.model import CONVERSATION, SETUP, Origin, Source, Step, Trace
from ctxtrace.traces.declarations import text_length
from ctxtrace.traces.lanes import lane_kind
from ctxtrace.traces.same_agent import AgentMatch, AgentProfiles, match_agents
from ctxtrace.traces.strangers import conversation_of
from ctxtrace.values.grouping import grouped

Lanes = dict[str, list[Step]]
"""The steps of each lane, by the lane's name."""
_OPENING_LENGTH = 20
"""Characters of a system prompt: enough to tell agents apart, and too few to reach an id in it."""


def stable_lanes(trace: Trace) -> Lanes:
    """The lanes to write for a trace, in order. Another tool's log keeps the lanes and order that it has."""
    if trace.run.origin.format not in (Origin().format, dumps.FORMAT):
        return grouped((step.lane, step) for step in trace.steps)
    lanes: Lanes = {}
    merged = _merge_single_calls(sorted(_conversations(trace), key=text_order))
    unnamed = [lane for lane in merged if not _agent_name(lane)]
    main = max(unnamed, key=lambda lane: (len(lane), text_length(lane[-1])), default=None)
    for lane in sorted(merged, key=lambda lane: (_depth_on_server(lane[0]), lane is not main)):
        name = "main" if lane is main else _agent_name(lane)
        stem = name or lane_kind(lane, main)
        names = (name if name and number == 1 else f"{stem}-{number}" for number in count(1))
        lanes[next(each for each in names if each not in lanes)] = lane
    return lanes


def text_order(steps: list[Step]) -> list[object]:
    """A key that sorts lanes by text: requests first, so that editing a prompt or passage moves none."""
    first, last = steps[0].blocks, steps[-1].blocks
    return [
        [block.text for block in first if block.is_request],
        [block.text for block in last if block.source not in SETUP],
        [block.text for block in first],
        len(steps),
        _agent_name(steps),
        steps[0].model or "",
    ]


def _conversations(trace: Trace) -> Iterator[list[Step]]:
    """Cuts the trace's lanes into stretches in which each step needed the one before.

    If several requests are put to one history, the first to arrive continues it no more than the others do.
    So each starts a stretch, unless it is the only one of them that a later step continues.
    """
    profiles = AgentProfiles()
    history = {
        step: (profiles.of(step).opening[:_OPENING_LENGTH], _history_key(step)) for step in trace.steps
    }
    linked = {step for step in trace.steps if step.previous and _needs_previous(step, step.previous)}
    continued = {step.previous for step in linked}
    by_history: dict[tuple[str, int], list[Step]] = defaultdict(list)
    for step in trace.steps:
        by_history[history[step]].append(step)
    for rivals in by_history.values():
        if len({step.fingerprint for step in rivals}) > 1:
            going_on = continued.intersection(rivals)
            arrivals = {step for step in rivals if step.previous and history[step.previous] != history[step]}
            linked -= (arrivals - going_on) if len(going_on) == 1 else arrivals
    for lane in trace.lanes.values():
        starts = [index for index, step in enumerate(lane) if step not in linked]
        yield from (lane[start:end] for start, end in pairwise([*starts, len(lane)]))


def _history_key(step: Step) -> int:
    """A hash that is equal for one agent's steps whose conversations differ only in their last requests."""
    blocks = conversation_of(step)
    while blocks and blocks[-1].is_request:
        blocks.pop()
    return hash((step.call.declared("agent"), *(block.key for block in blocks)))


def _needs_previous(step: Step, previous: Step) -> bool:
    """Whether a step builds on the one before it in its lane, and so could not have come first."""
    if step.summarised or any(block.source is Source.SUMMARY or block.withheld for block in step.entered):
        return True
    if any(block.source is Source.SUMMARY for block in previous.answer.blocks):
        return True
    old = conversation_of(previous)
    gone = {block.key for block in step.left}
    kept = [block for block in old if block.key not in gone]
    new = [block for block in step.appended or step.entered if block.source in CONVERSATION]
    if len(kept) == len(old):  # the conversation has grown, or this is a second try
        return bool(old and new) or not all(block.is_request for block in old)
    # Some of it is gone. If only requests took its place, this is another question put to the same start.
    return bool(kept) and not all(block.is_request for block in new or kept)


def _merge_single_calls(conversations: list[list[Step]]) -> list[list[Step]]:
    """The conversations as lanes, with one agent's one-step conversations put together in one."""
    profiles = AgentProfiles()

    def is_same_agent(lane: list[Step], other: list[Step]) -> bool:
        if _agent_name(lane) != _agent_name(other) or lane[0].call.options.agent:
            return _agent_name(lane) == _agent_name(other)
        return match_agents(profiles.of(lane[0]), profiles.of(other[0])) is AgentMatch.CLOSE

    lanes: list[list[Step]] = []
    lanes_of_singles: list[list[Step]] = []
    for steps in conversations:
        if len(steps) > 1 or _depth_on_server(steps[0]):
            lanes.append(steps)
        elif lane := next((lane for lane in lanes_of_singles if is_same_agent(lane, steps)), None):
            lane += steps
        else:
            lanes.append(steps)
            lanes_of_singles.append(steps)
    return lanes


def _agent_name(lane: list[Step]) -> str:
    """The name that was given with `agent=`; empty if none was."""
    return lane[0].call.declared("agent") or ""


def _depth_on_server(step: Step) -> int:
    """How many calls the history that the server holds for this step has been through. 0 if it holds none.

    Lanes are sorted by this, because such history must come earlier in the file than a step that uses it.
    """
    return _depths_on_server(step.trace)[step]


@trace_cache
def _depths_on_server(trace: Trace) -> dict[Step, int]:
    depths: dict[Step, int] = {}
    by_id: dict[str | None, int] = {}
    for step in trace.steps:
        held = step.parameters.previous_reply or step.parameters.conversation
        depths[step] = by_id.get(held, 0) + 1 if held else 0
        by_id[step.answer.id] = by_id[step.parameters.conversation] = depths[step]
    return depths

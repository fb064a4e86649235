"""A trace's lanes in an order that does not depend on which of its concurrent calls came first."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from ctxtrace.importers.formats import dumps
from ctxtrace.model import CONVERSATION, SETUP, Origin, Source, Step, Trace
from ctxtrace.traces.same_agent import AgentMatch, AgentProfiles, match_agents

Lanes = dict[str, list[Step]]
_OPENING = 20
"""Characters of a system prompt: enough to tell agents apart, and short of any id in it."""


def lanes_of(trace: Trace) -> Lanes:
    """A recording's lanes follow the order of its calls, so they are put together again by content."""
    lanes: Lanes = {}
    if trace.run.origin.format not in (Origin().format, dumps.FORMAT):  # a log's order is a fact
        for step in trace.steps:
            lanes.setdefault(step.lane, []).append(step)
        return lanes
    joined = _joined(sorted(_conversations(trace), key=wording))
    unnamed = [lane for lane in joined if not _agent(lane)]
    main = max(unnamed, key=lambda lane: (len(lane), _length(lane[-1])), default=None)
    for lane in sorted(joined, key=lambda lane: (_depth_on_server(lane[0]), lane is not main)):
        name = "main" if lane is main else _agent(lane)
        stem = name or _stem(lane, main)
        names = (f"{stem}-{number}" if number > 1 or not name else name for number in count(1))
        lanes[next(each for each in names if each not in lanes)] = lane
    return lanes


def wording(steps: list[Step]) -> list[object]:
    """A key to sort by. Requests lead, so that an edit to a prompt or a passage moves nothing."""
    first, last = steps[0].blocks, steps[-1].blocks
    return [
        [block.text for block in first if block.is_request],
        [block.text for block in last if block.source not in SETUP],
        [block.text for block in first],
        len(steps),
        steps[0].call.declared("agent") or "",
        steps[0].model or "",
    ]


def _conversations(trace: Trace) -> Iterator[list[Step]]:
    """Stretches of lanes in which each step needed the one before."""
    setups = AgentProfiles()
    pasts = {step: (setups.of(step).opening[:_OPENING], _past(step)) for step in trace.steps}
    linked = {step for step in trace.steps if step.previous and _follows(step.previous, step)}
    carried_on = {step.previous for step in linked}
    rivals: dict[tuple[str, int], list[Step]] = defaultdict(list)
    for step in trace.steps:
        rivals[pasts[step]].append(step)
    # Of several questions put to one history, the first to arrive is no more its sequel than the others.
    for steps in rivals.values():
        if len({step.fingerprint for step in steps}) > 1:
            going_on = carried_on.intersection(steps)
            own = {step for step in steps if step.previous and pasts[step.previous] != pasts[step]}
            linked -= own - going_on if len(going_on) == 1 else own
    for lane in trace.lanes.values():
        starts = [at for at, step in enumerate(lane) if step not in linked]
        yield from (lane[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


def _past(step: Step) -> int:
    """Equal for steps whose conversations differ only in their closing requests."""
    talk = [block for block in step.blocks if block.source in CONVERSATION]
    while talk and talk[-1].is_request:
        talk.pop()
    return hash((step.call.declared("agent"), *(block.key for block in talk)))


def _follows(before: Step, step: Step) -> bool:
    if any(block.source is Source.SUMMARY or block.withheld for block in step.entered):
        return True
    talk = [block for block in before.blocks if block.source in CONVERSATION]
    gone = {block.key for block in step.left}
    kept = [block for block in talk if block.key not in gone]
    new = [block for block in step.appended or step.entered if block.source in CONVERSATION]
    if len(kept) == len(talk):  # it has grown, or is a second try
        return bool(talk and new) or not all(block.is_request for block in talk)
    return bool(kept) and not all(block.is_request for block in new or kept)


def _joined(conversations: list[list[Step]]) -> list[list[Step]]:
    """One agent's single calls share a lane."""
    setups = AgentProfiles()
    lanes: list[list[Step]] = []
    singles: list[list[Step]] = []
    for steps in conversations:
        is_single = len(steps) == 1 and not _depth_on_server(steps[0])
        alike = (
            lane
            for lane in (singles if is_single else ())
            if _agent(lane) == _agent(steps)
            and (_agent(lane) or match_agents(setups.of(lane[0]), setups.of(steps[0])) is AgentMatch.CLOSE)
        )
        if lane := next(alike, None):
            lane += steps
        else:
            lanes.append(steps)
            singles += [steps] * is_single
    return lanes


def _agent(lane: list[Step]) -> str:
    return lane[0].call.declared("agent") or ""


def _length(step: Step) -> int:
    return sum(len(block.text) for block in step.blocks)


def _depth_on_server(step: Step) -> int:
    """History that the server holds must stand in the file before a step that draws on it."""
    is_held = step.parameters.previous_reply or step.parameters.conversation
    return sum(block.source not in SETUP for block in step.blocks) if is_held else 0


def _stem(lane: list[Step], main: list[Step] | None) -> str:
    def opening(step: Step) -> list[int | None]:
        kinds = Source.SYSTEM, Source.USER
        return [next((block.key for block in step.blocks if block.source is kind), None) for kind in kinds]

    return "branch" if main and opening(lane[0]) == opening(main[0]) else "side" if len(lane) == 1 else "sub"

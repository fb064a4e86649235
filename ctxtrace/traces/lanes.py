"""Which step continues which, and so which agent's lane each is in."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from ctxtrace.model import CONVERSATION, Block, Prefix, Source, Step
from ctxtrace.traces.same_agent import AgentMatch, AgentProfile, AgentProfiles, match_agents

_LANES_SEARCHED = 32


@dataclass(eq=False, slots=True)
class _Node:
    step: Step
    setup: AgentProfile
    agent: str | None
    talk: list[int]
    """The keys of the conversation, in order."""
    newest: int | None
    """The last of those that is not a result, since results get cleared."""
    before: "_Node | None" = None
    after: "_Node | None" = None
    thread: Sequence[Step] = ()
    """At either end of a thread, its steps. The log says that they belong together."""
    is_fork: bool = False


def chains_of(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps in lanes, each step knowing the one before it and what has changed since."""
    nodes = _nodes(steps)
    answered = {step.blocks[-1].key for step in steps if step.blocks}
    # The best pairs first: a pinned first message makes a late step look like a sequel of step 1 too.
    for _, earlier, later in sorted(_links(nodes), key=lambda link: link[0], reverse=True):
        if later.before is None and _rewinds(earlier, later, answered):
            later.is_fork = True
        elif later.before is None and earlier.after is None and not later.is_fork:
            earlier.after, later.before = later, earlier
    for node in nodes:
        _bypass_if_aside(node)
    chains = _joined([_chain(node) for node in nodes if node.before is None])
    lanes = [
        list(dict.fromkeys(step for node in chain for step in node.thread or [node.step])) for chain in chains
    ]
    for lane in lanes:
        connect(lane)
    return lanes


def name_lanes(lanes: list[list[Step]]) -> None:
    """`agent=` names a lane. The largest that has no name is `main`."""
    uses: Counter[str] = Counter()
    agents = {lane[0]: lane[0].call.declared("agent") for lane in lanes}
    by_size = sorted(lanes, key=lambda lane: (-len(lane), -sum(step.total for step in lane)))
    main = next((lane for lane in by_size if not agents[lane[0]]), None)
    for lane in sorted(lanes, key=lambda lane: lane is not main):
        name = "main" if lane is main else agents[lane[0]]
        is_branch = main is not None and _opening(lane[0]) == _opening(main[0])
        stem = name or ("branch" if is_branch else "side" if len(lane) == 1 else "sub")
        uses[stem] += 1
        for step in lane:
            step.lane = name if name and uses[stem] == 1 else f"{stem}-{uses[stem]}"


def _opening(step: Step) -> list[int | None]:
    """The keys of the first instruction and the first request."""
    kinds = Source.SYSTEM, Source.USER
    return [next((block.key for block in step.blocks if block.source is kind), None) for kind in kinds]


def _nodes(steps: Sequence[Step]) -> list[_Node]:
    """One for each step, except that a thread has one at each end only."""
    threads: dict[tuple[int, str | None], list[Step]] = {}
    for step in steps:
        shared = step.blocks.items if isinstance(step.blocks, Prefix) else step
        threads.setdefault((id(shared), step.call.declared("agent")), []).append(step)
    setups, nodes = AgentProfiles(), []
    for thread in threads.values():
        nodes.append(head := _node(thread[0], setups))
        # In a log, a second beginning is a rewind to the start.
        head.is_fork = isinstance(thread[0].blocks, Prefix) and not _has_past(thread[0])
        if len(thread) > 1:
            nodes.append(tail := _node(thread[-1], setups))
            head.after, tail.before, head.thread, tail.thread = tail, head, thread, thread
    return sorted(nodes, key=lambda node: node.step.number)


def _node(step: Step, setups: AgentProfiles) -> _Node:
    talk = [block for block in step.blocks if block.source in CONVERSATION]
    newest = next((block.key for block in reversed(talk) if block.source is not Source.TOOL_RESULTS), None)
    return _Node(step, setups.of(step), step.call.declared("agent"), [block.key for block in talk], newest)


def _links(nodes: list[_Node]) -> Iterator[tuple[tuple[int, ...], _Node, _Node]]:
    """Pairs of which the later may carry on the earlier's conversation, each with how well."""
    last_holder: dict[int, _Node] = {}
    ending_in: dict[int, list[_Node]] = {}
    for node in nodes:
        held = set(node.talk)
        enders = [ending_in[key] for key in node.talk[-64:] if key in ending_in][-3:]
        candidates = {
            *filter(None, map(last_holder.get, held)),
            *(end for ends in enders for end in ends[-16:]),
        }
        for earlier in candidates if node.before is None else ():
            if score := _score(earlier, node, held):
                yield (*score, earlier.step.number - node.step.number, -node.step.number), earlier, node
        last_holder.update(dict.fromkeys(held, node))
        if node.newest:
            ending_in.setdefault(node.newest, []).append(node)


def _score(earlier: _Node, later: _Node, held: set[int]) -> tuple[int, ...] | None:
    same_agent = earlier.agent == later.agent
    if not same_agent and (later.agent or not earlier.step.call.options.agent):
        return None
    keeps_newest = earlier.newest in held
    if not (kin := match_agents(earlier.setup, later.setup)) or not (keeps_newest or _has_past(later.step)):
        return None
    if earlier.talk == later.talk and (kin is AgentMatch.LOOSE or not _has_past(later.step)):
        return None  # the same thing was asked twice
    shared = len(held.intersection(earlier.talk))
    extends = later.talk[: len(earlier.talk)] == earlier.talk
    return same_agent, extends, keeps_newest, _holds_reply(earlier, held), kin, shared, len(held) > shared


def _has_past(step: Step) -> bool:
    return any(block.source in CONVERSATION and not block.is_request for block in step.blocks)


def _holds_reply(node: _Node, held: set[int]) -> bool:
    return any(block.key in held for block in node.step.reply.blocks)


def _rewinds(earlier: _Node, later: _Node, answered: set[int]) -> bool:
    """The later step goes back to a point of the earlier's conversation, and has only requests after it."""
    is_one_aside = earlier.before and not earlier.thread and earlier.before.newest in later.talk
    if earlier.newest in later.talk or is_one_aside:
        return False
    common = sum(
        1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(earlier.talk, later.talk, strict=False))
    )
    talk = [block for block in later.step.blocks if block.source in CONVERSATION]
    # Examples that open every call were never the last thing said.
    was_lived = common > 1 and not answered.isdisjoint(later.talk[:common])
    return was_lived and earlier.after is None and all(block.is_request for block in talk[common:])


def _bypass_if_aside(node: _Node) -> None:
    """A question put to a copy of the conversation, which then goes on without the question or its answer."""
    before, after = node.before, node.after
    if (
        not (before and after)
        or node.thread
        or not node.step.blocks[-1].is_request
        or node.talk[-1] in after.talk
    ):
        return
    held = set(after.talk)
    asks_anew = after.step.blocks[-1].is_request and after.talk[-1] not in node.talk
    if (
        held.issuperset(before.talk)
        and not _holds_reply(node, held)
        and (node.step.reply.blocks or asks_anew)
    ):
        before.after, after.before, node.before, node.after = after, before, None, None
        node.is_fork = True


def _chain(head: _Node) -> list[_Node]:
    chain = [head]
    while chain[-1].after:
        chain.append(chain[-1].after)
    return chain


def _joined(chains: list[list[_Node]]) -> list[list[_Node]]:
    """Join a chain to an ended one of the same agent, as after a compaction or in calls without history.

    Not if another conversation went on between them: that one called this agent a second time.
    """
    conversing = sorted(
        {
            step.number
            for chain in chains
            if len(chain) > 1
            for node in chain
            for step in node.thread or [node.step]
        }
    )
    lanes: list[list[_Node]] = []
    for chain in chains:
        head = chain[0]
        resumes = any(block.source is Source.SUMMARY or block.withheld for block in head.step.blocks)
        earlier = bisect_left(conversing, head.step.number)
        since = conversing[earlier - 1] if earlier and not resumes else 0
        ended = (
            lane for lane in lanes[-_LANES_SEARCHED:] if since <= lane[-1].step.number < head.step.number
        )
        own = [lane for lane in ended if _is_same_agent(lane[-1], head) and not head.is_fork]
        if lane := max(own, key=lambda lane: lane[-1].step.number, default=None):
            lanes.remove(lane)
            lane += chain
        lanes.append(lane or chain)
    return sorted(lanes, key=lambda lane: lane[0].step.number)


def _is_same_agent(tail: _Node, head: _Node) -> bool:
    return tail.agent == head.agent and (
        bool(head.agent) or match_agents(tail.setup, head.setup) is AgentMatch.CLOSE
    )


def connect(lane: list[Step]) -> None:
    lane[0].entered = lane[0].blocks
    held = {block.key for block in lane[0].blocks}
    for before, step in pairwise(lane):
        step.previous, step.appended = before, _appended(before.blocks, step.blocks)
        step.entered = [block for block in step.to_scan if block.key not in held]
        if step.appended is None:
            held = {block.key for block in step.blocks}
            step.left = [block for block in before.blocks if block.key not in held]
        else:
            held.update(block.key for block in step.appended)


def _appended(before: Sequence[Block], after: Sequence[Block]) -> Sequence[Block] | None:
    shares_a_list = isinstance(before, Prefix) and isinstance(after, Prefix) and before.items is after.items
    return after[len(before) :] if shares_a_list or after[: len(before)] == before else None

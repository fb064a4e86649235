"""Works out which step continues which, and so splits a trace's steps into lanes.

    step 1   lead prompt, request A                      main
    step 2   lead prompt, request A, call, result        main, since it extends step 1
    step 3   helper prompt, request B                    side-1, since it is another agent's
    step 4   lead prompt, summary, request C             main, since step 2's agent resumes

1. Score the pairs of steps that share some conversation and look like one agent's (see `same_agent`).
2. Link the best pairs first, into chains. A step that rewinds the conversation starts a new chain.
3. Take side questions out of the chains.
4. Append each chain to an ended chain of the same agent, if there is one. The results are the lanes.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from ctxtrace.model import CONVERSATION, Block, Prefix, Source, Step
from ctxtrace.traces.same_agent import AgentMatch, AgentProfile, AgentProfiles, match_agents

_BLOCKS_SEARCHED = 64
"""How many of a step's last blocks are looked up, to find the earlier steps that ended with one."""
_ENDINGS_TRIED = 3
"""Of the blocks that an earlier step did end with, how many of the last are used."""
_STEPS_PER_ENDING = 16
"""Of the steps that ended with one block, how many of the latest are scored."""
_LANES_SEARCHED = 32
"""How many of the latest lanes a chain may be appended to."""


@dataclass(eq=False, slots=True)
class _Node:
    """A step while it is being linked, with what is needed to compare it with others."""

    step: Step
    profile: AgentProfile
    agent: str | None
    """The name that was given with `agent=`."""
    keys: list[int]
    """The keys of the conversation's blocks, in order."""
    newest: int | None
    """The last of those keys that is not a tool result's, since results get cleared."""
    before: "_Node | None" = None
    after: "_Node | None" = None
    thread: Sequence[Step] = ()
    """If this is the first or the last step of a thread (see `_nodes`), all the thread's steps."""
    is_fork: bool = False
    """The step must start a new lane."""

    @property
    def steps(self) -> Sequence[Step]:
        """The steps that this node stands for."""
        return self.thread or [self.step]


def split_into_lanes(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps grouped into lanes, in the order that the lanes start. Calls `connect` on each lane."""
    nodes = _nodes(steps)
    last_keys = {step.blocks[-1].key for step in steps if step.blocks}
    # The best pairs go first: a pinned first message makes a late step seem to continue step 1 too.
    for _, earlier, later in sorted(_scored_pairs(nodes), key=lambda pair: pair[0], reverse=True):
        if later.before is None and _is_rewind(earlier, later, last_keys):
            later.is_fork = True
        elif later.before is None and earlier.after is None and not later.is_fork:
            earlier.after, later.before = later, earlier
    for node in nodes:
        _unlink_if_side_question(node)
    chains = _join_chains([_chain_from(node) for node in nodes if node.before is None])
    lanes = [list(dict.fromkeys(_steps_in(chain))) for chain in chains]
    for lane in lanes:
        link_steps(lane)
    return lanes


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


def conversation_of(step: Step) -> list[Block]:
    """The step's turns and summaries, without its system prompt, tools, passages and the like.

    What the server cleared or summarised during the call is included, since it shows which step came before.
    """
    blocks = [*step.summarised, *step.blocks] if step.summarised else step.blocks
    return [block.cleared or block for block in blocks if block.source in CONVERSATION]


def _opening_keys(step: Step) -> list[int | None]:
    """The keys of the step's first system block and first request."""
    kinds = Source.SYSTEM, Source.USER
    return [next((block.key for block in step.blocks if block.source is kind), None) for kind in kinds]


def _nodes(steps: Sequence[Step]) -> list[_Node]:
    """A node for each step, in order. A thread gets only two, already linked: its first and last step.

    A thread is one agent's steps that share a growing list of blocks. The log says that they belong together.
    """
    threads: dict[tuple[int, str | None], list[Step]] = {}
    for step in steps:
        shared = step.blocks.items if isinstance(step.blocks, Prefix) else step
        threads.setdefault((id(shared), step.call.declared("agent")), []).append(step)
    profiles, nodes = AgentProfiles(), []
    for thread in threads.values():
        nodes.append(head := _node(thread[0], profiles))
        # In a log, another thread that starts without history is a rewind to the start.
        head.is_fork = isinstance(thread[0].blocks, Prefix) and not _has_history(thread[0])
        if len(thread) > 1:
            nodes.append(tail := _node(thread[-1], profiles))
            head.after, tail.before = tail, head
            head.thread = tail.thread = thread
    return sorted(nodes, key=lambda node: node.step.number)


def _node(step: Step, profiles: AgentProfiles) -> _Node:
    blocks = conversation_of(step)
    keys = [block.key for block in blocks]
    newest = next((block.key for block in reversed(blocks) if block.source is not Source.TOOL_RESULTS), None)
    return _Node(step, profiles.of(step), step.call.declared("agent"), keys, newest)


def _scored_pairs(nodes: list[_Node]) -> Iterator[tuple[tuple[int, ...], _Node, _Node]]:
    """Yields (score, earlier, later) where the later step may continue the earlier. Ties go to the nearest.

    To save time, a step is compared only with the last step to hold each of its blocks, and with steps that
    ended with one of its last blocks.
    """
    last_holder: dict[int, _Node] = {}
    ending_with: dict[int, list[_Node]] = {}
    for node in nodes:
        keys = set(node.keys)
        if node.before is None:
            candidates = set(filter(None, map(last_holder.get, keys)))
            endings = [key for key in node.keys[-_BLOCKS_SEARCHED:] if key in ending_with]
            for key in endings[-_ENDINGS_TRIED:]:
                candidates.update(ending_with[key][-_STEPS_PER_ENDING:])
            for earlier in candidates:
                if score := _score(earlier, node, keys):
                    yield (*score, earlier.step.number - node.step.number, -node.step.number), earlier, node
        keys.update(block.key for block in node.step.reply.blocks if block.source is Source.SUMMARY)
        last_holder.update(dict.fromkeys(keys, node))
        if node.newest:
            ending_with.setdefault(node.newest, []).append(node)


def _score(earlier: _Node, later: _Node, later_keys: set[int]) -> tuple[int, ...] | None:
    """The evidence that the later step continues the earlier, most important first. None if it cannot."""
    same_name = earlier.agent == later.agent
    # A name that was given on the call itself, not on a wrapper, need not be repeated on the next call.
    inherits_name = not later.agent and earlier.step.call.options.agent
    if not (same_name or inherits_name):
        return None
    match = match_agents(earlier.profile, later.profile)
    keeps_newest = earlier.newest in later_keys
    if not match or not (keeps_newest or _has_history(later.step)):
        return None
    if earlier.keys == later.keys and (match is AgentMatch.LOOSE or not _has_history(later.step)):
        return None  # the same thing was asked twice
    extends = later.keys[: len(earlier.keys)] == earlier.keys
    shared = len(later_keys.intersection(earlier.keys))
    adds_blocks = len(later_keys) > shared
    return same_name, extends, keeps_newest, _reply_is_in(earlier, later_keys), match, shared, adds_blocks


def _has_history(step: Step) -> bool:
    """Whether the step's conversation has anything besides requests."""
    return any(block.source in CONVERSATION and not block.is_request for block in step.blocks)


def _reply_is_in(node: _Node, keys: set[int]) -> bool:
    return any(block.key in keys for block in node.step.reply.blocks)


def _is_rewind(earlier: _Node, later: _Node, last_keys: set[int]) -> bool:
    """Whether the later step goes back to a point in the earlier's conversation, and adds only requests.

    For example, `A a B b C c D` and then `A a E`. `last_keys` has the key of every step's last block.
    """
    # If only the earlier step's own turn is gone, that turn may have been a side question.
    drops_one_step = earlier.before and not earlier.thread and earlier.before.newest in later.keys
    if earlier.after or earlier.newest in later.keys or drops_one_step:
        return False
    pairs = zip(earlier.keys, later.keys, strict=False)
    common = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    # Few-shot examples are a common start too, but no step ever ended with one.
    is_real_history = common > 1 and not last_keys.isdisjoint(later.keys[:common])
    return is_real_history and all(block.is_request for block in conversation_of(later.step)[common:])


def _unlink_if_side_question(node: _Node) -> None:
    """Takes a step out of its chain if the conversation goes on without its request and its reply.

    For example, the second of `A`, `A a "Guess my next request."` and `A a B`.
    """
    before, after = node.before, node.after
    if not (before and after) or node.thread:
        return
    if not node.step.blocks[-1].is_request or node.keys[-1] in after.keys:
        return
    after_keys = set(after.keys)
    skips_only_this = after_keys.issuperset(before.keys) and not _reply_is_in(node, after_keys)
    asks_something_new = after.step.blocks[-1].is_request and after.keys[-1] not in node.keys
    if skips_only_this and (node.step.reply.blocks or asks_something_new):
        before.after, after.before, node.before, node.after = after, before, None, None
        node.is_fork = True


def _chain_from(head: _Node) -> list[_Node]:
    chain = [head]
    while chain[-1].after:
        chain.append(chain[-1].after)
    return chain


def _steps_in(chain: list[_Node]) -> list[Step]:
    """The chain's steps in order. A thread's steps come twice, once for each of its ends."""
    return [step for node in chain for step in node.steps]


def _join_chains(chains: list[list[_Node]]) -> list[list[_Node]]:
    """Appends each chain to the latest ended one of its agent, as after a compaction or with no history.

    If another conversation went on between the two, it called this agent a second time, so they stay apart.
    A chain that starts with a summary or with withheld text is appended even then.
    """
    in_conversations = sorted(step.number for chain in chains if len(chain) > 1 for step in _steps_in(chain))
    lanes: list[list[_Node]] = []
    for chain in chains:
        head, start = chain[0], chain[0].step.number
        is_compacted = any(block.source is Source.SUMMARY or block.withheld for block in head.step.blocks)
        index = bisect_left(in_conversations, start)
        earliest_end = in_conversations[index - 1] if index and not is_compacted else 0
        ended = (lane for lane in lanes[-_LANES_SEARCHED:] if earliest_end <= lane[-1].step.number < start)
        candidates = [lane for lane in ended if not head.is_fork and _is_same_agent(lane[-1], head)]
        if lane := max(candidates, key=lambda lane: lane[-1].step.number, default=None):
            lanes.remove(lane)
            lane += chain
        lanes.append(lane or chain)
    return sorted(lanes, key=lambda lane: lane[0].step.number)


def _is_same_agent(tail: _Node, head: _Node) -> bool:
    """Whether two steps have the same `agent=` name or, if neither has one, closely matching profiles."""
    if tail.agent != head.agent:
        return False
    return bool(head.agent) or match_agents(tail.profile, head.profile) is AgentMatch.CLOSE


def link_steps(lane: list[Step]) -> None:
    """Sets each step's `previous`, and what has changed since then: `appended`, `entered` and `left`."""
    lane[0].entered = lane[0].blocks
    keys = {block.key for block in lane[0].blocks}
    for before, step in pairwise(lane):
        step.previous, step.appended = before, _appended(before.blocks, step.blocks)
        step.entered = [block for block in step.to_scan if block.key not in keys]
        if step.appended is None:
            keys = {block.key for block in step.blocks}
            step.left = [block for block in before.blocks if block.key not in keys]
        else:
            keys.update(block.key for block in step.appended)


def _appended(before: Sequence[Block], after: Sequence[Block]) -> Sequence[Block] | None:
    """The blocks that `after` adds to the end of `before`. None if it does not start with `before`."""
    shares_a_list = isinstance(before, Prefix) and isinstance(after, Prefix) and before.items is after.items
    return after[len(before) :] if shares_a_list or after[: len(before)] == before else None

"""Links steps into chains, in which each step holds some of the conversation of the one before.

1. Score the pairs of steps that share some conversation and look like one agent's (see `same_agent`).
2. Link the best pairs first. A step that rewinds the conversation starts a new chain.
3. Take side questions, and bare calls for a title or the like, out of the chains.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ctxtrace.model import CONVERSATION, Prefix, Source, Step
from ctxtrace.text.folding import compile_cues, fold
from ctxtrace.traces.same_agent import AgentMatch, AgentProfile, AgentProfiles, Team
from ctxtrace.traces.strangers import Owners, are_strangers, conversation_of

_BLOCKS_SEARCHED = 64
"""How many of a step's last blocks are looked up, to find the earlier steps that ended with one."""
_ENDINGS_TRIED = 3
"""Of the blocks that an earlier step did end with, how many of the last are used."""
_STEPS_PER_ENDING = 16
"""Of the steps that ended with one block, how many of the latest are scored."""
_SHORT_CONVERSATION = 6
"""Up to so many blocks, two people's conversations may be the same word for word."""
_FROM_OUTSIDE = compile_cues(
    r"""(?:this|the|our)_(?:\w+_)?(?:conversation|chat|dialog(?:ue)?|exchange|transcript|discussion|assistant)
    the_(?:above|user) (?:last|latest|previous|above)_(?:answer|reply|response|question|message)s?
    follow-?up_questions you_are_an? json""",
    """对话 聊天 会话 以上 上述 用户的 助手的 追问 你是一?[个位名]
    (?:最后|上一)[的条个]+(?:回[答复]|问题|消息)""",
)
"""Words that a program uses of a conversation, and a speaker seldom does: "this chat", "the user"."""


@dataclass(eq=False, slots=True)
class Node:
    """A step while it is being linked, with what is needed to compare it with others."""

    step: Step
    profile: AgentProfile
    agent: str | None
    """The name that was given with `agent=`."""
    keys: list[int]
    """The keys of the conversation's blocks, in order."""
    newest: int | None
    """The last of those keys that is not a tool result's, since results get cleared."""
    owner: int
    """See `Owners`."""
    before: "Node | None" = None
    after: "Node | None" = None
    thread: Sequence[Step] = ()
    """If this is the first or the last step of a thread (see `_nodes`), all the thread's steps."""
    is_fork: bool = False
    """The step must start a new lane."""

    @property
    def is_named(self) -> bool:
        """Whether the call itself names its agent. A wrapper's name may be that of a whole team."""
        return bool(self.step.call.options.agent)


Chain = list[Node]


def link_chains(steps: Sequence[Step], team: Team) -> list[Chain]:
    """The steps' chains, in the order that they start. `team` learns which agents hand over to each other."""
    nodes = _nodes(steps, team)
    last_keys = {step.blocks[-1].key for step in steps if step.blocks}
    last_keys.update(node.keys[-1] for node in nodes if node.keys)
    pairs = _scored_pairs(nodes, team)
    # The best pairs go first: a pinned first message makes a late step seem to continue step 1 too.
    for _, earlier, later in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        # `_is_coincidence` is slow, so it is asked only about the few pairs that are still free.
        if later.before or later.is_fork or earlier.after or _is_coincidence(earlier, later, last_keys):
            continue
        if _is_rewind(earlier, later, last_keys):
            later.is_fork = True
        else:
            earlier.after, later.before = later, earlier
    for node in nodes:
        if _is_side_question(node) or _is_about_conversation(node):
            _unlink(node)
    return [_chain_from(node) for node in nodes if node.before is None]


def steps_in(chain: Chain) -> list[Step]:
    """The chain's steps in order."""
    return list(dict.fromkeys(step for node in chain for step in node.thread or [node.step]))


def _nodes(steps: Sequence[Step], team: Team) -> list[Node]:
    """A node for each step, in order. A thread gets only two, already linked: its first and last step.

    A thread is one agent's steps that share a growing list of blocks. The log says that they belong together.
    """
    threads: dict[tuple[int, str | None], list[Step]] = {}
    for step in steps:
        shared = step.blocks.items if isinstance(step.blocks, Prefix) else step
        threads.setdefault((id(shared), step.call.declared("agent")), []).append(step)
    profiles, owners, nodes = AgentProfiles(), Owners(), []
    for thread in threads.values():
        nodes.append(head := _node(thread[0], profiles, owners, team))
        # In a log, another thread that starts without history is a rewind to the start.
        head.is_fork = isinstance(thread[0].blocks, Prefix) and not _has_history(thread[0])
        if len(thread) > 1:
            nodes.append(tail := _node(thread[-1], profiles, owners, team))
            head.after, tail.before = tail, head
            head.thread = tail.thread = thread
    return sorted(nodes, key=lambda node: node.step.number)


def _node(step: Step, profiles: AgentProfiles, owners: Owners, team: Team) -> Node:
    blocks, profile = conversation_of(step), profiles.of(step)
    keys = [block.key for block in blocks]
    newest = next((block.key for block in reversed(blocks) if block.source is not Source.TOOL_RESULTS), None)
    team.observe(profile, blocks)
    return Node(step, profile, step.call.declared("agent"), keys, newest, owners.of(step))


class _EarlierSteps:
    """An index of the steps so far, so that a step is scored against only a few of them."""

    def __init__(self) -> None:
        self._last_holder: dict[int, Node] = {}
        self._ending_with: dict[int, list[Node]] = defaultdict(list)
        """The steps by their newest block, and by their reply's blocks."""
        self._unclaimed: dict[tuple[int, int], list[Node]] = defaultdict(list)
        """The steps that have not been offered yet, by their owner and their newest block."""
        self._by_agent: dict[tuple[Hashable, int, str], list[Node]] = defaultdict(list)
        """The steps by their agent, and by the key and the call id of each of their last two blocks."""

    def candidates(self, node: Node, keys: set[int]) -> set[Node]:
        """The steps that this one may continue: those that last held its blocks, or ended with one."""
        found = set(filter(None, map(self._last_holder.get, keys)))
        endings = [key for key in node.keys[-_BLOCKS_SEARCHED:] if key in self._ending_with]
        for key in endings[-_ENDINGS_TRIED:]:
            found.update(self._ending_with[key][-_STEPS_PER_ENDING:])
        # Hundreds of users may open with the same words, so each is offered another of those steps.
        earlier_endings = (key for key in reversed(endings) if key != node.newest)
        if unclaimed := next(filter(None, (self._unclaimed[node.owner, key] for key in earlier_endings)), []):
            found.add(unclaimed.pop())
        # An agent that gets the conversation back left off before all that the others have added.
        agent, backwards = _agent_key(node), reversed(range(len(node.step.blocks) - 1))
        blocks = map(node.step.blocks.__getitem__, backwards)
        own = filter(None, (self._by_agent.get((agent, block.key, block.call_id)) for block in blocks))
        found.update(next(own, [])[-_STEPS_PER_ENDING:])
        return found

    def has_twins(self, node: Node) -> bool:
        """Whether the step's conversation is still short, and has been opened more than once."""
        openers = (self._ending_with.get(key, ()) for key in node.keys[:2])
        return len(node.keys) <= _SHORT_CONVERSATION and len(next(filter(None, openers), ())) > 1

    def add(self, node: Node, keys: set[int]) -> None:
        self._last_holder.update(dict.fromkeys(keys, node))
        for block in node.step.answer.blocks:
            self._ending_with[block.key].append(node)
            if block.source is Source.SUMMARY:
                self._last_holder[block.key] = node
        if node.newest:
            self._ending_with[node.newest].append(node)
            self._unclaimed[node.owner, node.newest].append(node)
        for last in node.step.blocks[-2:]:  # the very last may be rewritten once it is history
            if last.source in CONVERSATION:
                self._by_agent[_agent_key(node), last.key, last.call_id].append(node)


def _agent_key(node: Node) -> Hashable:
    """What tells a team's agents apart, even if their prompts change from step to step."""
    return node.agent or node.profile.tools or node.profile


def _scored_pairs(nodes: list[Node], team: Team) -> Iterator[tuple[tuple[int, ...], Node, Node]]:
    """Yields (score, earlier, later) where the later step may continue the earlier. The nearest wins ties."""
    index = _EarlierSteps()
    for node in nodes:
        keys, has_twins = set(node.keys), index.has_twins(node)
        for earlier in index.candidates(node, keys) if node.before is None else ():
            if score := _score(earlier, node, keys, team, has_twins):
                yield (*score, earlier.step.number - node.step.number, -node.step.number), earlier, node
        index.add(node, keys)


def _score(
    earlier: Node, later: Node, later_keys: set[int], team: Team, has_twins: bool
) -> tuple[int, ...] | None:
    """The evidence that the later step continues the earlier, most important first. None if it cannot."""
    same_name = earlier.agent == later.agent
    # A name that was given on the call itself, not on a wrapper, need not be repeated on the next call.
    inherits_name = not later.agent and earlier.is_named
    if not (same_name or inherits_name):
        return None
    match = team.match(earlier.profile, later.profile, same_name=same_name and later.is_named)
    keeps_newest = earlier.newest in later_keys
    if not match or not (keeps_newest or _has_history(later.step)):
        return None
    if earlier.keys == later.keys and (match is AgentMatch.LOOSE or not _has_history(later.step)):
        return None  # the same thing was asked twice
    extends = later.keys[: len(earlier.keys)] == earlier.keys
    shared = len(later_keys.intersection(earlier.keys))
    # An equal context is a retry, unless two people asked the same and have had the same answers so far.
    is_twin = earlier.keys == later.keys and has_twins and not earlier.step.answer.error
    strength = same_name, extends, keeps_newest, _reply_is_in(earlier, later_keys), match, not is_twin
    return *strength, shared, len(later_keys) > shared, earlier.owner == later.owner


def _is_coincidence(earlier: Node, later: Node, last_keys: set[int]) -> bool:
    """Whether two steps share only what two people's conversations may: a fixed start, or stock words."""
    if later.keys[: len(earlier.keys)] == earlier.keys:
        if len(earlier.keys) > _SHORT_CONVERSATION:
            return False
    elif set(earlier.keys).issuperset(later.keys) and not _has_history(later.step):
        return bool(earlier.step.answer.blocks) or earlier.owner != later.owner  # else a shorter retry
    elif last_keys.isdisjoint(later.keys[: (common := _common_start(earlier, later))]):
        is_new_request = set(earlier.keys).isdisjoint(later.keys[common:]) and _adds_only_requests(
            later, common
        )
        if is_new_request and not _reply_is_in(earlier, set(later.keys)):
            return True  # after a greeting or examples, with which no step ever ends
    return are_strangers(earlier.step, later.step)


def _has_history(step: Step) -> bool:
    """Whether the step's conversation has anything besides requests."""
    return any(block.source in CONVERSATION and not block.is_request for block in step.blocks)


def _reply_is_in(node: Node, keys: set[int]) -> bool:
    return any(block.key in keys for block in node.step.answer.blocks)


def _common_start(earlier: Node, later: Node) -> int:
    """How many blocks the two conversations start with in common."""
    pairs = zip(earlier.keys, later.keys, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _adds_only_requests(node: Node, start: int) -> bool:
    return all(block.is_request for block in conversation_of(node.step)[start:])


def _is_rewind(earlier: Node, later: Node, last_keys: set[int]) -> bool:
    """Whether the later step goes back to a point in the earlier's conversation, and adds only requests.

    For example, `A a B b C c D` and then `A a E`. `last_keys` has the key of every step's last block.
    """
    # If only the earlier step's own turn is gone, that turn may have been a side question.
    drops_one_step = earlier.before and not earlier.thread and earlier.before.newest in later.keys
    if earlier.newest in later.keys or drops_one_step:
        return False
    common = _common_start(earlier, later)
    # Few-shot examples are a common start too, but no step ever ended with one.
    is_real_history = common > 1 and not last_keys.isdisjoint(later.keys[:common])
    return is_real_history and _adds_only_requests(later, common)


def _is_side_question(node: Node) -> bool:
    """Whether the conversation goes on without the step's request and its reply.

    For example, the second of `A`, `A a "Guess my next request."` and `A a B`.
    """
    before, after = node.before, node.after
    if not (before and after) or node.thread:
        return False
    if not node.step.blocks[-1].is_request or node.keys[-1] in after.keys:
        return False
    after_keys = set(after.keys)
    skips_only_this = after_keys.issuperset(before.keys) and not _reply_is_in(node, after_keys)
    asks_something_new = after.step.blocks[-1].is_request and after.keys[-1] not in node.keys
    return skips_only_this and bool(node.step.answer.blocks or asks_something_new)


def _is_about_conversation(node: Node) -> bool:
    """Whether the step hands the conversation to a bare model, as for a title, a summary or a grade.

    It has none of the agent's prompt and tools. Its request looks at the talk from outside, and is no turn of
    the step before or after.
    """
    before, after = node.before, node.after
    if not (before and before.profile.length) or node.profile.length or node.thread:
        return False
    last = node.step.blocks[-1]
    if not last.is_request or last.key in before.keys or (after and last.key in after.keys):
        return False
    return node.profile.tools.isdisjoint(before.profile.tools) and bool(_FROM_OUTSIDE.search(fold(last.text)))


def _unlink(node: Node) -> None:
    """Takes a step out of its chain, so that it starts a lane of its own."""
    if node.before:
        node.before.after = node.after
    if node.after:
        node.after.before = node.before
    node.before, node.after, node.is_fork = None, None, True


def _chain_from(head: Node) -> Chain:
    chain = [head]
    while chain[-1].after:
        chain.append(chain[-1].after)
    return chain

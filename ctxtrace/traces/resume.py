"""Decides whether a chain that shares no block with an ended lane resumes that lane or starts its own.

With requests in capitals, after a lane that ended with `A a B`:

    summary C      resumes it: a compaction
    "go on"        resumes it: nobody opens that way, so the history was lost
    C              starts a lane: another conversation
    X x Y          starts a lane if `b` was recorded, or many chains start so: someone else came back

One agent's unrelated single calls share a lane, so that a pipeline's calls can be compared with each other.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from heapq import heappop, heappush

from ctxtrace.model import Prefix, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.baseline import schema
from ctxtrace.traces import summaries
from ctxtrace.traces.chains import Chain, Node, steps_in
from ctxtrace.traces.handovers import Handovers
from ctxtrace.traces.recall import Recall, repeats_exchange
from ctxtrace.traces.same_agent import AgentMatch, Team
from ctxtrace.traces.strangers import conversation_of, is_other_user, last_answered, latest_request

_LANES_SEARCHED = 16
"""How many of the lanes that ended last a chain may resume."""
_COMPARISONS = 200_000
"""Chains that start with more than a request search further, as far as this many comparisons in all allow."""
_CROWD = 3
"""So many conversations of one agent show that it serves many people: being next in time proves nothing."""
_NUDGE = (
    r"(?:please|now|and|then|ok(?:ay)?|yes|yeah|sure|good|great|go (?:on|ahead)|continue|proceed|carry on"
    r"|keep going|resume|next|do it|try again)\b|[请請吧的了好是行嗯]|继续|繼續|接着|下一步|可以"
)
_GO_ON = lazy_pattern(
    rf"(?i)(?:\W*+(?:{_NUDGE}))++\W*\Z"
    r"|\W*(?:please )?(?:continue|resume|pick up)\b[^.]{0,40}\b(?:where|from|task|work|conversation)\b"
)
"""A request that needs some history: `OK, go on.`, `继续吧`, `Continue where you left off`."""


def join_chains(chains: list[Chain], team: Team) -> list[Chain]:
    """Appends each chain to the lane that it resumes, if any. The lanes are in the order that they start."""
    joiner = _Joiner(chains, team)
    lanes = _joined(chains, joiner.lane_resumed_by)
    return _joined(lanes, joiner.single_calls_before)


def _joined(chains: list[Chain], find_lane: Callable[[Chain, list[Chain]], Chain | None]) -> list[Chain]:
    """Appends each chain to the lane that `find_lane` picks from those that have ended, oldest first."""
    lanes: list[Chain] = []
    running: list[tuple[int, Chain]] = []
    ended: list[Chain] = []
    for chain in chains:
        while running and running[0][0] < chain[0].step.number:
            ended.append(heappop(running)[1])
        if not chain[0].is_fork and (lane := find_lane(chain, ended)):
            del ended[next(at for at in reversed(range(len(ended))) if ended[at] is lane)]
            lane += chain
        else:
            lanes.append(lane := list(chain))
        heappush(running, (lane[-1].step.number, lane))
    return lanes


class _Joiner:
    """Finds the lane that each of a trace's chains resumes."""

    def __init__(self, chains: list[Chain], team: Team) -> None:
        self._team, self._recall = team, Recall()
        self._handovers = Handovers(chains)
        self._most_searched = max(_LANES_SEARCHED, _COMPARISONS // max(1, len(chains)))
        self._busy = sorted(step.number for chain in chains if len(chain) > 1 for step in steps_in(chain))
        """The numbers of the steps that are not single calls."""
        histories = {chain[0]: _history_of(chain[0]) for chain in chains}
        uses = Counter(histories.values())
        self._openings = {head for head, history in histories.items() if not history or uses[history] > 1}
        """The first steps that have no history, or only a greeting or examples that others have too."""
        self._openings -= {head for head in histories if _is_compacted(head.step)}
        returns = (head for head in histories if head not in self._openings and not _is_compacted(head.step))
        self._returns = Counter(_agent_of(head) for head in returns if last_answered(head.step))
        """For each agent, how many chains start with an exchange that the trace has not seen."""
        self._opening_keys = {key for head in self._openings for key in head.keys}
        self._starts = Counter(map(_agent_of, self._openings))
        """For each agent, how many chains start without history."""
        self._most_starts = max(self._starts.values(), default=0)

    def lane_resumed_by(self, chain: Chain, ended: list[Chain]) -> Chain | None:
        """The ended lane whose conversation the chain carries on, if any."""
        lane = self._find_lane(chain[0], ended)
        self._handovers.note(chain, lane or chain)
        return lane

    def _find_lane(self, head: Node, ended: list[Chain]) -> Chain | None:
        is_compacted, is_opening = _is_compacted(head.step), head in self._openings
        most = _LANES_SEARCHED if is_opening and len(head.keys) < 2 else self._most_searched
        lanes = [lane for lane in reversed(ended[-most:]) if self._is_same_agent(lane[-1], head)]
        if not (lanes or head.profile.length) and any(b.source is Source.SUMMARY for b in head.step.blocks):
            # The compaction took the system prompt too.
            latest = reversed(ended[-most:])
            lanes = [lane for lane in latest if self._is_same_agent(lane[-1], head, AgentMatch.LOOSE)]
        if not _is_told(head.step):
            lanes = [lane for lane in lanes if not self._handovers.are_apart(head, lane)]
        if not lanes:
            return None
        if _is_told(head.step):
            return lanes[0] if is_compacted or self._is_next(head, lanes[0]) else None
        if is_compacted and not self._has_doubtful_summary(head):
            return self._after_compaction(head, lanes)
        if lane := self._recalled_by(head, lanes):
            return lane
        if is_compacted and self._is_crowd(head):
            return None
        belongs = self._reopens if is_opening else self._goes_on
        return lanes[0] if self._is_next(head, lanes[0]) and belongs(head, lanes[0]) else None

    def single_calls_before(self, chain: Chain, ended: list[Chain]) -> Chain | None:
        """If the chain is a single call without history, the lane of such calls that it comes next in."""
        head = chain[0]
        if len(chain) > 1 or head not in self._openings:
            return None
        lanes = (lane for lane in reversed(ended[-_LANES_SEARCHED:]) if self._is_same_agent(lane[-1], head))
        lane = next(lanes, None)
        if not (lane and {lane[0], lane[-1]} <= self._openings and self._is_next(head, lane)):
            return None
        if is_other_user(head.step, lane[-1].step):
            return None
        head.step.stands_alone = True
        return lane

    def _has_doubtful_summary(self, head: Node) -> bool:
        """Whether a summary has no heading, and stands where another user's request or its reply would."""
        blocks = conversation_of(head.step)
        found = [block for block in blocks if block.name == summaries.NAME]
        if not found or summaries.was_just_written(found[0], head.step):
            return False
        return blocks[0].is_request or (len(blocks) == 1 and self._is_crowd(head))

    def _is_crowd(self, head: Node) -> bool:
        """Whether the agent opens many conversations or, if it only takes them over, another does."""
        return (self._starts[_agent_of(head)] or self._most_starts) >= _CROWD

    def _is_next(self, head: Node, lane: Chain) -> bool:
        """Whether no other conversation went on in between. If one did, it called this agent anew."""
        index = bisect_left(self._busy, head.step.number)
        return not index or self._busy[index - 1] <= lane[-1].step.number

    def _is_same_agent(self, tail: Node, head: Node, least: AgentMatch = AgentMatch.CLOSE) -> bool:
        """Whether two steps have the same `agent=` and, unless the call itself gave it, matching profiles."""
        held = tail.step.parameters.conversation, head.step.parameters.conversation
        if tail.agent != head.agent or (all(held) and held[0] != held[1]):
            return False
        return head.is_named or self._team.match(tail.profile, head.profile) >= least

    def _after_compaction(self, head: Node, lanes: list[Chain]) -> Chain | None:
        """The lane that a summary is of. It may have lost everything, so few lanes need no evidence."""
        if len(lanes) >= _CROWD or self._is_crowd(head):
            lanes = [lane for lane in lanes if not is_other_user(head.step, lane[-1].step)]
        lanes = [lane for lane in lanes if lane[-1].owner == head.owner] or lanes
        if len(lanes) > 1 and (lane := self._recall.most_recalled(head, lanes, is_summary=True)):
            return lane
        is_readable = not any(block.withheld or block.unstored for block in head.step.blocks)
        return None if not lanes or (is_readable and len(lanes) >= _CROWD) else lanes[0]

    def _recalled_by(self, head: Node, lanes: list[Chain]) -> Chain | None:
        """The lane whose last exchange the step repeats in other blocks, or whose turns it sums up."""
        lanes = [lane for lane in lanes if not is_other_user(head.step, lane[-1].step)]
        lanes.sort(key=lambda lane: lane[-1].owner != head.owner)
        is_opening = head in self._openings
        if repeated := [lane for lane in lanes if repeats_exchange(head, lane[-1], is_opening=is_opening)]:
            best = self._recall.most_recalled(head, repeated, is_summary=True) if len(repeated) > 1 else None
            return best or repeated[0]
        conversations = [lane for lane in lanes if lane[-1] not in self._openings]
        return self._recall.most_recalled(
            head, conversations, is_summary=False, is_crowd=self._is_crowd(head)
        )

    def _reopens(self, head: Node, lane: Chain) -> bool:
        """Whether a step without history is the lane's next: a retry, its next task, or a loss."""
        tail = lane[-1]
        if head.keys == tail.keys and head.owner == tail.owner and not tail.step.answer.blocks:
            return True
        if not head.keys or _misses_declared(head.step, lane[0].step, self._is_crowd(head)):
            return True
        if self._is_crowd(head):
            return False
        if lane[0].step.call.declared("task") and head.step.call.declared("task"):
            return True
        if is_other_user(head.step, tail.step):
            return False
        # A summary that has lost all it should have kept still stands between the prompt and the request.
        has_summary = tail not in self._openings and _messages_in(head) > _messages_in(lane[0])
        return has_summary or _needs_history(head.step)

    def _goes_on(self, head: Node, lane: Chain) -> bool:
        """Whether a step with history is the lane's next, though a trim left nothing of the lane in it."""
        tail, answered = lane[-1], last_answered(head.step)
        if is_other_user(head.step, tail.step):
            return False
        if len(head.keys) == 1 and self._is_crowd(head):
            return False  # a transcript that another agent handed over
        if not answered or answered.unstored or _misses_declared(head.step, tail.step, self._is_crowd(head)):
            return True
        if self._is_crowd(head):
            return False
        if answered.key in tail.keys and head.keys[0] in tail.keys:
            return True
        has_own_opening = head.keys[0] in self._opening_keys and head.keys[0] not in lane[0].keys
        if has_own_opening or self._returns[_agent_of(head)] >= _CROWD:
            return False
        return not tail.step.answer.blocks or _needs_history(head.step)


def _agent_of(node: Node) -> Hashable:
    """What one agent's steps have in common, even with a prompt for each user."""
    return node.agent, node.profile.tools, node.profile.model


def _history_of(node: Node) -> tuple[int, ...]:
    """The keys of the conversation up to its last requests."""
    blocks = conversation_of(node.step)
    while blocks and blocks[-1].is_request:
        blocks.pop()
    return tuple(node.keys[: len(blocks)])


def _messages_in(node: Node) -> int:
    return sum(block.opens for block in conversation_of(node.step))


def _is_compacted(step: Step) -> bool:
    return any(block.source is Source.SUMMARY or block.withheld for block in step.blocks)


def _is_told(step: Step) -> bool:
    """Whether the step's file says which conversation it is of, as a session's log and a baseline do."""
    return isinstance(step.blocks, Prefix) or step.trace.run.origin.format == schema.FORMAT


def _needs_history(step: Step) -> bool:
    """Whether the step's latest request is only something like "go on"."""
    request = latest_request(step)
    return bool(request and _GO_ON.match(request.text))


def _misses_declared(step: Step, earlier: Step, is_crowd: bool) -> bool:
    """Whether a goal or constraint that was declared for the earlier step still holds, and this one lacks it.

    The application then says that the two are one job, and the rules must see the loss. In a crowd it may
    be declared for all users, so it counts only if it stood in the earlier step's conversation. A wrapper
    that has ended says nothing about the next job.
    """
    options = ("task", "goal", "constraints")
    if any(step.call.declared(each) not in (None, earlier.call.declared(each)) for each in options):
        return False
    call = earlier.call
    call = replace(call, wrappers={id: own for id, own in call.wrappers.items() if id in step.call.wrappers})
    statements = filter(None, [call.declared("goal"), *(call.declared("constraints") or ())])
    if is_crowd:
        turns = conversation_of(earlier)
        statements = filter(lambda text: any(text in block.text for block in turns), statements)
    return any(not any(text in block.text for block in step.blocks) for text in statements)

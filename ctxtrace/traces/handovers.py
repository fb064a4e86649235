"""Tells whose conversation an agent has taken over, by the lane of the agent that handed it over.

router    summary, "Thanks!"                 in the router's lane for Ann
billing   summary, "Thanks!", transfer       Ann's too, however like Bob's the words are
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property

from ctxtrace.traces.chains import Chain, Node

_MOST_ADDED = 4
"""How many blocks a handover may add to a conversation: reasoning, a remark, the call and its result."""
_STEPS_READ = 16
"""How many of a lane's last steps are searched for a handover, besides its first."""


class Handovers:
    """Call `note` with each chain, in the order that they start, once its lane is known."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self._chains = chains
        self._lane_starts: dict[Node, Node] = {}
        """For each step, the first of its lane."""
        self._givers: dict[Node, Node | None] = {}

    def note(self, chain: Chain, lane: Chain) -> None:
        """Notes that a chain belongs to this lane."""
        self._lane_starts.update(dict.fromkeys(chain, lane[0]))

    def are_apart(self, head: Node, lane: Chain) -> bool:
        """Whether one agent handed over the step's conversation and the lane's, from two of its lanes."""
        first = self._giver(head)
        second = first and next(filter(None, map(self._giver, (lane[0], *lane[-_STEPS_READ:]))), None)
        if not (first and second) or _agent_of(first) != _agent_of(second):
            return False
        return self._lane_starts[first] is not self._lane_starts[second]

    def _giver(self, node: Node) -> Node | None:
        """The one earlier step of another agent whose conversation this step has just taken over, if any."""
        if node not in self._givers:
            starts = (
                hash(tuple(node.keys[:-added])) for added in range(1, min(len(node.keys), _MOST_ADDED + 1))
            )
            holders = next(filter(None, map(self._holders.get, starts)), [])
            giver = holders[0] if len(holders) == 1 else None
            is_other = giver and _agent_of(giver) != _agent_of(node)
            self._givers[node] = giver if is_other and giver in self._lane_starts else None
        return self._givers[node]

    @cached_property
    def _holders(self) -> dict[int, list[Node]]:
        """The steps by a hash of their conversation. Empty if there is only one agent."""
        nodes = [node for chain in self._chains for node in chain]
        holders: dict[int, list[Node]] = defaultdict(list)
        if len(set(map(_agent_of, nodes))) > 1:
            for node in nodes:
                holders[hash(tuple(node.keys))].append(node)
        return holders


def _agent_of(node: Node) -> Hashable:
    """What tells the agents of a team apart: a name, and the tools."""
    return node.agent, node.profile.tools

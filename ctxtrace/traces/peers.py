"""Finds the lanes in which one agent does the same job: on a server, a lane for each user.

What is declared for an agent binds all of them. It binds no subagent and no side question, even one that has
the agent's prompt and tools.
"""

from collections.abc import Sequence
from functools import cached_property

from ctxtrace.model import Source, Step
from ctxtrace.traces.origins import Origins
from ctxtrace.traces.same_agent import AgentMatch, AgentProfiles, Team


class Peers:
    """Compares the lanes of one trace."""

    def __init__(self, lanes: Sequence[Sequence[Step]]) -> None:
        self._lanes, self._profiles, self._team = lanes, AgentProfiles(), Team()

    def is_peer(self, lane: Sequence[Step], of: Sequence[Step]) -> bool:
        """Whether `lane` is `of` itself, or another conversation of its agent."""
        if lane is of:
            return True
        if lane[0].call.declared("agent") != of[0].call.declared("agent"):
            return False
        profile = self._profiles.of(lane[0])
        if not (profile.length or profile.tools or any(step.appended for step in lane)):
            return False  # Nothing tells bare single calls from side calls.
        ends = map(self._profiles.of, (of[0], of[-1]))
        return any(self._team.is_same_job(own, profile) for own in ends) and not self._is_errand(lane)

    def meant_for(self, constraint: str, own: Sequence[Step]) -> Sequence[Step]:
        """A lane of the agent that a constraint binds, if it was declared for the agent of `own`.

        One list may hold a whole team's constraints. So one that `own` never quotes, and another agent's
        prompt does, is that agent's.
        """
        if any(constraint in block.text for step in own for block in step.entered):
            return own
        profile = self._profiles.of(own[0])
        for prompt, lane in self._prompts.items():
            if constraint in prompt:
                other = self._profiles.of(lane[0])
                if other.tools != profile.tools or self._team.match(profile, other) is not AgentMatch.CLOSE:
                    return lane
        return own

    @cached_property
    def _prompts(self) -> dict[str, Sequence[Step]]:
        """Each system prompt that a lane opens with, and one such lane."""
        return {
            "\n".join(block.text for block in lane[0].blocks if block.source is Source.SYSTEM): lane
            for lane in self._lanes
        }

    def _is_errand(self, lane: Sequence[Step]) -> bool:
        """Whether the lane is a subagent's, or a side question."""
        if delegation := self._origins.delegation_of(lane[0]):
            # An agent may search for its user's very words, which the next user says too.
            requests = (block.text for block in delegation.step.blocks if block.is_request)
            if not any(delegation.brief.strip() in request for request in requests):
                return True
        return len(lane) == 1 and bool(self._origins.forked_from(lane[0]))

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._lanes, self._lanes[0][0].trace.steps)

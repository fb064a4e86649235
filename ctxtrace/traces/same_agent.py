"""Judges whether two steps are calls of one agent, by their system prompts and tools.

A prompt is compared as a set of sentences, with every number read as 0. With the same tools and model:

    "You fix bugs. It is 10:01."   "You fix bugs. It is 10:02."   CLOSE: the same sentences
    "You fix bugs. It is 10:01."   no system prompt               CLOSE if there are tools, else LOOSE
    "You fix bugs. It is 10:01."   "Write a title."               LOOSE if there are tools, else NONE
"""

import re
from dataclasses import dataclass
from enum import IntEnum

from ctxtrace.model import SETUP, Source, Step
from ctxtrace.names import source_named

_SENTENCE = re.compile(r"[^\n.!?。！？]{2,}")
"""The text between line ends and sentence ends: `Be brief` in `Be brief.`"""
_CLOSE_SHARE = 0.6
"""The share of the longer prompt's characters that two prompts must have in common to be close."""
_LOOSE_SHARE = 0.3
"""The share of the shorter prompt's characters that is enough for a loose match."""
_TRIVIAL_OPENING = 8
"""In characters. A first sentence of this length or less does not identify a template."""


class AgentMatch(IntEnum):
    """How strong the evidence is that two steps are calls of one agent."""

    NONE = 0
    LOOSE = 1
    """Enough if one step also continues the other's conversation."""
    CLOSE = 2
    """Enough by itself."""


@dataclass(frozen=True, slots=True)
class AgentProfile:
    """What identifies the agent behind a step: its system prompt, tools, model and named parts."""

    opening: str
    """The system prompt's first sentence; empty if there is no prompt."""
    sentences: frozenset[str]
    length: int
    """The characters in `sentences`."""
    tools: frozenset[str]
    model: str | None
    parts: tuple[str, ...]
    """The names of the named parts, other than the system prompt."""


class AgentProfiles:
    """Builds and caches the profiles of steps. Equal profiles are one object."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], AgentProfile] = {}
        """Each profile, under what it was built from and also under itself."""
        self._sentences: dict[int, list[str]] = {}
        """Each system block's sentences, by the block's key."""

    def of(self, step: Step) -> AgentProfile:
        """The profile of the agent that made this step."""
        blocks = [block for block in step.blocks if block.source in SETUP and not block.fleeting]
        names = step.call.fields if step.call.shape == "parts" else ()
        parts = tuple(name for name in names if source_named(name) is not Source.SYSTEM)
        identity = step.model, parts, *(block.key for block in blocks)
        if identity not in self._known:
            sentences: list[str] = []
            for block in blocks:
                if block.source is Source.SYSTEM and block.key not in self._sentences:
                    self._sentences[block.key] = _SENTENCE.findall(re.sub(r"\d+", "0", block.text))
                sentences += self._sentences.get(block.key, ())
            tools = frozenset(block.name for block in blocks if block.source is Source.TOOLS)
            opening, distinct = sentences[0] if sentences else "", frozenset(sentences)
            profile = AgentProfile(opening, distinct, sum(map(len, distinct)), tools, step.model, parts)
            self._known[identity] = self._known.setdefault((profile,), profile)
        return self._known[identity]


def match_agents(earlier: AgentProfile, later: AgentProfile) -> AgentMatch:
    """How well two profiles match. Tools are similar if over half of all their names are in both."""
    if earlier is later or (earlier.length and earlier.sentences == later.sentences):
        return AgentMatch.CLOSE
    shared = sum(map(len, earlier.sentences & later.sentences))
    shorter, longer = sorted((earlier.length, later.length))
    same_tools, same_model = earlier.tools == later.tools, earlier.model == later.model
    similar_tools = same_tools or 2 * len(earlier.tools & later.tools) > len(earlier.tools | later.tools)
    same_opening = earlier.opening == later.opening
    if similar_tools and shared >= _CLOSE_SHARE * longer and (longer or earlier.tools):
        return AgentMatch.CLOSE
    if same_tools and same_model and same_opening and len(earlier.opening) > _TRIVIAL_OPENING:
        return AgentMatch.CLOSE  # one template, filled with much that is new
    if not shorter:  # a prompt was lost or, if `longer` is 0 too, there never was one
        same_parts = len(earlier.parts) > 1 and earlier.parts == later.parts
        if same_tools and same_model and (earlier.tools or same_parts or not longer):
            return AgentMatch.CLOSE
        return AgentMatch.LOOSE if similar_tools and (same_model or not longer) else AgentMatch.NONE
    prompts_overlap = shared >= _LOOSE_SHARE * shorter or (similar_tools and same_opening)
    return AgentMatch.LOOSE if prompts_overlap or (earlier.tools and same_tools) else AgentMatch.NONE

"""Whether two steps look like calls of one agent, going by their system prompts and tools."""

import re
from dataclasses import dataclass
from enum import IntEnum

from ctxtrace.model import SETUP, Source, Step
from ctxtrace.names import source_named

_SENTENCE = re.compile(r"[^\n.!?。！？]{2,}")


class AgentMatch(IntEnum):
    NONE = 0
    LOOSE = 1
    """Enough if the conversation carries on too."""
    CLOSE = 2
    """Enough by itself."""


@dataclass(frozen=True, slots=True)
class AgentProfile:
    opening: str
    sentences: frozenset[str]
    length: int
    tools: frozenset[str]
    model: str | None
    parts: tuple[str, ...]
    """The named parts beside the system prompt."""


class AgentProfiles:
    """Steps that have the same setup share one object."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], AgentProfile] = {}
        self._sentences: dict[int, list[str]] = {}

    def of(self, step: Step) -> AgentProfile:
        blocks = [block for block in step.blocks if block.source in SETUP]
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
            setup = AgentProfile(opening, distinct, sum(map(len, distinct)), tools, step.model, parts)
            self._known[identity] = self._known.setdefault((setup,), setup)
        return self._known[identity]


def match_agents(earlier: AgentProfile, later: AgentProfile) -> AgentMatch:
    if earlier is later or (earlier.length and earlier.sentences == later.sentences):
        return AgentMatch.CLOSE
    shared = sum(map(len, earlier.sentences & later.sentences))
    shorter, longer = sorted((earlier.length, later.length))
    same_tools = earlier.tools == later.tools
    like_tools = same_tools or 2 * len(earlier.tools & later.tools) > len(earlier.tools | later.tools)
    same_opening = earlier.opening == later.opening
    if like_tools and shared >= 0.6 * longer and (longer or earlier.tools):
        return AgentMatch.CLOSE
    if same_tools and same_opening and earlier.model == later.model and len(earlier.opening) > 8:
        return AgentMatch.CLOSE  # one template, filled with much that is new
    if not shorter:  # a prompt was lost, or there never was one
        assembled_alike = bool(earlier.tools) or (len(earlier.parts) > 1 and earlier.parts == later.parts)
        if same_tools and earlier.model == later.model and (assembled_alike or not longer):
            return AgentMatch.CLOSE
        return AgentMatch(like_tools and (earlier.model == later.model or not longer))
    return AgentMatch(
        shared >= 0.3 * shorter or bool(earlier.tools and same_tools) or (like_tools and same_opening)
    )

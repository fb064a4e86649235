"""Judges whether two steps are calls of one agent, by their system prompts and tools.

A prompt is compared as a set of sentences, with every number read as 0. With the same tools and model:

    "You fix bugs. It is 10:01."   "You fix bugs. It is 10:02."   CLOSE: the same sentences
    "You fix bugs. It is 10:01."   no system prompt               CLOSE if there are tools, else LOOSE
    "You fix bugs. It is 10:01."   "Write a title."               LOOSE if there are tools, else NONE

The agents of a team often share most of a prompt, so what they do not share decides:

    PREAMBLE "Route customers." transfer_to_billing     PREAMBLE "Handle refunds." refund     NONE
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from ctxtrace.caching import scoped_cache
from ctxtrace.model import CONVERSATION, SETUP, Block, Source, Step
from ctxtrace.names import source_named
from ctxtrace.patterns import lazy_pattern

_SENTENCE = lazy_pattern(r"[^\s.!?。！？*•-][^\n.!?。！？]+")
"""The text between line ends and sentence ends, without a list's marker: `Be brief` in `- Be brief.`"""
_CLOSE_SHARE = 0.6
"""The share of the longer prompt's characters that two prompts must have in common to be close."""
_LOOSE_SHARE = 0.3
"""The share of the shorter prompt's characters that is enough for a loose match."""
_TRIVIAL_OPENING = 8
"""In characters. A first sentence of this length or less does not identify a template."""
_REWORDED = 0.5
"""The share of words in common from which two prompts' own sentences are one text that was edited."""
_WORD = lazy_pattern(r"[a-z]+|\w")
"""A word in lower case, or one letter of another script."""
_LAST_BLOCKS = 8
"""How many of a conversation's last blocks are searched for a call that handed it over."""
_ROLE = lazy_pattern(
    r"(?i)\W*(?:you(?: are|'re) (?:an?|the|our)\b|act as\b|(?:your )?role\b|[你您]是|你的?角色|角色)"
)
"""The start of a sentence that gives the model a role: `You are the billing agent`, `你是账单专员`."""
_ORDER = lazy_pattern(r"(?i)\b(?:your?|never|always|must|do not|don't)\b|[你您]|不要|不得|必须|负责")
"""A word that shows a sentence to be an instruction, and not data that was filled in."""
_LABEL = lazy_pattern(r"[^:：]{1,30}[:：]")
"""The label of a slot in a template: `Current page:`."""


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


class Team:
    """Tells the agents of one trace apart, by their profiles and by how they take turns.

    Call `observe` for every step before the first `match`.
    """

    def __init__(self) -> None:
        self._offered_by: dict[str, AgentProfile] = {}
        """The latest profile to have each tool."""
        self._in_handover: set[AgentProfile] = set()
        self._speakers: dict[int, dict[AgentProfile, None]] = {}
        """The profiles that have had each conversation, by its first block, with the latest last."""
        self._alternating: set[frozenset[AgentProfile]] = set()
        self._matches: dict[tuple[AgentProfile, AgentProfile], AgentMatch] = {}

    def observe(self, profile: AgentProfile, conversation: Sequence[Block]) -> None:
        """Notes a handover (a tool that was just called is gone, under another prompt) or a return."""
        for block in conversation[-_LAST_BLOCKS:]:
            if block.source is Source.TOOL_CALLS and block.name not in profile.tools:
                giver = self._offered_by.get(block.name)
                if giver and _is_successor(profile, giver):
                    self._in_handover |= {giver, profile}
        self._offered_by.update(dict.fromkeys(profile.tools, profile))
        if conversation:
            speakers = self._speakers.setdefault(conversation[0].key, {})
            if profile in speakers:
                self._alternating.add(frozenset((profile, next(reversed(speakers)))))
                del speakers[profile]
            speakers[profile] = None

    def match(self, earlier: AgentProfile, later: AgentProfile, *, same_name: bool = False) -> AgentMatch:
        """`match_agents`, but NONE for two agents of a team, unless `agent=` gave them the `same_name`."""
        if earlier is later or same_name:
            return match_agents(earlier, later)
        if (earlier, later) not in self._matches:
            match = match_agents(earlier, later)
            is_other = match and self._are_teammates(earlier, later)
            self._matches[earlier, later] = AgentMatch.NONE if is_other else match
        return self._matches[earlier, later]

    def is_same_job(self, one: AgentProfile, other: AgentProfile) -> bool:
        """Whether two conversations have the same tools and prompt, though each fills in its own details.

        Without tools, a side call may differ by one sentence ("Write a title"), so what `other` adds must be
        a rewording of something in `one`.
        """
        if one.tools != other.tools or self.match(one, other) is not AgentMatch.CLOSE:
            return False
        added, missing = _own_sentences(other, one), _own_sentences(one, other)
        if one.tools or (other.length and not added):
            return True
        return one.sentences == other.sentences or bool(added and missing and _is_reworded(added, missing))

    def _are_teammates(self, one: AgentProfile, other: AgentProfile) -> bool:
        """Whether two prompts are of different agents, however much they share.

        Short of a handover, each must have sentences of its own, and there must be a second sign: other
        tools, another role after the same preamble, or that they take turns. Without one, this is an edit of
        one agent's prompt, which the rules must see.
        """
        both_differ = one.tools != other.tools and one.sentences != other.sentences
        if both_differ and {one, other} <= self._in_handover:
            return True
        own = _own_sentences(one, other), _own_sentences(other, one)
        if not all(own):
            return False
        states_roles = all(any(map(states_role, sentences)) for sentences in own)
        gives_orders = all(any(map(_ORDER.search, sentences)) for sentences in own)
        take_turns = frozenset((one, other)) in self._alternating
        if take_turns and (states_roles or (gives_orders and not _is_reworded(*own))):
            return True
        if one.tools == other.tools:
            return states_roles and one.opening == other.opening and not _ROLE.match(one.opening)
        if one.tools and other.tools and (one.tools < other.tools or other.tools < one.tools):
            return states_roles
        return gives_orders or not _have_similar_tools(one, other)


def match_agents(earlier: AgentProfile, later: AgentProfile) -> AgentMatch:
    """How well two profiles match."""
    if earlier is later or (earlier.length and earlier.sentences == later.sentences):
        return AgentMatch.CLOSE
    shared = sum(map(len, earlier.sentences & later.sentences))
    shorter, longer = sorted((earlier.length, later.length))
    same_tools, same_model = earlier.tools == later.tools, earlier.model == later.model
    similar_tools = _have_similar_tools(earlier, later)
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


@scoped_cache(maxsize=1)
def may_be_another_agent(step: Step) -> bool:
    """Whether a step's prompt gives reason to doubt that the previous step's agent made it.

    They share a lane because their calls have one name, or because they have the same tools. What the new
    prompt lacks is then no certain loss.
    """
    if not step.previous or step.appended is not None:
        return False
    earlier, later = map(AgentProfiles().of, (step.previous, step))
    if earlier.sentences == later.sentences:
        return False
    team, conversation = Team(), [block for block in step.blocks if block.source in CONVERSATION]
    team.observe(earlier, ())
    team.observe(later, conversation)
    match = team.match(earlier, later)
    if match is not AgentMatch.LOOSE:
        return match is AgentMatch.NONE
    if later.length:
        own = _own_sentences(later, earlier)
        has_own_job = any(map(states_role, own)) and sum(bool(_ORDER.search(each)) for each in own) > 1
        return has_own_job and earlier.sentences.isdisjoint(later.sentences)
    entered = set(step.entered)
    return all(block.is_request and block in entered for block in conversation)


def states_role(sentence: str) -> bool:
    """Whether a sentence of a prompt gives the model a role: "You are the billing agent"."""
    return bool(_ROLE.match(sentence))


def _have_similar_tools(one: AgentProfile, other: AgentProfile) -> bool:
    """Whether over half of all the tools' names are in both profiles, or neither has any."""
    return one.tools == other.tools or 2 * len(one.tools & other.tools) > len(one.tools | other.tools)


def _is_successor(profile: AgentProfile, giver: AgentProfile) -> bool:
    """Whether a prompt is another agent's. One that only adds "Answer now" and has no tools is not."""
    if not profile.length:  # an agent may have tools and no prompt
        return bool(giver.length and profile.tools)
    return bool(_own_sentences(profile, giver) and (profile.tools or _own_sentences(giver, profile)))


def _is_reworded(one: list[str], other: list[str]) -> bool:
    words, other_words = (set(_WORD.findall(" ".join(each).lower())) for each in (one, other))
    return len(words & other_words) >= _REWORDED * min(len(words), len(other_words))


def _own_sentences(profile: AgentProfile, other: AgentProfile) -> list[str]:
    """The sentences that the other prompt lacks, less those that fill a slot which it has too."""
    labels = {label[0] for each in other.sentences - profile.sentences if (label := _LABEL.match(each))}
    slots = tuple(label for label in labels if not _ROLE.match(label))
    return [each for each in profile.sentences - other.sentences if not each.startswith(slots)]

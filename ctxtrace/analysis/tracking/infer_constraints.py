"""The constraints that nobody declared: sentences that bind, from the person or in standing instructions."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from ctxtrace.analysis.tracking.conversations import asks, taken_back
from ctxtrace.caching import scoped_cache, text_cache
from ctxtrace.matcher.intent import binds
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import State
from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.text.sentences import own_words, sentences

SETTLED = 2
"""The steps for which a rule that joined the prompt late must stay, to be missed when it goes."""

_RULE_FILE = re.compile(
    r"(?:Contents of \S*|# )(?:(?:CLAUDE|AGENTS|GEMINI|copilot-instructions)[\w.]*\.md|\.\w+rules)\b.*"
    r"|<user_instructions>"
)
_HARNESS_NOTE = re.compile(r"(?s)<([\w-]*(?:mode(?!l)|reminder|skill|permissions)[^<>]{0,40})>.*</\1>")
_PASSING = re.compile(
    r"(?i)\b(?:mode|phase|stage|currently|until|while|this turn)\b|模式|阶段|当前|本轮|期间"
)
_EXAMPLES = re.compile("(?i)example|示例|[范範]例")


def constraints_in(block: Block) -> list[str]:
    text = block.text if block.is_request else _instructions(block)
    return list(filter(binds, sentences(own_words(text, typed=block.is_request))))


def _instructions(block: Block) -> str:
    if block.source is Source.OTHER and (start := _RULE_FILE.search(block.text)):
        return block.text[start.end() :]
    return block.text if block.source is Source.SYSTEM and not _EXAMPLES.search(block.name) else ""


class Stated(NamedTuple):
    text: str
    block: Block
    since: Step


class Inference:
    """The rules that stand in a lane in their own words. To be shown its every step, in order."""

    def __init__(self, lane: Sequence[Step], openings: Container[Step]) -> None:
        self._lane, self._openings, self._at = lane, openings, -1
        self._standing: dict[str, Stated] = {}
        self._said: dict[int, tuple[Block, Step]] = {}
        self._ended: list[tuple[Stated, Step]] = []
        self._unsaid: list[tuple[Block, Step, Step | None]] = []

    def departures(self, step: Step) -> list[Stated]:
        """The rules whose sentences have just left. Until then, a rule needs no watching."""
        self._at += 1
        new_task = not self._at or step.declared.task != self._lane[self._at - 1].declared.task
        if new_task:
            self._ended += [(stated, step) for stated in self._standing.values()]
            self._standing = {}
        gone = [*self._left_requests(step), *self._left_prompt(step)]
        for block in step.blocks if step in self._openings else step.entered:
            if block.is_request:
                self._said.setdefault(block.key, (block, step))
        self._admit(step, new_task)
        return gone

    def never_left(self) -> Iterator[tuple[Stated, Step | None]]:
        """After the last step: the other rules, each with the step at which it ceased to apply."""
        yield from self._ended
        yield from ((stated, None) for stated in self._standing.values())
        for block, since, end in [*self._unsaid, *((*said, None) for said in self._said.values())]:
            yield from ((Stated(rule, block, since), end) for rule in constraints_in(block))

    def _left_requests(self, step: Step) -> Iterator[Stated]:
        for key in list(self._said) if step in self._openings else taken_back(step) & self._said.keys():
            self._unsaid.append((*self._said.pop(key), step))
        for block in step.left:
            if (said := self._said.pop(block.key, None)) and not _was_unwrapped(block, step):
                yield from (Stated(rule, block, said[1]) for rule in constraints_in(block))

    def _left_prompt(self, step: Step) -> Iterator[Stated]:
        for block in _with_own_rules(step.left, step.entered) if self._standing else ():
            held = set(_prompt(step))
            for rule in constraints_in(block):
                stated = None if rule in held else self._standing.pop(rule, None)
                if stated and self._was_meant_to_last(stated, step):
                    yield stated._replace(block=block)

    def _admit(self, step: Step, new_task: bool) -> None:
        """An instruction that joins the end of the conversation is put there for the moment."""
        blocks = step.blocks if new_task else list(_with_own_rules(step.entered, step.left))
        if blocks and not new_task:
            head = set(takewhile(lambda block: block.source not in TURNS, step.blocks))
            blocks = [block for block in blocks if block in head or block.source is Source.OTHER]
        if not blocks:
            return
        prompt = _HARNESS_NOTE.sub("", "\n".join(map(_instructions, step.blocks)))
        if not new_task:
            prompt = "\n\n".join(part for part in prompt.split("\n\n") if not _PASSING.search(part))
        lasting = set(sentences(prompt))
        for block in filter(_instructions, blocks):
            for rule in filter(lasting.__contains__, constraints_in(block)):
                self._standing.setdefault(rule, Stated(rule, block, step))

    def _was_meant_to_last(self, stated: Stated, step: Step) -> bool:
        """More is asked of a rule that came late, or that goes between conversations: it may be a slot's."""
        lane, at = self._lane, self._at
        start = bisect_left(lane, stated.since.number, key=lambda each: each.number)
        came_first = not start or lane[start - 1].declared.task != stated.since.declared.task
        filling = _filling(stated.text, lane[at - 1], step)
        if filling and any(not set(filling) <= set(_prompt(later)) for later in lane[at + 1 : at + 4]):
            return False
        altered = Constraint(stated.text).find("\n".join(filling)).state is State.ALTERED
        if came_first and step not in self._openings:
            is_handover = set(_prompt(lane[at - 1])).isdisjoint(_prompt(step))
            return altered or not filling or not (at - start == 1 or is_handover)
        asked = [any(map(asks, each.entered)) for each in lane[start + 1 : at + 1]]
        for_one_request = asked[-1] and sum(asked) == 1
        returns = any(stated.text in _prompt(later) for later in lane[at + 1 : at + 4])
        return at - start >= SETTLED and (altered or not filling) and not (for_one_request or returns)


def _with_own_rules(blocks: Sequence[Block], others: Sequence[Block]) -> Iterator[Block]:
    """The instructions among `blocks` with a line that may bind and that `others` lack."""
    if instructions := list(filter(_instructions, blocks)):
        shared = {line for block in others for line in _instructions(block).splitlines()}
        for block in instructions:
            if any(map(_may_bind, set(_instructions(block).splitlines()) - shared)):
                yield block


def _was_unwrapped(message: Block, step: Step) -> bool:
    """Its last paragraph stays as history. What stood before it was the application's, for one call."""
    asked = message.text.strip().rpartition("\n\n")[2]
    return any(block.is_request and block.text.strip() == asked for block in step.entered)


def among_siblings(rule: str, block: Block, step: Step) -> Constraint:
    """A rule is not kept alive by the others in its message, or in the prompt that it is part of."""
    beside = sentences(block.text) if block.is_request else _prompt(step)
    return Constraint(rule, frozenset(sentence for sentence in beside if rule not in sentence))


@text_cache(maxsize=1 << 12)
def _may_bind(line: str) -> bool:
    return any(map(binds, sentences(line))) or line.lstrip()[:1] in "-*•"


@scoped_cache(maxsize=8)
def _prompt(step: Step) -> list[str]:
    return [sentence for block in step.blocks for sentence in sentences(_instructions(block))]


def _filling(rule: str, before: Step, step: Step) -> tuple[str, ...]:
    """The sentences that took the rule's place."""
    old = _prompt(before)
    place = old.index(rule) if rule in old else -1
    edits = _edits(tuple(old), tuple(_prompt(step)))
    return next((filling for start, end, filling in edits if start <= place < end), ())


@scoped_cache(maxsize=1)
def _edits(old: tuple[str, ...], new: tuple[str, ...]) -> list[tuple[int, int, tuple[str, ...]]]:
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(start, end, new[first:last]) for kind, start, end, first, last in opcodes if kind == "replace"]

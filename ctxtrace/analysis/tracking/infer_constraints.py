"""Finds the constraints that nobody declared, in the user's words, summaries and the system prompt."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from ctxtrace.analysis.events import has_new_summary
from ctxtrace.analysis.tracking.conversations import asks, taken_back
from ctxtrace.analysis.tracking.edits import edit_of
from ctxtrace.analysis.tracking.instructions import candidates, decisions_in, instructions_in
from ctxtrace.analysis.tracking.limits import open_limits
from ctxtrace.analysis.tracking.user_words import user_words
from ctxtrace.caching import scoped_cache, text_cache
from ctxtrace.matcher.intent import states_constraint
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import State
from ctxtrace.matcher.standing import Force, force_of
from ctxtrace.model import CONVERSATION, TURNS, Block, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.sentences import own_words, sentences
from ctxtrace.traces.same_agent import states_role

_MIN_STEPS_IN_PROMPT = 2
"""How long a constraint that joined the prompt late must stay for its removal to count as a loss."""
_STEPS_AHEAD = 3
"""How many later steps are read to tell whether a change to the prompt lasts."""
_TOUCHED_UP = 0.9
"""The share of a message's length that an edit must keep to have aimed at single sentences."""

_INSTRUCTION_FILE = lazy_pattern(
    r"(?:Contents of \S*|# )(?:(?:CLAUDE|AGENTS|GEMINI|copilot-instructions)[\w.]*\.md|\.\w+rules)\b.*"
    r"|<user_instructions>"
)
"""The start of a project's instruction file, such as "Contents of /repo/CLAUDE.md" or "# AGENTS.md"."""
_HARNESS_NOTE = lazy_pattern(r"(?s)<([\w-]*(?:mode(?!l)|reminder)[^<>]{0,40})>.*</\1>")
"""A temporary note from an agent's harness, such as `<system-reminder>...</system-reminder>`."""
_HARNESS_SETTINGS = lazy_pattern(r"(?s)<([\w-]*(?:skill|permissions)[^<>]{0,40})>.*</\1>")
"""A harness's account of its settings, such as `<permissions>...</permissions>`. It changes with them."""
_TEMPORARY = lazy_pattern(
    r"(?i)\b(?:mode|phase|stage|currently|until|while|this turn)\b|模式|阶段|当前|本轮|期间"
)
"""Words that limit an instruction in time, as in "Do not edit files while in plan mode"."""
_MODE = lazy_pattern(r"(?i)\b(?:mode|phase|stage)\b|模式|阶段")
_EXAMPLES = lazy_pattern("(?i)example|示例|[范範]例")
"""Matches the name of a section of examples, such as "Example dialogues"."""


def constraints_in(block: Block) -> list[str]:
    """The sentences of the user's words or of a prompt whose wording requires or forbids something."""
    if typed := user_words(block):
        return [sentence for sentence, force in candidates(typed).items() if force >= Force.MANNER]
    prompt = _instructions(block)
    return list(_constraints_of_prompt(prompt)) if prompt else []


@scoped_cache(maxsize=1 << 6)
def _constraints_of_prompt(prompt: str) -> tuple[str, ...]:
    """The constraints in standing instructions. Cached, since the traces of one service share them."""
    return tuple(filter(_binds, sentences(own_words(prompt, typed=False))))


def _binds(sentence: str) -> bool:
    """Whether a sentence that is meant to stand, as a prompt's are, is a constraint."""
    return states_constraint(sentence) or force_of(sentence) >= Force.FIRM


def _instructions(block: Block) -> str:
    """The standing instructions in a block: a system prompt or a project's instruction file.

    Empty for any other block, for a section of examples, and for a message that is meant for one turn.
    """
    if block.fleeting:
        return ""
    if block.source is Source.OTHER and (start := _INSTRUCTION_FILE.search(block.text)):
        return block.text[start.end() :]
    return block.text if block.source is Source.SYSTEM and not _EXAMPLES.search(block.name) else ""


class Inferred(NamedTuple):
    """An inferred constraint: its sentence, the block that holds it, and the step where it first appeared."""

    text: str
    block: Block
    since: Step
    is_sure: bool = True
    """False if it may have been meant for one occasion."""


class Inference:
    """Keeps up with the constraints that are in a lane's context in their original words.

    Call `departures` with every step, in order.
    """

    def __init__(self, lane: Sequence[Step], openings: Container[Step]) -> None:
        self._lane, self._openings, self._index = lane, openings, -1
        self._in_prompt: dict[str, Inferred] = {}
        """The constraints in the standing instructions, by text."""
        self._requests: dict[int, tuple[Block, Step]] = {}
        """The user's words and the summaries in the context by key, each with the step where it appeared."""
        self._ended: list[tuple[Inferred, Step]] = []
        """The prompt's constraints that ended with their task, each with the next task's first step."""
        self._ended_requests: list[tuple[Block, Step, Step, Step | None]] = []
        """The requests that were taken back or whose conversation ended: block, first and last step, end."""

    def departures(self, step: Step) -> list[Inferred]:
        """Advances to this step, and returns the constraints whose sentences have just left the context."""
        self._index += 1
        is_new_task = not self._index or step.declared.task != self._lane[self._index - 1].declared.task
        if is_new_task:
            self._ended += [(inferred, step) for inferred in self._in_prompt.values()]
            self._in_prompt = {}
        departed = [*self._never_read(step), *self._left_requests(step), *self._left_prompt(step)]
        for block in step.blocks if step in self._openings else step.entered:
            if block.source is Source.SUMMARY or user_words(block):
                self._requests.setdefault(block.key, (block, step))
        self._add_from_prompt(step, is_new_task)
        return departed

    def remaining(self) -> Iterator[tuple[Inferred, Step | None]]:
        """The constraints that `departures` never returned. Call it after the last step.

        Each comes with the step at which it ceased to apply, or None if it applies to the end.
        """
        yield from self._ended
        yield from ((inferred, None) for inferred in self._in_prompt.values())
        open_requests = [(block, since, self._lane[-1], None) for block, since in self._requests.values()]
        for block, since, last, end in [*self._ended_requests, *open_requests]:
            yield from ((inferred, end) for inferred in self._said_in(block, since, last.blocks))

    def _said_in(self, block: Block, since: Step, context: Sequence[Block]) -> list[Inferred]:
        """The constraints in the user's words or in a summary. `context` is the latest that holds them."""
        if block.source is Source.SUMMARY:
            found = decisions_in(block, since.summarised or since.left)
        else:
            first = next(filter(asks, since.blocks), None) if since in self._openings else None
            found = instructions_in(block, context, bool(first and first.piece is block.piece))
        goal = since.declared.goal or ""
        return [
            Inferred(text, block, since, is_sure)
            for text, is_sure in found
            if text not in goal or _binds(text)
        ]

    def _never_read(self, step: Step) -> Iterator[Inferred]:
        """The constraints of the requests that the server summarised in the very call that brought them."""
        for block in step.summarised:
            if user_words(block) and block.key not in self._requests:
                yield from self._said_in(block, step, step.summarised)

    def _left_requests(self, step: Step) -> Iterator[Inferred]:
        """The constraints of the requests that left, unless taken back or their conversation ended."""
        ended = list(self._requests) if step in self._openings else taken_back(step) & self._requests.keys()
        before = self._lane[self._index - 1]
        for key in ended:
            self._ended_requests.append((*self._requests.pop(key), before, step))
        for block in step.left:
            _, since = self._requests.pop(block.key, (None, None))
            if not since or _was_unwrapped(block, step):
                continue
            if edit := edit_of(block, step):
                # The message was rewritten, so it is beside the point whether a sentence had run its course.
                # Where next to all of it stays, nothing was cleared for being pasted, so all of it is read.
                is_touched_up = len(edit[0].text) >= _TOUCHED_UP * len(block.text)
                said = sentences(own_words(block.text, typed=not is_touched_up))
                yield from (Inferred(text, block, since) for text in filter(_binds, said))
            limits = open_limits(block, [*before.blocks, *step.entered]) if user_words(block) else []
            yield from (Inferred(text, block, since) for text in limits)
            yield from self._said_in(block, since, before.blocks)

    def _left_prompt(self, step: Step) -> Iterator[Inferred]:
        """The permanent constraints that this step removed from the standing instructions."""
        if not self._in_prompt:
            return
        for block in _changed_instructions(step.left, step.entered):
            still_there = _prompt_sentences(step)
            for constraint in constraints_in(block):
                inferred = None if constraint in still_there else self._in_prompt.pop(constraint, None)
                if inferred and self._was_meant_to_last(inferred, step):
                    is_spent = has_new_summary(step) and _may_be_for_its_turn(constraint, block)
                    is_sure = not (is_spent or self._was_switched(constraint, step))
                    yield inferred._replace(block=block, is_sure=is_sure)

    def _was_switched(self, constraint: str, step: Step) -> bool:
        """Whether a constraint went because the prompt is now that of another mode, role or user."""
        before = self._lane[self._index - 1]
        if _changes_mode(before, step):
            return True
        # Between conversations, a passage that is refilled as a whole is about whoever is served.
        return step in self._openings and not all(map(_binds, _edit_around(constraint, before, step).old))

    def _add_from_prompt(self, step: Step, is_new_task: bool) -> None:
        """Remembers the constraints that entered the standing instructions at this step.

        Temporary ones are skipped: a harness's notes and, in mid-task, a system message after the first turn
        or a paragraph that `_TEMPORARY` matches.
        """
        blocks = step.blocks if is_new_task else list(_changed_instructions(step.entered, step.left))
        if blocks and not is_new_task:
            head = set(takewhile(lambda block: block.source not in TURNS, step.blocks))
            blocks = [block for block in blocks if block in head or block.source is Source.OTHER]
        if not blocks:
            return
        prompt = _HARNESS_NOTE.sub("", "\n".join(map(_instructions, step.blocks)))
        if not is_new_task:
            prompt = "\n\n".join(part for part in prompt.split("\n\n") if not _TEMPORARY.search(part))
        lasting = set(sentences(prompt))
        for block in filter(_instructions, blocks):
            for constraint in filter(lasting.__contains__, constraints_in(block)):
                self._in_prompt.setdefault(constraint, Inferred(constraint, block, step))

    def _was_meant_to_last(self, inferred: Inferred, step: Step) -> bool:
        """Whether a removed constraint was permanent, and not text filled in for one call.

        If it was there from the start of the task, it counts unless unrelated text replaced it after a single
        step or as part of a wholly new prompt. If it came later, or goes between conversations, it must have
        lasted some steps and been deleted or altered. It must not have served just one request, or return
        soon.
        """
        lane, index = self._lane, self._index
        if _changed_with_settings(inferred.text, lane[index - 1], step):
            return False
        start = bisect_left(lane, inferred.since.number, key=lambda each: each.number)
        next_steps = lane[index + 1 : index + 1 + _STEPS_AHEAD]
        replacement = _edit_around(inferred.text, lane[index - 1], step).new
        if replacement and any(not set(replacement) <= _prompt_sentences(later) for later in next_steps):
            return False  # This place in the prompt keeps changing, so it is a template's slot.
        match = Constraint(inferred.text).find("\n".join(replacement))
        is_deleted_or_altered = not replacement or match.state is State.ALTERED
        came_with_task = not start or lane[start - 1].declared.task != inferred.since.declared.task
        if came_with_task and step not in self._openings:
            is_handover = _prompt_sentences(lane[index - 1]).isdisjoint(_prompt_sentences(step))
            return is_deleted_or_altered or not (index - start == 1 or is_handover)
        has_request = [any(map(asks, each.entered)) for each in lane[start + 1 : index + 1]]
        was_for_one_request = has_request[-1] and sum(has_request) == 1
        returns = any(inferred.text in _prompt_sentences(later) for later in next_steps)
        stayed = index - start >= _MIN_STEPS_IN_PROMPT
        return stayed and is_deleted_or_altered and not (was_for_one_request or returns)


def _may_be_for_its_turn(constraint: str, block: Block) -> bool:
    """Whether a constraint is in a tagged note on a user's message, and does not speak of every occasion.

    Such a note, as in "<system_instruction>Name the branch...", is mostly carried out with that message.
    """
    is_note = block.source is Source.SYSTEM and block.role == "user" and block.text.lstrip().startswith("<")
    return is_note and force_of(constraint) < Force.GENERAL


@scoped_cache(maxsize=1)
def _changes_mode(before: Step, step: Step) -> bool:
    """Whether a sentence that names a mode came or went, or one role took the place of another."""
    old, new = _prompt_sentences(before), _prompt_sentences(step)
    if any(_MODE.search(sentence) and not _binds(sentence) for sentence in old ^ new):
        return True
    return any(map(states_role, old - new)) and any(map(states_role, new - old)) and not old.isdisjoint(new)


def _changed_with_settings(constraint: str, before: Step, step: Step) -> bool:
    """Whether a constraint went because a harness restated its settings.

    That adds or removes more than this one sentence, or takes an entry ("name: what it does") off a list.
    """
    settings = _settings_at(before)
    if constraint not in settings:
        return False
    is_entry = any(constraint in line for line in re.findall(r"(?m)^- [\w:.-]+: .*", settings))
    return is_entry or _prompt_sentences(before) ^ _prompt_sentences(step) != {constraint}


@scoped_cache(maxsize=1)
def _settings_at(step: Step) -> str:
    """A harness's accounts of its settings, in the prompt at this step."""
    prompt = "\n".join(map(_instructions, step.blocks))
    return "\n".join(found[0] for found in _HARNESS_SETTINGS.finditer(prompt))


def _changed_instructions(blocks: Sequence[Block], others: Sequence[Block]) -> Iterator[Block]:
    """The instruction blocks that have a line which may hold a constraint and which `others` lack."""
    if instructions := list(filter(_instructions, blocks)):
        shared = {line for block in others for line in _instructions(block).splitlines()}
        for block in instructions:
            if any(map(_may_hold_constraint, set(_instructions(block).splitlines()) - shared)):
                yield block


def _was_unwrapped(message: Block, step: Step) -> bool:
    """Whether a request was replaced by its own last paragraph.

    The text before that paragraph was then added by the application for one call, and is no loss.
    """
    last_paragraph = message.text.strip().rpartition("\n\n")[2]
    return any(block.is_request and block.text.strip() == last_paragraph for block in step.entered)


def among_siblings(constraint: str, block: Block, step: Step) -> Constraint:
    """A `Constraint` that knows the other sentences of its request or prompt.

    However similar they are, those must not be taken for a rewording of it.
    """
    return Constraint(constraint, _sentences_around(block, step))


@scoped_cache(maxsize=8)
def _sentences_around(block: Block, step: Step) -> frozenset[str]:
    """The sentences of a request, or of the whole prompt. All their constraints share this one set."""
    return frozenset(sentences(block.text) if block.source in CONVERSATION else _prompt_sentences(step))


@text_cache(maxsize=1 << 12)
def _may_hold_constraint(line: str) -> bool:
    """Whether the line requires or forbids something, is a list item, or is blank."""
    return any(map(_binds, sentences(line))) or line.lstrip()[:1] in "-*•"


@scoped_cache(maxsize=8)
def _prompt_sentences(step: Step) -> frozenset[str]:
    """The sentences of all the standing instructions at a step."""
    return frozenset(_prompt_in_order(step))


def _prompt_in_order(step: Step) -> list[str]:
    return [sentence for block in step.blocks for sentence in sentences(_instructions(block))]


class _Edit(NamedTuple):
    """Some sentences of a prompt that stood together, and those that took their place."""

    old: Sequence[str] = ()
    new: Sequence[str] = ()


def _edit_around(constraint: str, before: Step, step: Step) -> _Edit:
    """The edit that replaced a constraint in the prompt. Empty if it was simply deleted."""
    return _edits(before, step).get(constraint, _Edit())


@scoped_cache(maxsize=1)
def _edits(before: Step, step: Step) -> dict[str, _Edit]:
    """For each sentence of the prompt that other text replaced, the edit that did so."""
    old, new = _prompt_in_order(before), _prompt_in_order(step)
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    edits = (
        _Edit(old[start:end], new[first:last])
        for kind, start, end, first, last in opcodes
        if kind == "replace"
    )
    return {sentence: edit for edit in edits for sentence in edit.old}

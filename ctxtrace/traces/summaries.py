"""Finds the summaries that no familiar heading marks, by their place and effect: turns left, this text came.

`arrivals.py` finds such texts. One is a summary if it restates what left, or is worded like one, and where a
passage, a reply or a request could stand as well it must do both. The result is a run in which each is
tagged, as if by `tag()`. So it is `summary` wherever it stands, and a baseline keeps that.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ctxtrace.model import CONVERSATION, Block, Run, Source, Step, Tag
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.sections.summary_wording import Wording
from ctxtrace.store.baseline import schema
from ctxtrace.text.folding import fold, is_chinese
from ctxtrace.text.terms import key_terms, weight
from ctxtrace.traces.arrivals import Arrival, Change, Place
from ctxtrace.traces.strangers import are_strangers, conversation_of, is_other_user, latest_request

NAME = "unlabelled summary"
"""The name of such a summary's section."""

_LEAST_CONTENT = 2
"""The weight of key terms, about two words, below which a text sums up nothing."""
_RESTATING_SHARE = 0.45
"""A text restates the turns that left if this share of its key terms is theirs."""
_RELATED_SHARE = 0.2
"""The share that is enough where the text's wording is a sign too."""
_COPIED_SHARE = 0.8
"""A text with this share of its terms in one earlier message is that message rewritten."""
_RETRIEVED_SHARE = 0.5
"""A text was fetched for the new request if it has this share of the terms that the request brings."""
_SHORTEST_UNSTORED, _FEWEST_REPLACED = 200, 4
"""Without its text, a summary is known only if it has so many characters, and so many blocks left."""
_STEPS_BACK = 4
"""How many calls, such as a summariser's, may lie between the end of one lane and the next one's start."""
_PROMPT_START = 30
"""How many first characters of their prompts two lanes must share, for one to go on from the other."""


def with_summaries_marked(run: Run, lanes: Sequence[Sequence[Step]]) -> Run | None:
    """A copy of the run in which the unlabelled summaries are marked. None if there is none to mark.

    A baseline is not searched. It lacks replies and the order of its lanes, and has the marks of its run.
    """
    if run.summaries_marked or run.origin.format == schema.FORMAT:
        return None
    found = list(_summaries_in(lanes))
    if not found:
        return None
    tags = [Tag(Source.SUMMARY, NAME, each.text) for each in found if not each.block.unstored]
    unstored = {each.text: (Source.SUMMARY, NAME) for each in found if each.block.unstored}
    sources = unstored | run.message_sources
    return replace(run, tags=tags + run.tags, message_sources=sources, summaries_marked=True)


def has_marked_summaries(run: Run) -> bool:
    """Whether `with_summaries_marked` marked anything in this run, or in the one that it is a baseline of."""
    return any(tag.name == NAME for tag in run.tags) or (Source.SUMMARY, NAME) in run.message_sources.values()


def without_marked_summaries(run: Run) -> Run:
    """The run as it reads if only headings and the application's own tags make a summary."""
    tags = [tag for tag in run.tags if tag.name != NAME]
    sources = {text: named for text, named in run.message_sources.items() if named[1] != NAME}
    return replace(run, tags=tags, message_sources=sources, summaries_marked=True)


def was_just_written(block: Block, step: Step) -> bool:
    """Whether a block that stands as a reply was written for another request, by the call before this step.

    That call has no tools, as a summariser has none. OpenCode puts its summary in the history in this way.
    """
    if block.role != "assistant" or step.number == 1:
        return False
    writer = step.trace.steps[step.number - 2]
    if _share_a_turn(step, writer) or any(each.source is Source.TOOLS for each in writer.blocks):
        return False
    return any(block.text.strip() in said.text for said in writer.answer.blocks)


def _summaries_in(lanes: Sequence[Sequence[Step]]) -> Iterator[Arrival]:
    """Each unlabelled summary, at the step where it came. A step that only grows costs nothing."""
    held_at: dict[Step, list[str]] = {}
    """The unlabelled summaries in each step so far."""
    ends = {lane[-1] for lane in lanes}
    for step in lanes[0][0].trace.steps if lanes else ():
        before = step.previous or _step_before_lane(step, ends)
        held = held_at[before] if before else []
        lost_turns = not step.previous or any(block.source in CONVERSATION for block in step.left)
        if before and (lost_turns or (held and step.left)):
            found = _Evidence(Change(before, step, held), held).summaries()
            found = [each for each in found if each.text not in held]
            if found and not step.previous and are_strangers(before, step):
                found = [each for each in found if not _is_own_turn(each, step)]
            yield from found
            text = "".join(block.text for block in step.blocks) if held else ""
            held = [old for old in held if old in text and not any(old in new.text for new in found)]
            held += [each.text for each in found]
        held_at[step] = held


def _step_before_lane(first: Step, ends: set[Step]) -> Step | None:
    """The step that a lane's first may go on from, since an unrecognised summary can hide that link.

    It is a recent step of the same agent, which ended its own lane or shares a turn with this one.
    """
    recent = first.trace.steps[max(0, first.number - 1 - _STEPS_BACK) : first.number - 1]
    candidates = (step for step in reversed(recent) if step in ends or _share_a_turn(first, step))
    return next(
        (step for step in candidates if _has_setup_of(first, step) and not is_other_user(first, step)), None
    )


def _is_own_turn(arrival: Arrival, step: Step) -> bool:
    """Whether a text is a request or a reply, in a step that seems to be another user's.

    A summary in a user's message makes a step seem so too. But it stands first, and is either worded as a
    summary or not answered.
    """
    turns = [block for block in conversation_of(step) if block.opens]
    if arrival.block not in turns or was_just_written(arrival.block, step):
        return False
    words, at = Wording(arrival.text), turns.index(arrival.block)
    if words.narrates or words.is_titled:
        return False
    if arrival.block.role == "assistant":
        return at > 0
    return at + 1 < len(turns) and turns[at + 1].role == "assistant" and words.is_addressed


def _share_a_turn(step: Step, other: Step) -> bool:
    keys = {block.key for block in step.blocks if block.source in CONVERSATION}
    return any(block.key in keys for block in other.blocks)


def _has_setup_of(step: Step, earlier: Step) -> bool:
    """Whether two steps have the same agent's name and tools, and prompts that start alike, clocks aside."""

    def tools(each: Step) -> set[str]:
        return {block.name for block in each.blocks if block.source is Source.TOOLS}

    def prompt(each: Step) -> str:
        text = next((block.text for block in each.blocks if block.source is Source.SYSTEM), "")
        return re.sub(r"\d", "0", text[:_PROMPT_START]).partition("\n")[0]

    is_same_agent = step.call.declared("agent") == earlier.call.declared("agent")
    starts_alike = prompt(step).startswith(prompt(earlier))
    return is_same_agent and starts_alike and tools(step) == tools(earlier)


class _Evidence:
    """Weighs the arrivals of one change. `held` are the unlabelled summaries that stood before it."""

    def __init__(self, change: Change, held: Sequence[str]) -> None:
        self._change, self._held = change, held

    def summaries(self) -> list[Arrival]:
        """The arrivals that are summaries. There is none beside a summary that a heading marks."""
        change = self._change
        if not (change.gone or self._held) or any(new.source is Source.SUMMARY for new in change.entered):
            return []
        arrivals = [each._replace(text=each.text.strip()) for each in change.arrivals()]
        return list(filter(self._is_summary, arrivals))

    def _is_summary(self, arrival: Arrival) -> bool:
        if arrival.block.unstored:
            return self._is_unstored_summary(arrival)
        if self._is_misplaced_reply(arrival.block) or self._is_touched_up(arrival.block):
            return False
        if self._is_summarisers_reply(arrival.block):
            return True
        if arrival.place is Place.TURN:
            return self._is_summary_in_turn(arrival)
        words = Wording(arrival.text)
        is_worded = words.narrates or (words.is_titled and self._lost_history)
        is_doubtful = (arrival.place is Place.SLOT and not self._replaces_summary) or not self._lost_history
        if (is_doubtful and not is_worded) or weight(words.terms) < _LEAST_CONTENT:
            return False
        if is_doubtful:
            return self._is_related(arrival, words) and not self._was_retrieved(words)
        if self._is_rewritten_turn(arrival, words):
            return False
        before, step = self._change.before, self._change.step
        is_same_talk = step.previous or _share_a_turn(step, before) or self._is_related(arrival, words)
        if is_same_talk and (words.narrates or (is_worded and not self._was_retrieved(words))):
            return True
        is_instruction = words.is_addressed and arrival.block.role != "assistant"
        return self._share(words) >= _RESTATING_SHARE and not (is_instruction or self._was_retrieved(words))

    def _is_touched_up(self, block: Block) -> bool:
        """Whether a message is an old one with a line or two changed, and so no summary however it reads."""
        lines = set(block.text.splitlines())
        for old in self._change.gone:
            if old.role == block.role and not self._is_held(old):
                kept = sum(len(line) for line in lines.intersection(old.text.splitlines()))
                if kept >= _COPIED_SHARE * max(len(old.text), len(block.text)):
                    return True
        return False

    def _is_summarisers_reply(self, block: Block) -> bool:
        """Whether a block is the reply of a call in between, which was shown the request that left."""
        before, step = self._change.before, self._change.step
        if step.previous or before.number == step.number - 1 or not was_just_written(block, step):
            return False
        request, writer = latest_request(before), step.trace.steps[step.number - 2]
        shown = "".join(each.text for each in writer.blocks)
        return self._lost_history and request is not None and request.text.strip() in shown

    def _is_misplaced_reply(self, block: Block) -> bool:
        """Whether a block is the last reply, and its request is still there: the history is out of order."""
        before = self._change.before
        if not any(block.key == said.key for said in before.answer.blocks):
            return False
        request = latest_request(before)
        return request is not None and any(request.key == kept.key for kept in self._change.step.blocks[:-1])

    def _is_summary_in_turn(self, arrival: Arrival) -> bool:
        """Whether a text in the place of the next turn is a summary, and not a reply or a request."""
        block, change = arrival.block, self._change
        turns = [each for each in change.step.blocks if each.source in CONVERSATION and each.opens]
        is_followed = len(turns) > 1 and turns[0] is block and turns[1].is_request
        if not self._lost_history and not (is_followed and len(change.gone) == 1):
            return False  # In calls that carry no history, each request takes the place of the last.
        words = Wording(arrival.text)
        is_reply = any(block.key == said.key for said in change.before.answer.blocks)
        if (is_reply and not words.narrates) or weight(words.terms) < _LEAST_CONTENT:
            return False
        if words.is_titled or (words.narrates and not words.is_addressed):
            return self._is_related(arrival, words) and not self._is_rewritten_turn(arrival, words)
        if words.is_addressed or block.role == "assistant" or self._share(words) < _RESTATING_SHARE:
            return False
        # A request is followed by a reply, not by another request, and it does not report on the work.
        if is_followed:
            return not (self._was_retrieved(words) or any(arrival.text in old.text for old in change.gone))
        is_report = words.reports_progress or self._replaces_summary
        return is_report and not self._is_rewritten_turn(arrival, words)

    def _is_unstored_summary(self, arrival: Arrival) -> bool:
        """Whether a message whose text was not stored is a summary, going by its place and size alone."""
        stub = STUB.fullmatch(arrival.text)
        is_long = bool(stub and int(stub["characters"]) >= _SHORTEST_UNSTORED)
        is_inserted = arrival.place is Place.INSERTED and arrival.block.role in ("user", "assistant")
        gone, entered = self._change.gone, self._change.entered
        return is_long and is_inserted and len(gone) >= max(_FEWEST_REPLACED, len(entered))

    def _is_related(self, arrival: Arrival, words: Wording) -> bool:
        """Whether a text is about what left. In another language, its narration has to show that."""
        if self._share(words) >= _RELATED_SHARE:
            return True
        said = [block.text for block in self._change.gone if block.is_request]
        return words.narrates and bool(said) and is_chinese(said[0]) != is_chinese(arrival.text)

    def _is_rewritten_turn(self, arrival: Arrival, words: Wording) -> bool:
        """Whether a text is an old message in a new form: shortened, or with its template taken off."""
        for old in self._change.gone:
            if old.role != arrival.block.role or self._is_held(old):
                continue
            shared = weight(words.terms & self._terms[old])
            is_shortened = shared >= _COPIED_SHARE * weight(words.terms)
            if is_shortened and (arrival.text in old.text or not (words.narrates or words.is_titled)):
                return True
        return False

    def _was_retrieved(self, words: Wording) -> bool:
        """Whether a text knows what is new in the latest request, which a summary of older turns cannot."""
        request = next((block for block in reversed(self._change.entered) if block.is_request), None)
        if not request:
            return False
        asked = key_terms(fold(request.text))
        if words.terms <= asked:  # the text is this message, or a part of it
            return False
        new = asked - self._gone_terms
        return weight(new & words.terms) >= max(1, _RETRIEVED_SHARE * weight(new))

    def _share(self, words: Wording) -> float:
        """The share of a text's key terms that were in what left."""
        return weight(words.terms & self._gone_terms) / weight(words.terms)

    def _is_held(self, block: Block) -> bool:
        return block.source is Source.SUMMARY or any(block.text.strip() in text for text in self._held)

    @cached_property
    def _terms(self) -> dict[Block, frozenset[str]]:
        return {block: key_terms(fold(block.text)) for block in self._change.gone}

    @cached_property
    def _gone_terms(self) -> frozenset[str]:
        """The key terms of the turns that left, of the reply that followed them, and of earlier summaries."""
        others = [*self._held, *(block.text for block in self._change.before.answer.blocks)]
        return key_terms(fold(" ".join(others))).union(*self._terms.values())

    @cached_property
    def _replaces_summary(self) -> bool:
        texts = [block.text for block in self._change.step.blocks]
        return any(all(old not in text for text in texts) for old in self._held)

    @cached_property
    def _lost_history(self) -> bool:
        """Whether more than requests left, or the conversation is already held as a summary."""
        return bool(self._held) or not all(block.is_request for block in self._change.gone)

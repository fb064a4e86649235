"""Judges by its words whether a step recalls a lane, when the two have no block in common.

After "Plan three days in Kyoto for $900", "Day 1: Fushimi Inari, then Gion" and "Add a tea ceremony":

    "The user wants Kyoto on $900, with Fushimi Inari and a tea ceremony."     recalls it: a summary
    "Plan three days in Osaka for $900"                                        does not: a like request
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ctxtrace.model import Block, Source
from ctxtrace.text.folding import fold
from ctxtrace.text.terms import key_terms, weight
from ctxtrace.traces.chains import Chain, Node
from ctxtrace.traces.strangers import conversation_of, is_quoted, last_answered, latest_request

_SHORTEST_TRANSCRIPT = 30
"""Characters. A shorter request may be the start of someone else's by chance."""
_FIRST_BLOCKS, _LAST_BLOCKS, _CHARACTERS = 10, 30, 2000
"""How much of a conversation is read: its first and last blocks, and the start of each."""
_LEAST_SHARE = 0.35
"""The share of a text's key terms that must come from the lane, for it to be a summary with no heading."""
_LEAST_RECALLED = 3
"""How many of its terms must, by their weight. A word weighs 1."""
_LEAST_LEARNED = 5
"""If a text stands where a new request would, how many must come from the lane's later turns."""
_LEAST_LEARNED_IN_CROWD = 10
"""The same if the agent has many users, since they talk about the same things."""
_NOTES = (Source.SYSTEM, Source.MEMORY, Source.OTHER)
"""Where an application may put a summary, outside the conversation."""


def repeats_exchange(later: Node, earlier: Node, *, is_opening: bool) -> bool:
    """Whether the later step holds the earlier's request and recorded reply, though in other blocks.

    The request may have been sent inside a template, or the history may be pasted into one message.
    """
    replies = [block for block in earlier.step.answer.blocks if block.source is Source.HISTORY]
    request, later_request = latest_request(earlier.step), latest_request(later.step)
    if request is None:
        return False
    if is_opening and not replies:  # one message that grows, as a transcript or a scratchpad does
        has_grown = (
            later_request and later_request.text.startswith(request.text) and later_request.key != request.key
        )
        return bool(has_grown) and len(request.text) >= _SHORTEST_TRANSCRIPT
    texts = [block.text for block in later.step.blocks if block.source is not Source.TOOLS]
    if not all(any(reply.text.strip() in text for text in texts) for reply in replies):
        return False
    answered = None if is_opening else last_answered(later.step)
    if answered and answered.key != request.key and is_quoted(answered, [request.text]):
        return True
    pasted = [text for text in texts if text != request.text]
    return is_quoted(request, pasted) or (request.key in later.keys[:-1] and bool(replies))


@dataclass(frozen=True, slots=True)
class _Said:
    """What a lane's last step holds."""

    lines: frozenset[str]
    """All its lines. Those that another step repeats exactly are a template's or a document's."""
    setup: frozenset[str]
    """The key terms of its system prompt and notes."""
    terms: frozenset[str]
    """The other key terms of its conversation and its reply."""
    learned: frozenset[str]
    """Those of the terms that its first request lacks."""
    in_turns: frozenset[str]
    """Those that are not only from an older summary. Any two summaries share much of their wording."""


class Recall:
    """Compares steps with lanes, and reads each text only once."""

    def __init__(self) -> None:
        self._said: dict[Node, _Said] = {}
        self._terms: dict[str, frozenset[str]] = {}
        self._summaries: set[int] = set()
        """The keys of the texts that were found to be summaries, though they have no heading."""

    def most_recalled(
        self, head: Node, lanes: Sequence[Chain], *, is_summary: bool, is_crowd: bool = False
    ) -> Chain | None:
        """The lane that the step draws on most; None if on none. The first lane wins a tie.

        A term counts for less the more of the lanes have it, so that names and numbers decide. In a crowd
        the system prompt is not read, since passages there may be about what another user asked.
        """
        blocks = conversation_of(head.step)
        notes = (
            [] if is_summary or is_crowd else [block for block in head.step.blocks if block.source in _NOTES]
        )
        terms = self._terms_of(block.text for block in (*_sample(blocks), *notes)) if lanes else frozenset()
        recalled = [terms & self._said_in(lane[-1]).terms for lane in lanes]
        if not is_summary:
            least = _LEAST_LEARNED_IN_CROWD if is_crowd else _LEAST_LEARNED
            recalled = [
                self._summed_up(head, lane, [*blocks[:2], *notes], least)
                if len(shared) >= _LEAST_RECALLED
                else frozenset()
                for lane, shared in zip(lanes, recalled, strict=True)
            ]
        if not any(recalled):
            return None
        telling = [
            terms & self._said_in(lane[-1]).in_turns for terms, lane in zip(recalled, lanes, strict=True)
        ]
        uses = Counter(term for terms in telling for term in terms)
        scores = [round(sum(1 / uses[term] ** 2 for term in terms), 9) for terms in telling]
        return lanes[max(range(len(lanes)), key=lambda at: (scores[at], bool(recalled[at])))]

    def _summed_up(self, head: Node, lane: Chain, places: list[Block], least_learned: int) -> frozenset[str]:
        """The lane's terms in the first of these blocks that is a summary of it. Empty if none is."""
        said, blocks = self._said_in(lane[-1]), conversation_of(head.step)
        # Two messages from the user in a row are a summary and a request, unless the lane opened so too.
        is_inserted = len(blocks) > 1 and (not blocks[0].is_request or blocks[1].is_request)
        is_inserted = is_inserted and len(blocks) != len(lane[0].keys) and head.keys[:1] != lane[0].keys[:1]
        for block in places:
            lines = (line for line in block.text.splitlines() if line not in said.lines)
            terms = self._terms_of(["\n".join(lines)]) - said.setup
            shared = terms & said.terms
            if is_inserted and block is blocks[0]:
                is_enough = weight(shared) >= _LEAST_RECALLED
            else:
                is_enough = block.role != "assistant" and weight(shared & said.learned) >= least_learned
            if is_enough and weight(shared) >= _LEAST_SHARE * weight(terms):
                self._summaries.add(block.key)
                return shared
        return frozenset()

    def _said_in(self, tail: Node) -> _Said:
        if tail not in self._said:
            step = tail.step
            blocks = [*_sample(conversation_of(step)), *step.answer.blocks]
            turns = [block.text for block in blocks]
            notes = [block.text for block in step.blocks if block.source in _NOTES]
            lines = frozenset(line for text in (*turns, *notes) for line in text.splitlines())
            setup = self._terms_of(notes)
            terms = self._terms_of(turns) - setup
            spoken = (
                b.text for b in blocks if b.source is not Source.SUMMARY and b.key not in self._summaries
            )
            learned = terms - self._terms_of(turns[:1])
            self._said[tail] = _Said(lines, setup, terms, learned, self._terms_of(spoken))
        return self._said[tail]

    def _terms_of(self, texts: Iterable[str]) -> frozenset[str]:
        terms: set[str] = set()
        for text in texts:
            if text not in self._terms:
                self._terms[text] = key_terms(fold(text[:_CHARACTERS]))
            terms |= self._terms[text]
        return frozenset(terms)


def _sample(blocks: list[Block]) -> list[Block]:
    """The first and the last few blocks."""
    return blocks[:_FIRST_BLOCKS] + blocks[_FIRST_BLOCKS:][-_LAST_BLOCKS:]

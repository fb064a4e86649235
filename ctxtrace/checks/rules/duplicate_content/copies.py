"""Finds repeated system prompts, exchanges and passages, block by block along a lane."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.requests import is_substantive
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.words import ngrams, words_of
from ctxtrace.traces.tally import Copyable

_NGRAM_LENGTH = 5
"""Passages are compared by n-grams of this many words, or overlapping pairs of Chinese characters."""
_FEWEST_NGRAMS = 8
"""A passage with fewer distinct n-grams is too short to compare."""
_MOST_HOLDERS = 8
"""The most passages remembered for one n-gram. This bounds the work for a footer that all have."""
_SMALLEST_EXCHANGE = 12
"""Tokens. A shorter exchange may well recur."""
_SHORTEST_PROMPT = 60
"""Bytes. A shorter prompt may be found inside another text by chance."""


@dataclass
class Copies(Copyable):
    """A count of the blocks of one kind that repeat an earlier one, with the first such block."""

    first: Block | None = None
    count: int = 0
    tokens: int = 0

    def add(self, block: Block, tokens: int) -> None:
        self.first, self.count, self.tokens = self.first or block, self.count + 1, self.tokens + tokens


class Prompt(Copyable):
    """Counts further copies of the system prompt that opens a context."""

    def __init__(self) -> None:
        self.copies = Copies()
        self._text: str | None = None
        """The opening system prompt. None until it is read; empty if the context opens otherwise."""
        self._whole: Block | None = None
        """The uncut block that was read last, so that its other sections are skipped."""

    def read(self, block: Block, step: Step) -> None:
        """Counts the copies in the context's next block."""
        whole = block.whole or block
        if whole is self._whole and not block.opens:
            return
        self._whole = whole
        if block.opaque or block.source is Source.TOOLS:
            return
        if self._text is None:
            # A log of the conversation holds a user's message twice if the task was started again.
            may_be_retried = block.role == "user" and not step.trace.run.origin.exact
            self._text = _first_copy(whole) if block.source is Source.SYSTEM and not may_be_retried else ""
            count = _copies_in(whole, self._text) - 1
        else:
            count = _copies_in(whole, self._text) if block.source is Source.SYSTEM or block.is_request else 0
        for _ in range(count):
            self.copies.add(block, 0)


@scoped_cache(maxsize=16)
def _first_copy(prompt: Block) -> str:
    """The prompt's text, or its first copy if the text is one prompt written twice."""
    text = prompt.text.strip()
    again = text.find(text[:40], 1)
    copy = text[:again].rstrip()
    return copy if again > 0 and text.startswith(copy, again) and _copies_in(prompt, copy) == 2 else text


def _copies_in(block: Block, prompt: str) -> int:
    """How many times the block holds the prompt. A short prompt must be a whole system block."""
    if not prompt or len(block.text) < len(prompt):
        return 0
    if len(prompt[:_SHORTEST_PROMPT].encode(errors="replace")) < _SHORTEST_PROMPT:
        return int(block.source is Source.SYSTEM and block.text.strip() == prompt)
    return block.text.count(prompt)


@dataclass
class Exchanges(Copyable):
    """Counts the exchanges (a request and its reply) that a context holds twice."""

    shared = ("asked_again",)

    asked_again: set[int]
    """The keys of the requests that the user really sent again at some step. Those are not copies."""
    copies: Copies = field(default_factory=Copies)
    _seen: set[Hashable] = field(default_factory=set)
    _answered: set[int] = field(default_factory=set)
    """The keys of the requests that have a reply in the context."""
    _request: list[Block] = field(default_factory=list)
    _reply: list[Block] = field(default_factory=list)

    def read(self, block: Block, step: Step) -> None:
        """Adds the context's next block to the exchange being gathered, or ends that exchange."""
        if block.role == "assistant":
            if self._request and block.source in (Source.HISTORY, Source.TOOL_CALLS):
                self._reply.append(block)
            return
        if self._reply:
            self._end_exchange(step)
        if block.is_request:
            self._request.append(block)

    def finish(self, step: Step) -> None:
        """Ends a step's context. A last request that was answered earlier is being asked again."""
        if self._reply:
            self._end_exchange(step)
        elif self._request and self._request[-1].key in self._answered:
            self.asked_again.add(self._request[-1].key)

    def _end_exchange(self, step: Step) -> None:
        """Counts the gathered exchange if it came earlier too, or if each message in it is doubled."""
        request, reply = self._request, self._reply
        self._request, self._reply = [], []
        start = max((index for index, block in enumerate(request) if block.opens), default=0)
        last_message = request[start:]
        exchange = tuple(map(_identity, last_message + reply))
        is_doubled = _is_doubled(request[-2:]) and _is_doubled(reply)
        if (exchange in self._seen or is_doubled) and request[-1].key not in self.asked_again:
            one_reply = reply[: len(reply) // 2] if is_doubled else reply
            tokens = sum(step.sizes[block] for block in last_message + one_reply)
            substantive = next(filter(_has_substance, last_message), None)
            if tokens >= _SMALLEST_EXCHANGE and substantive:
                self.copies.add(substantive, tokens)
        self._seen.add(exchange)
        self._answered.add(request[-1].key)


def _is_doubled(blocks: list[Block]) -> bool:
    """Whether the second half of the blocks repeats the first."""
    half = len(blocks) // 2
    return list(map(_identity, blocks[:half])) == list(map(_identity, blocks[half:]))


def _identity(block: Block) -> Hashable:
    """What two blocks must share to be copies. A call that is made again has a new id, so it is no copy."""
    return block.key, block.call_id, block.media


@scoped_cache(maxsize=256)
def _has_substance(request: Block) -> bool:
    """Whether the request sets some work, unlike "go on"."""
    return not request.opaque and is_substantive(request.text)


class Passages:
    """Finds the distinct passages in a lane's context that mostly overlap another."""

    def __init__(self, share: float) -> None:
        self.duplicates: dict[int, tuple[Block, Block, float]] = {}
        """By the later passage's key: that passage, the earlier one, and their share of the shorter."""
        self._min_share = share
        self._present: dict[int, tuple[Block, frozenset[int]]] = {}
        """The passages in the context by key, each with its n-grams."""
        self._holders: dict[int, tuple[int, ...]] = {}
        """For each n-gram, the keys of the latest passages that had it. Some may have left."""

    def advance(self, step: Step) -> None:
        """Drops the passages that left at the next step, and adds those that entered."""
        if gone := self._present.keys() & {block.key for block in step.left}:
            for key in gone:
                del self._present[key]
            self.duplicates = {
                key: pair for key, pair in self.duplicates.items() if gone.isdisjoint((key, pair[1].key))
            }
        if not self._present:
            self._holders.clear()
        for block in step.entered if self._present else step.tail:
            if block.source is Source.RETRIEVAL and not block.opaque and block.key not in self._present:
                self._add(block)

    def _add(self, block: Block) -> None:
        """Indexes a passage, and records it as a duplicate if it overlaps an earlier one enough."""
        own_ngrams = ngrams_in(block)
        self._present[block.key] = block, own_ngrams
        holders = {
            ngram: [key for key in self._holders[ngram] if key in self._present and key != block.key]
            for ngram in own_ngrams
            if ngram in self._holders
        }
        for key, count in Counter(key for keys in holders.values() for key in keys).most_common():
            other, other_ngrams = self._present[key]
            if (share := count / min(len(own_ngrams), len(other_ngrams))) >= self._min_share:
                self.duplicates[block.key] = block, other, share
                break
        self._holders.update(dict.fromkeys(own_ngrams, (block.key,)))
        for ngram, keys in holders.items():
            self._holders[ngram] = (*keys[1 - _MOST_HOLDERS :], block.key)


@scoped_cache(maxsize=256)
def ngrams_in(passage: Block) -> frozenset[int]:
    """The hashes of a passage's n-grams. Empty if it is too short to compare."""
    hashes = frozenset(map(hash, ngrams(words_of(passage.text), _NGRAM_LENGTH)))
    return hashes if len(hashes) >= _FEWEST_NGRAMS else frozenset()

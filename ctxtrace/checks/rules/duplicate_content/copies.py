"""What a context holds twice, kept up from step to step along a lane."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import is_substantive
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.words import ngrams, words_of

_RUN = 5
"""Words in a row, or overlapping pairs of Chinese characters."""
_FEWEST_RUNS = 8
_MOST_HOLDERS = 8
"""Bounds the work for a run that every passage has, such as a footer."""
_SMALLEST_EXCHANGE = 12
"""Tokens. A shorter exchange may well recur."""
_SHORTEST_PROMPT = 60
"""Bytes. A shorter prompt may be found inside another text by chance."""


@dataclass
class Copies:
    """The blocks of one kind that repeat an earlier one."""

    first: Block | None = None
    count: int = 0
    tokens: int = 0

    def add(self, block: Block, tokens: int) -> None:
        self.first, self.count, self.tokens = self.first or block, self.count + 1, self.tokens + tokens


class Prompt:
    """Further copies of the system prompt that opens a context."""

    def __init__(self) -> None:
        self.copies = Copies()
        self._text: str | None = None
        self._whole: Block | None = None

    def read(self, block: Block) -> None:
        whole = block.whole or block
        if whole is self._whole and not block.opens:
            return
        self._whole = whole
        if block.opaque or block.source is Source.TOOLS:
            return
        if self._text is None:
            self._text = _first_copy(whole) if block.source is Source.SYSTEM else ""
            count = _copies_in(whole, self._text) - 1
        else:
            count = _copies_in(whole, self._text) if block.source is Source.SYSTEM or block.is_request else 0
        for _ in range(count):
            self.copies.add(block, 0)


@scoped_cache(maxsize=16)
def _first_copy(prompt: Block) -> str:
    """The whole text, unless it is a prompt joined to itself."""
    text = prompt.text.strip()
    again = text.find(text[:40], 1)
    copy = text[:again].rstrip()
    return copy if again > 0 and text.startswith(copy, again) and _copies_in(prompt, copy) == 2 else text


def _copies_in(block: Block, prompt: str) -> int:
    if not prompt or len(block.text) < len(prompt):
        return 0
    if len(prompt[:_SHORTEST_PROMPT].encode(errors="replace")) < _SHORTEST_PROMPT:
        return int(block.source is Source.SYSTEM and block.text.strip() == prompt)
    return block.text.count(prompt)


@dataclass
class Exchanges:
    """Requests that stand twice with their replies."""

    asked_again: set[int]
    """The requests that a step of the lane really did put to the model once more."""
    copies: Copies = field(default_factory=Copies)
    _seen: set[Hashable] = field(default_factory=set)
    _answered: set[int] = field(default_factory=set)
    _request: list[Block] = field(default_factory=list)
    _reply: list[Block] = field(default_factory=list)

    def read(self, block: Block, step: Step) -> None:
        if block.role == "assistant":
            if self._request and block.source in (Source.HISTORY, Source.TOOL_CALLS):
                self._reply.append(block)
            return
        if self._reply:
            self._close(step)
        if block.is_request:
            self._request.append(block)

    def finish(self, step: Step) -> None:
        if self._reply:
            self._close(step)
        elif self._request and self._request[-1].key in self._answered:
            self.asked_again.add(self._request[-1].key)

    def _close(self, step: Step) -> None:
        request, reply, self._request, self._reply = self._request, self._reply, [], []
        asked, said = (list(map(_identity, blocks)) for blocks in (request, reply))
        start = max((at for at, block in enumerate(request) if block.opens), default=0)
        exchange = (*asked[start:], *said)
        is_doubled = all(own[: len(own) // 2] == own[len(own) // 2 :] for own in (asked[-2:], said))
        if (exchange in self._seen or is_doubled) and request[-1].key not in self.asked_again:
            tokens = sum(
                step.sizes[block] for block in request[start:] + reply[: len(reply) // (1 + is_doubled)]
            )
            if tokens >= _SMALLEST_EXCHANGE and (
                words := next(filter(_has_substance, request[start:]), None)
            ):
                self.copies.add(words, tokens)
        self._seen.add(exchange)
        self._answered.add(request[-1].key)


def _identity(block: Block) -> Hashable:
    """A call that is made again has a new id, and a copy has the old one."""
    return block.key, block.call_id, block.media


@scoped_cache(maxsize=256)
def _has_substance(request: Block) -> bool:
    return not request.opaque and is_substantive(request.text)


class Passages:
    """The distinct passages in a lane's context that mostly overlap another."""

    def __init__(self, share: float) -> None:
        self.twins: dict[int, tuple[Block, Block, float]] = {}
        """By the later one's key: it, the earlier one, and how much of the shorter they share."""
        self._share = share
        self._present: dict[int, tuple[Block, frozenset[int]]] = {}
        self._holders: dict[int, tuple[int, ...]] = {}

    def advance(self, step: Step) -> None:
        if gone := self._present.keys() & {block.key for block in step.left}:
            for key in gone:
                del self._present[key]
            self.twins = {
                key: twin for key, twin in self.twins.items() if gone.isdisjoint((key, twin[1].key))
            }
        if not self._present:
            self._holders.clear()
        for block in step.entered if self._present else step.to_scan:
            if block.source is Source.RETRIEVAL and not block.opaque and block.key not in self._present:
                self._add(block)

    def _add(self, block: Block) -> None:
        runs = runs_in(block)
        self._present[block.key] = block, runs
        if not runs:
            return
        held = {
            run: [key for key in self._holders[run] if key in self._present and key != block.key]
            for run in runs
            if run in self._holders
        }
        for key, count in Counter(key for keys in held.values() for key in keys).most_common():
            other, others = self._present[key]
            if (share := count / min(len(runs), len(others))) >= self._share:
                self.twins[block.key] = block, other, share
                break
        self._holders.update(dict.fromkeys(runs, (block.key,)))
        self._holders.update((run, (*keys[1 - _MOST_HOLDERS :], block.key)) for run, keys in held.items())


@scoped_cache(maxsize=256)
def runs_in(passage: Block) -> frozenset[int]:
    """Empty for a passage that is too short to compare."""
    runs = frozenset(map(hash, ngrams(words_of(passage.text), _RUN)))
    return runs if len(runs) >= _FEWEST_RUNS else frozenset()

"""Finds the passages and tool results that a reply shares words with. That suggests use, but is no proof."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from ctxtrace.caching import trace_cache
from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.passages import labels_of
from ctxtrace.text.words import distinctiveness, join_words, ngrams, words_of

MATERIAL = (Source.RETRIEVAL, Source.TOOL_RESULTS)
"""The sources that a reply is compared with."""
_INDEXED = {*MATERIAL, *SETUP, Source.TOOL_CALLS}
_QUOTE_LENGTH = 6
"""How many words in a row, or overlapping pairs of Chinese characters, make a quote."""
_MIN_WEIGHT = 3
"""The usual weight of shared words that makes an overlap: three rare words, or one long number."""
_MOST_HOLDERS = 4
"""A term that more blocks hold points to none of them. This also bounds the work for each term."""

_MOST_CITED = 50
"""The most blocks that one citation can point to."""
_CITATION = lazy_pattern(r"[\[【]([^\[\]【】\n]{1,80})[\]】]")
"""A citation in brackets, such as "[2]", "[1, 3]" or "【returns.md】"."""
_CITED_IN_WORDS = lazy_pattern(
    r"(?i)(?:\b(?:source|doc|document|passage)|来源|资料|文档|片段) ?#?(\d{1,3})(?!\d)"
)
"""A citation such as "source 2" or "文档3". Group 1 is the number."""
_CODE_OR_NUMBERING = lazy_pattern(r"(?m)```[^`]*```|`[^`\n]*`|^ *\d{1,2}[.)、] ?(?!\d)")
"""Code, as in `items[2]`, and a list's numbering, as in "1. ". Neither is a citation or a fact."""

_Term = str | tuple[str, ...]
"""A word, or several words in a row."""


class Overlap(NamedTuple):
    """The evidence that a reply drew on one block."""

    kind: str
    """`citation`, `quote` or `terms`."""
    evidence: str


class Tally(NamedTuple):
    """Distinct blocks with their estimated tokens, split by whether any reply overlapped them."""

    touched: dict[Block, int]
    untouched: dict[Block, int]


@trace_cache
def overlaps(trace: Trace) -> dict[Step, dict[int, Overlap]]:
    """For each step whose reply is known, the keys of the blocks that the reply overlaps."""
    return dict(chain.from_iterable(map(_overlaps_in, trace.lanes.values())))


def tally(lane: Sequence[Step], source: Source) -> Tally:
    """Tallies the blocks of one source that were in the context of a known reply.

    `lane` may be any steps of one lane, in order.
    """
    by_step = overlaps(lane[0].trace)
    waiting: dict[int, Block] = {}
    seen: dict[int, tuple[Block, int]] = {}
    for before, step in zip([None, *lane], lane, strict=False):
        follows = before is not None and step.previous is before
        left = step.left if follows else list(waiting.values())
        for block in left:
            waiting.pop(block.key, None)
        shown = step.entered if follows else step.blocks
        waiting.update((block.key, block) for block in shown if block.source is source and _has_words(block))
        if step in by_step:
            seen.update((key, (block, step.sizes[block])) for key, block in waiting.items())
            waiting.clear()
    touched = {key for step in lane for key in by_step.get(step, ())}
    return Tally(
        dict(sized for key, sized in seen.items() if key in touched),
        dict(sized for key, sized in seen.items() if key not in touched),
    )


class _Reply:
    """A reply, prepared for comparison with the blocks of its context."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        prose = " \n".join(block.text for block in blocks if block.source is not Source.TOOL_CALLS)
        prose = _CODE_OR_NUMBERING.sub(" ", prose)
        cited = [label for marks in _CITATION.findall(prose) for label in re.split("[,，、;]", marks)]
        cited += _CITED_IN_WORDS.findall(prose)
        self.cited = [_label(re.sub(r"(?i)^\W*(?:id|source|doc|citation)?\W*(?=\d+$)", "", n)) for n in cited]
        """The labels that it cites. "[source 2]" counts as "[2]"."""
        self.words = words_of("\n".join(block.text for block in blocks))
        self.quotes = [
            ngram for ngram in ngrams(self.words, _QUOTE_LENGTH) if sum(map(distinctiveness, ngram)) >= 2
        ]
        """Its series of `_QUOTE_LENGTH` words that are specific enough to count as quotes."""
        numbering = {word for word in self.words if len(word) == 1} - set(words_of(_CITATION.sub(" ", prose)))
        self.terms = [
            word for word in dict.fromkeys(self.words) if distinctiveness(word) and word not in numbering
        ]
        """Its distinct words that name something or hold a number."""


class _ContextIndex:
    """An index from terms to the blocks of a lane's context. It has only the terms of the lane's replies."""

    def __init__(self, replies: Collection[_Reply]) -> None:
        quotes = {quote for reply in replies for quote in reply.quotes}
        self._reply_terms: set[_Term] = {*quotes, *chain.from_iterable(reply.terms for reply in replies)}
        self._quoted_words = set(chain.from_iterable(quotes))
        self._terms_by_key: dict[int, tuple[_Term, ...]] = {}
        self._holders: defaultdict[_Term, set[int]] = defaultdict(set)
        """For each term, the keys of the passages and results that hold it."""
        self._suppliers: defaultdict[_Term, set[int]] = defaultdict(set)
        """For each term, the keys of the requests, system blocks, tools and calls that hold it."""
        self._labels = cache(lambda block: list(filter(None, map(_label, labels_of(block)))))
        self._labelled: dict[tuple[str, ...], list[int]] = {}
        """For each label, the keys of the blocks that a citation of it points to."""
        self._batch: dict[tuple[str, ...], list[int]] = {}
        """The part of `_labelled` that comes from the latest series of consecutive passages and results."""

    def advance(self, step: Step) -> None:
        """Updates the index with the blocks that left and entered at the next step."""
        for block in step.left:
            index = self._holders if block.source in MATERIAL else self._suppliers
            for term in self._terms_by_key.get(block.key, ()):
                index[term].discard(block.key)
        added = step.entered if step.previous else step.blocks
        for block in added:
            if (block.is_request or block.source in _INDEXED) and _has_words(block):
                index = self._holders if block.source in MATERIAL else self._suppliers
                for term in self._terms_of(block):
                    index[term].add(block.key)
        self._relabel(step)

    def overlap(self, reply: _Reply) -> dict[int, Overlap]:
        """The strongest evidence for each block, by key: a citation, else a quote, else shared terms."""
        return dict([*self._by_terms(reply), *self._by_quote(reply), *self._by_citation(reply)])

    def _relabel(self, step: Step) -> None:
        """Updates `_labelled`. Each search numbers its passages afresh, so the latest use of a label wins."""
        if step.appended is None:
            self._labelled, self._batch = {}, {}
        for block in step.to_scan:
            if block.source not in MATERIAL:
                self._batch.clear()
                continue
            for label in self._labels(block):
                self._labelled[label] = self._batch.setdefault(label, [])
                self._labelled[label].append(block.key)

    def _terms_of(self, block: Block) -> tuple[_Term, ...]:
        """The terms that the block shares with any reply."""
        if block.key not in self._terms_by_key:
            words = words_of(block.text)
            terms = self._reply_terms.intersection(words)
            if not self._quoted_words.isdisjoint(terms):
                terms |= self._reply_terms.intersection(ngrams(words, _QUOTE_LENGTH))
            self._terms_by_key[block.key] = tuple(terms)
        return self._terms_by_key[block.key]

    def _holding(self, term: _Term) -> set[int]:
        """The keys of the passages and results that hold a term.

        Empty if too many do, or if the reply could have taken the term from one of `_suppliers`.
        """
        holders = self._holders.get(term, set())
        return holders if len(holders) <= _MOST_HOLDERS and not self._suppliers[term] else set()

    def _by_terms(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        """The blocks that share enough rare words with the reply.

        The weight needed grows with the reply: a long one shares a few words with any text by chance, and a
        short one has only a few.
        """
        whole = sum(distinctiveness(word) for word in reply.terms if not self._suppliers[word])
        shared: dict[int, dict[str, float]] = {}
        for word in reply.terms:
            holders = self._holding(word)
            for key in holders:
                shared.setdefault(key, {})[word] = distinctiveness(word) / (
                    1 if distinctiveness(word) > 1 else len(holders)
                )
        needed = min(max(_MIN_WEIGHT, whole / 12), 4 * _MIN_WEIGHT, whole / 2)
        for key, words in shared.items():
            if sum(words.values()) >= needed:
                yield key, Overlap("terms", ", ".join(sorted(words, key=lambda word: -words[word])[:6]))

    def _by_quote(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        """The blocks that the reply quotes. The earliest quote comes last, so that `overlap` keeps it."""
        for ngram in reversed(reply.quotes):
            yield from ((key, Overlap("quote", join_words(ngram))) for key in self._holding(ngram))

    def _by_citation(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        """The blocks whose label the reply cites, or names in its prose."""
        if not self._labelled:
            return
        phrases = (ngram for size in range(2, _QUOTE_LENGTH + 1) for ngram in ngrams(reply.words, size))
        named = [phrase for phrase in phrases if phrase in self._labelled and self._is_distinctive(phrase)]
        for label in dict.fromkeys([*named, *reply.cited]):
            for key in self._labelled.get(label, [])[:_MOST_CITED]:
                yield key, Overlap("citation", f"[{join_words(label)}]")

    def _is_distinctive(self, name: tuple[str, ...]) -> bool:
        """Whether a name has a specific word that the reply can only have got from a passage or result."""
        return any(distinctiveness(word) and not self._suppliers[word] for word in name)


def _overlaps_in(lane: Sequence[Step]) -> Iterator[tuple[Step, dict[int, Overlap]]]:
    """The overlaps of each step of a lane whose reply is known."""
    blocks = map(_reply_blocks, lane, [*lane[1:], None])
    replies = {step: _Reply(reply) for step, reply in zip(lane, blocks, strict=True) if reply}
    if not replies:
        return
    context = _ContextIndex(replies.values())
    for step in lane:
        context.advance(step)
        if step in replies:
            yield step, context.overlap(replies[step])


def _reply_blocks(step: Step, after: Step | None) -> list[Block]:
    """The readable blocks of a step's reply: as recorded, or else as the next step's history has them."""
    blocks: Sequence[Block] = step.answer.blocks
    if not blocks and after and not step.answer.error:
        added = after.entered if after.appended is None else after.appended
        blocks = [new for new in added if new.role == "assistant" and new.source is not Source.SUMMARY]
    return [block for block in blocks if _has_words(block) and block.source not in MATERIAL]


def _has_words(block: Block) -> bool:
    return not (block.opaque or block.unstored) and bool(block.text.strip())


def _label(text: str) -> tuple[str, ...]:
    """A label in the form that is compared: its first few words."""
    return tuple(words_of(text)[:_QUOTE_LENGTH])

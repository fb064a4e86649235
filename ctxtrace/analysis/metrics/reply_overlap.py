"""Which passages and tool results a reply shares its words with. That suggests use, and proves none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.sections.passages import labels_of
from ctxtrace.text.words import ngrams, spelt, telling, words_of

MATERIAL = (Source.RETRIEVAL, Source.TOOL_RESULTS)
QUOTE = 6
"""Words in a row, or overlapping pairs of Chinese characters."""
ENOUGH = 3
"""The weight of three rare words, or of one long number."""
MOST_HOLDERS = 4
"""What more sections hold points to none of them. This also bounds the work for each term of a reply."""

_MOST_CITED = 50
_CITATION = re.compile(r"[\[【]([^\[\]【】\n]{1,80})[\]】]")
_CITED_IN_WORDS = re.compile(
    r"(?i)(?:\b(?:source|doc|document|passage)|来源|资料|文档|片段) ?#?(\d{1,3})(?!\d)"
)
_CODE_OR_NUMBERING = re.compile(r"(?m)```[^`]*```|`[^`\n]*`|^ *\d{1,2}[.)、] ?(?!\d)")

_Term = str | tuple[str, ...]
"""A word, or a run of words."""


class Overlap(NamedTuple):
    kind: str
    """`citation`, `quote` or `terms`."""
    evidence: str


class Tally(NamedTuple):
    """The distinct sections that a known reply had before it, each with its estimated tokens."""

    touched: dict[Block, int]
    untouched: dict[Block, int]


def overlaps(trace: Trace) -> dict[Step, dict[int, Overlap]]:
    """For each step whose reply is known, the keys of the blocks that the reply overlaps."""
    if overlaps not in trace.cache:
        trace.cache[overlaps] = dict(chain.from_iterable(map(_follow, trace.lanes.values())))
    by_step: dict[Step, dict[int, Overlap]] = trace.cache[overlaps]
    return by_step


def tally(lane: Sequence[Step], source: Source) -> Tally:
    """The steps may be any of one lane, in order."""
    known = overlaps(lane[0].trace)
    waiting: dict[int, Block] = {}
    seen: dict[int, tuple[Block, int]] = {}
    for before, step in zip([None, *lane], lane, strict=False):
        follows = before is not None and step.previous is before
        for block in step.left if follows else list(waiting.values()):
            waiting.pop(block.key, None)
        shown = step.entered if follows else step.blocks
        waiting.update((block.key, block) for block in shown if block.source is source and _has_words(block))
        if step in known:
            seen.update((key, (block, step.sizes[block])) for key, block in waiting.items())
            waiting.clear()
    touched = {key for step in lane for key in known.get(step, ())}
    return Tally(
        dict(sized for key, sized in seen.items() if key in touched),
        dict(sized for key, sized in seen.items() if key not in touched),
    )


class _Reply:
    def __init__(self, blocks: Sequence[Block]) -> None:
        prose = " \n".join(block.text for block in blocks if block.source is not Source.TOOL_CALLS)
        prose = _CODE_OR_NUMBERING.sub(" ", prose)
        cited = [label for marks in _CITATION.findall(prose) for label in re.split("[,，、;]", marks)]
        cited += _CITED_IN_WORDS.findall(prose)
        self.cited = [_label(re.sub(r"(?i)^\W*(?:id|source|doc|citation)?\W*(?=\d+$)", "", n)) for n in cited]
        self.words = words_of("\n".join(block.text for block in blocks))
        self.quotes = [run for run in ngrams(self.words, QUOTE) if sum(map(telling, run)) >= 2]
        numbering = {word for word in self.words if len(word) == 1} - set(words_of(_CITATION.sub(" ", prose)))
        self.terms = [word for word in dict.fromkeys(self.words) if telling(word) and word not in numbering]


class _Context:
    """An index of one lane's context as it changes. It keeps only what some reply of the lane says."""

    def __init__(self, replies: Iterable[_Reply]) -> None:
        self._said: set[_Term] = set()
        for reply in replies:
            self._said.update(reply.terms, reply.quotes)
        self._quoted = {word for term in self._said if isinstance(term, tuple) for word in term}
        self._read: dict[int, tuple[_Term, ...]] = {}
        self._present: set[int] = set()
        self._holders: defaultdict[_Term, set[int]] = defaultdict(set)
        self._supplied: Counter[_Term] = Counter()
        self._labels = cache(lambda block: list(filter(None, map(_label, labels_of(block)))))
        self._labelled: dict[tuple[str, ...], list[int]] = {}
        self._in_batch: set[tuple[str, ...]] = set()

    def advance(self, step: Step) -> None:
        for block in step.left:
            if block.key in self._present:
                self._present.remove(block.key)
                if block.source not in MATERIAL:
                    self._supplied.subtract(self._read[block.key])
                    continue
                for term in self._read[block.key]:
                    self._holders[term].remove(block.key)
        for block in step.entered if step.previous else step.blocks:
            supplies = block.is_request or block.source in (*SETUP, Source.TOOL_CALLS)
            if (
                (supplies or block.source in MATERIAL)
                and block.key not in self._present
                and _has_words(block)
            ):
                self._present.add(block.key)
                if supplies:
                    self._supplied.update(self._terms_of(block))
                    continue
                for term in self._terms_of(block):
                    self._holders[term].add(block.key)
        self._relabel(step)

    def overlap(self, reply: _Reply) -> dict[int, Overlap]:
        """The strongest evidence for each block."""
        return dict([*self._by_terms(reply), *self._by_quote(reply), *self._by_citation(reply)])

    def _relabel(self, step: Step) -> None:
        """Each search numbers its passages afresh, so a label means the last batch that has it."""
        if step.appended is None:
            self._labelled, self._in_batch = {}, set()
        for block in step.to_scan:
            if block.source not in MATERIAL:
                self._in_batch.clear()
                continue
            for label in self._labels(block):
                if label not in self._in_batch:
                    self._in_batch.add(label)
                    self._labelled[label] = []
                self._labelled[label].append(block.key)

    def _terms_of(self, block: Block) -> tuple[_Term, ...]:
        if block.key not in self._read:
            words = words_of(block.text)
            terms = self._said.intersection(words)
            if not self._quoted.isdisjoint(terms):
                terms |= self._said.intersection(ngrams(words, QUOTE))
            self._read[block.key] = tuple(terms)
        return self._read[block.key]

    def _holding(self, term: _Term) -> set[int]:
        holders = self._holders.get(term, set())
        return holders if len(holders) <= MOST_HOLDERS and not self._supplied[term] else set()

    def _by_terms(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        """A long reply meets a few words of any text by chance, and a short one has only a few."""
        whole = sum(telling(word) for word in reply.terms if not self._supplied[word])
        shared: dict[int, dict[str, float]] = {}
        for word in reply.terms:
            for key in (holders := self._holding(word)):
                shared.setdefault(key, {})[word] = telling(word) / (1 if telling(word) > 1 else len(holders))
        for key, words in shared.items():
            if sum(words.values()) >= min(max(ENOUGH, whole / 12), 4 * ENOUGH, whole / 2):
                yield key, Overlap("terms", ", ".join(sorted(words, key=lambda word: -words[word])[:6]))

    def _by_quote(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        for run in reversed(reply.quotes):
            yield from ((key, Overlap("quote", spelt(run))) for key in self._holding(run))

    def _by_citation(self, reply: _Reply) -> Iterator[tuple[int, Overlap]]:
        runs = (run for size in range(2, QUOTE + 1) if self._labelled for run in ngrams(reply.words, size))
        named = [run for run in runs if run in self._labelled and self._is_news(run)]
        for label in dict.fromkeys([*named, *reply.cited]):
            for key in self._labelled.get(label, [])[:_MOST_CITED]:
                yield key, Overlap("citation", f"[{spelt(label)}]")

    def _is_news(self, name: tuple[str, ...]) -> bool:
        return any(telling(word) and not self._supplied[word] for word in name)


def _follow(lane: Sequence[Step]) -> Iterator[tuple[Step, dict[int, Overlap]]]:
    replies = {
        step: _Reply(blocks)
        for step, after in pairwise([*lane, None])
        if step and (blocks := _said(step, after))
    }
    context = _Context(replies.values())
    for step in lane if replies else ():
        context.advance(step)
        if step in replies:
            yield step, context.overlap(replies[step])


def _said(step: Step, after: Step | None) -> list[Block]:
    """The recorded reply, or else the assistant's turn as the next step has it."""
    blocks: Sequence[Block] = step.reply.blocks
    if not blocks and after and not step.reply.error:
        added = after.entered if after.appended is None else after.appended
        blocks = [
            block for block in added if block.role == "assistant" and block.source is not Source.SUMMARY
        ]
    return [block for block in blocks if _has_words(block) and block.source not in MATERIAL]


def _has_words(block: Block) -> bool:
    return not (block.opaque or block.unstored) and bool(block.text.strip())


def _label(text: str) -> tuple[str, ...]:
    return tuple(words_of(text)[:QUOTE])

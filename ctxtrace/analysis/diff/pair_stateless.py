"""Pairs calls that are not part of a conversation. They may come in any order, so only words count."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ctxtrace.analysis.diff.keys import BlockTest, Keys
from ctxtrace.model import SETUP, Source, Step
from ctxtrace.text.sequences import shingles

_MIN_LIKENESS = 0.5
"""The share of two steps' unique words that they must have in common to be paired."""
_CLUES: tuple[BlockTest, ...] = (
    lambda block: block.source is Source.USER,
    lambda block: block.source not in SETUP,  # for one request, put to several documents
)
"""Which blocks to compare, tried in order: the requests, then everything but the setup."""


def pair_stateless(a: list[Step], b: list[Step], paired: dict[Step, Step], keys: Keys) -> dict[Step, Step]:
    """New pairs among the stateless steps of two lanes. Steps that are in `paired` are left alone."""
    xs, ys = _stateless(a), _stateless(b)
    taken, new_pairs = {*paired, *paired.values()}, {}
    for is_clue in _CLUES:
        if taken.issuperset(xs) or taken.issuperset(ys):
            break
        for x, y in _alike_pairs(*(_unique_words(steps, is_clue, keys) for steps in (xs, ys))):
            if taken.isdisjoint((x, y)):
                taken.update((x, y))
                new_pairs[x] = y
    return new_pairs


def _stateless(lane: Sequence[Step]) -> list[Step]:
    """The steps that neither continue a conversation nor are continued by another step."""
    continued = {step.previous for step in lane if _continues(step)}
    return [step for step in lane if step not in continued and not _continues(step)]


def _continues(step: Step) -> bool:
    """Whether a step continues the previous step's conversation.

    It does if it dropped nothing, or if it kept the last request and holds a reply. Without a reply, it is
    only the same request asked again, for example about another document.
    """
    if not step.previous:
        return False
    if not step.left:
        return True
    request = next((block for block in reversed(step.previous.blocks) if block.source is Source.USER), None)
    return request not in step.left and any(block.role == "assistant" for block in step.blocks)


def _unique_words(steps: Sequence[Step], is_clue: BlockTest, keys: Keys) -> dict[Step, set[int]]:
    """Each step's words that none of the others has. This leaves out the template that they share."""
    words_by_step = {step: shingles(keys.text_of(filter(is_clue, step.blocks))) for step in steps}
    uses = Counter(word for words in words_by_step.values() for word in words)
    return {step: {word for word in words if uses[word] == 1} for step, words in words_by_step.items()}


def _alike_pairs(a: dict[Step, set[int]], b: dict[Step, set[int]]) -> Iterator[tuple[Step, Step]]:
    """Yields the pairs of steps that share enough of their unique words, the most alike first."""
    step_with = {word: y for y, words in b.items() for word in words}
    shared = Counter((x, step_with[word]) for x, words in a.items() for word in words if word in step_with)
    scores = {(x, y): 2 * count / (len(a[x]) + len(b[y])) for (x, y), count in shared.items()}
    for x, y in sorted(scores, key=lambda pair: (-scores[pair], pair[0].number, pair[1].number)):
        if scores[x, y] >= _MIN_LIKENESS:
            yield x, y

"""Pairing calls that carry no conversation on. They may come in any order, so only their words tell."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import SETUP, Block, Source, Step
from ctxtrace.text.sequences import shingles

_ALIKE = 0.5
_CLUES: tuple[Callable[[Block], bool], ...] = (
    lambda block: block.source is Source.USER,
    lambda block: block.source not in SETUP,  # for one request, put to several documents
)


def pair_stateless(
    a: Sequence[Step], b: Sequence[Step], paired: Mapping[Step, Step], keys: Keys
) -> dict[Step, Step]:
    """More pairs, of two lanes."""
    xs, ys = _stateless(a), _stateless(b)
    taken, found = {*paired, *paired.values()}, {}
    for is_clue in _CLUES:
        if taken.issuperset(xs) or taken.issuperset(ys):
            break
        for x, y in _alike(*(_own_words(steps, is_clue, keys) for steps in (xs, ys))):
            if taken.isdisjoint((x, y)):
                taken.update((x, y))
                found[x] = y
    return found


def _stateless(lane: Sequence[Step]) -> list[Step]:
    continued = {step.previous for step in lane if _continues(step)}
    return [step for step in lane if step not in continued and not _continues(step)]


def _continues(step: Step) -> bool:
    """It keeps the last request, unless it is only that request put again beside something else."""
    if not step.previous or not step.left:
        return bool(step.previous)
    request = next((block for block in reversed(step.previous.blocks) if block.source is Source.USER), None)
    return request not in step.left and any(block.role == "assistant" for block in step.blocks)


def _own_words(steps: Sequence[Step], is_clue: Callable[[Block], bool], keys: Keys) -> dict[Step, set[int]]:
    """What each says and no other does: the template that they share tells none from another."""
    said = {
        step: shingles(keys.mask("\n".join(block.text for block in step.blocks if is_clue(block))))
        for step in steps
    }
    uses = Counter(word for words in said.values() for word in words)
    return {step: {word for word in words if uses[word] == 1} for step, words in said.items()}


def _alike(a: dict[Step, set[int]], b: dict[Step, set[int]]) -> Iterator[tuple[Step, Step]]:
    """The most alike first."""
    sayer = {word: y for y, words in b.items() for word in words}
    shared = Counter((x, sayer[word]) for x, words in a.items() for word in words if word in sayer)
    scores = {(x, y): 2 * count / (len(a[x]) + len(b[y])) for (x, y), count in shared.items()}
    for x, y in sorted(scores, key=lambda pair: (-scores[pair], pair[0].number, pair[1].number)):
        if scores[x, y] >= _ALIKE:
            yield x, y

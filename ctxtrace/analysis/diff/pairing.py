"""Which trace goes with which, and which step: by id, lane and content, never by number."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import TypeVar

from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pair_stateless import pair_stateless
from ctxtrace.model import SETUP, Block, Step, Trace
from ctxtrace.text.sequences import gaps, likeness, matches, most_alike, shingles

T = TypeVar("T", Trace, Step, str)
StepPair = tuple[Step | None, Step | None]

_RELATED = 0.3
_WINDOW = 60  # steps of each side that are weighed against each other at once
_OPENING = 300  # characters of a new section that say what a step is about


def pair_traces(
    a: Sequence[Trace], b: Sequence[Trace], keys: Keys
) -> list[tuple[Trace | None, Trace | None]]:
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]

    @cache
    def gist(trace: Trace) -> set[int]:
        first = [block for step in trace.steps[:1] for block in step.blocks]
        said = [block for block in first if block.source not in SETUP] or first
        return _words(said, keys) | {keys[block] for step in trace.steps[1:] for block in step.entered}

    pairs: dict[Trace, Trace] = {}
    _pair_equal(a, b, pairs, lambda trace: trace.id)
    _pair_equal(a, b, pairs, lambda trace: tuple(sorted(keys.digests(trace.steps).values())))
    pairs |= _pair_best(*_unpaired(a, b, pairs), lambda x, y: likeness(gist(x), gist(y)))
    return _in_order(a, b, pairs)


def pair_steps(before: Trace, after: Trace, keys: Keys) -> list[StepPair]:
    # Of equally good pairings, the same one is chosen whichever run is given first.
    if [step.fingerprint for step in before.steps] <= [step.fingerprint for step in after.steps]:
        return _in_order(before.steps, after.steps, _partners(before, after, keys))
    return _in_order(before.steps, after.steps, {x: y for y, x in _partners(after, before, keys).items()})


def _partners(before: Trace, after: Trace, keys: Keys) -> dict[Step, Step]:
    a, b = before.steps, after.steps
    contexts = keys.digests((*a, *b))
    conversations = keys.digests((*a, *b), cache(lambda block: block.source not in SETUP))

    # Concurrent calls come in any order, and their lanes with them, so equal content pairs wherever it is.
    pairs: dict[Step, Step] = {}
    _pair_equal(a, b, pairs, lambda step: (step.lane, contexts[step]))
    _pair_equal(a, b, pairs, contexts.__getitem__)
    _pair_equal(a, b, pairs, conversations.__getitem__, only_unique=True)
    for xs, ys in _pair_lanes(before, after, pairs, keys):
        pairs.update(pair_stateless(xs, ys, pairs, keys))
        pairs.update(_pair_in_lane(xs, ys, pairs, keys))
    return pairs


def _pair_lanes(
    before: Trace, after: Trace, pairs: dict[Step, Step], keys: Keys
) -> list[tuple[list[Step], list[Step]]]:
    """The lanes that still have unpaired steps."""
    a, b = before.lanes, after.lanes

    @cache
    def gist(first: Step, setup: bool) -> set[int]:
        return _words([block for block in first.blocks if (block.source in SETUP) is setup], keys)

    def score(x: str, y: str) -> float:
        old, new = a[x][0], b[y][0]
        content = sum(likeness(gist(old, setup), gist(new, setup)) for setup in (True, False)) / 2
        same_agent = old.declared.agent is not None and old.declared.agent == new.declared.agent
        return content + same_agent + _RELATED * (x == y == "main")

    xs, ys = (
        [*dict.fromkeys(step.lane for step in steps)] for steps in _unpaired(before.steps, after.steps, pairs)
    )
    return [(a[x], b[y]) for x, y in _pair_best(xs, ys, score).items()]


def _pair_in_lane(
    a: list[Step], b: list[Step], pairs: dict[Step, Step], keys: Keys
) -> list[tuple[Step, Step]]:
    """Steps that add the same to their lane pair up, and the most alike of those in between."""
    settled: dict[Step, Hashable] = {step: x for x in a if x in pairs for step in (x, pairs[x])}
    settled |= {y: y for y in set(pairs.values()).intersection(b) - settled.keys()}
    news = {step: _news(step, keys) for step in (*a, *b) if step not in settled}
    labels = settled | {step: tuple(keys[block] for block in blocks) for step, blocks in news.items()}

    def gist(step: Step) -> set[int]:
        opening = " ".join(f"{block.name} {block.text[:_OPENING]}" for block in news[step])
        return shingles(keys.mask(opening)) | {keys[block] for block in news[step]}

    common = matches([labels[x] for x in a], [labels[y] for y in b])
    found = [(a[i + n], b[j + n]) for i, j, size in common for n in range(size) if a[i + n] in news]
    for lost, gained in gaps(common, len(a), len(b)):
        xs, ys = [a[i] for i in lost if a[i] in news], [b[j] for j in gained if b[j] in news]
        while xs and ys:
            chosen = list(most_alike([*map(gist, xs[:_WINDOW])], [*map(gist, ys[:_WINDOW])]))
            if max(len(xs), len(ys)) > _WINDOW:  # the far half was chosen without seeing what follows it
                chosen = chosen[: _WINDOW // 2]
            found += [(xs[i], ys[j]) for i, j in chosen]
            xs, ys = xs[chosen[-1][0] + 1 :], ys[chosen[-1][1] + 1 :]
    return found


def _news(step: Step, keys: Keys) -> list[Block]:
    known = {keys[block] for block in step.left}  # a clock makes a section leave and enter at every step
    return [block for block in step.entered if block.source not in SETUP and keys[block] not in known]


def _pair_equal(
    a: Sequence[T],
    b: Sequence[T],
    pairs: dict[T, T],
    label: Callable[[T], Hashable],
    only_unique: bool = False,
) -> None:
    groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate(_unpaired(a, b, pairs)):
        for item in items:
            groups[label(item)][side].append(item)
    for xs, ys in groups.values():
        if not only_unique or len(xs) == len(ys) == 1:
            pairs.update(zip(xs, ys, strict=False))


def _pair_best(a: Sequence[T], b: Sequence[T], score: Callable[[T, T], float]) -> dict[T, T]:
    scored = ((score(x, y), i, j) for i, x in enumerate(a) for j, y in enumerate(b))
    pairs: dict[T, T] = {}
    taken = set()
    for _, i, j in sorted((-points, i, j) for points, i, j in scored if points >= _RELATED):
        if a[i] not in pairs and j not in taken:
            pairs[a[i]] = b[j]
            taken.add(j)
    return pairs


def _unpaired(a: Sequence[T], b: Sequence[T], pairs: dict[T, T]) -> tuple[list[T], list[T]]:
    taken = set(pairs.values())
    return [x for x in a if x not in pairs], [y for y in b if y not in taken]


def _in_order(a: Sequence[T], b: Sequence[T], pairs: dict[T, T]) -> list[tuple[T | None, T | None]]:
    """In the order of `a`, with what only `b` has ahead of the first pair that follows it there."""
    places = {y: at for at, y in enumerate(b)}
    extra = deque(_unpaired(a, b, pairs)[1])
    rows: list[tuple[T | None, T | None]] = []
    for x in a:
        while extra and x in pairs and places[extra[0]] < places[pairs[x]]:
            rows.append((None, extra.popleft()))
        rows.append((x, pairs.get(x)))
    return rows + [(None, y) for y in extra]


def _words(blocks: Iterable[Block], keys: Keys) -> set[int]:
    return shingles(keys.mask("\n".join(block.text for block in blocks)))

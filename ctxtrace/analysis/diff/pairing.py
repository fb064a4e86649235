"""Pairs the traces of two sides, and the steps of two traces, by id, lane and content, not by number."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from ctxtrace.analysis.diff.alike_sets import MOST_COMPARED, alike_sets
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pair_stateless import pair_stateless
from ctxtrace.model import SETUP, Block, Step, Trace
from ctxtrace.text.sequences import gaps, likeness, matches, most_alike, shingles

T = TypeVar("T", Trace, Step, str)
TraceIds = list[str | None]
"""The ids of two paired traces. None stands for a missing one."""
StepPair = tuple[Step | None, Step | None]
"""A step of the first side and its partner in the second. None means that there is no partner."""

_MIN_SCORE = 0.3
"""The lowest score at which two traces or lanes are paired. Equal content scores 1."""
_LIKENESS_ROUNDS = 0.9, 0.7, 0.5, _MIN_SCORE
"""Traces are paired in rounds, down to each likeness in turn, because very alike ones are quick to find."""
_TRIES = 3
"""How often a round is held. Among many traces, all that one was compared with may be taken by others."""
_WINDOW = 60
"""How many steps of each side are compared with each other at once."""
_OPENING_LENGTH = 300
"""Characters at the start of a new section that are read to judge which steps are alike."""


def steps_on(pairs: Sequence[StepPair], side: int) -> list[Step]:
    """The steps of one side of the pairs: 0 for the first, 1 for the second."""
    return [step for pair in pairs if (step := pair[side])]


def step_numbers(pair: StepPair) -> list[int | None]:
    """The numbers of a pair's two steps, with None for a missing one."""
    return [step.number if step else None for step in pair]


def pair_traces(
    a: Sequence[Trace], b: Sequence[Trace], keys: Keys
) -> list[tuple[Trace | None, Trace | None]]:
    """Pairs traces by id, then by equal contexts, then by likeness. None stands for a missing partner.

    If each side has one trace, the two are always paired.
    """
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]

    @cache
    def features(trace: Trace) -> set[int]:
        """The words of the first context, less its setup, and the keys of the blocks that came later."""
        first = [block for step in trace.steps[:1] for block in step.blocks]
        conversation = [block for block in first if block.source not in SETUP] or first
        later_keys = {keys[block] for step in trace.steps[1:] for block in step.entered}
        return shingles(keys.text_of(conversation)) | later_keys

    pairs: dict[Trace, Trace] = {}
    _pair_equal(a, b, pairs, lambda trace: trace.id)
    _pair_equal(a, b, pairs, lambda trace: tuple(sorted(keys.digests(trace.steps).values())))
    _pair_equal(a, b, pairs, lambda trace: frozenset(features(trace)) or trace)
    for least in _LIKENESS_ROUNDS:
        for _ in range(_TRIES):
            xs, ys = _unpaired(a, b, pairs)
            scored = alike_sets([*map(features, xs)], [*map(features, ys)], least) if xs and ys else ()
            pairs |= (found := _pair_best(xs, ys, scored))
            if not found or len(ys) <= MOST_COMPARED:
                break
    return _in_order(a, b, pairs)


def pair_steps(before: Trace, after: Trace, keys: Keys) -> list[StepPair]:
    """Pairs the steps of two traces, in call order. None stands for a missing partner."""
    # Of equally good pairings, the same one is chosen whichever run is given first.
    if [step.fingerprint for step in before.steps] <= [step.fingerprint for step in after.steps]:
        return _in_order(before.steps, after.steps, _partners(before, after, keys))
    return _in_order(before.steps, after.steps, {x: y for y, x in _partners(after, before, keys).items()})


def _partners(before: Trace, after: Trace, keys: Keys) -> dict[Step, Step]:
    """Maps each step of `before` that has a partner to it: first by equal content, then lane by lane."""
    a, b = before.steps, after.steps
    contexts = keys.digests((*a, *b))
    conversations = keys.digests((*a, *b), cache(lambda block: block.source not in SETUP))

    # Concurrent calls come in any order, and their lanes with them, so equal content pairs wherever it is.
    # If one context went to several models, each step looks for its own model first.
    pairs: dict[Step, Step] = {}
    _pair_equal(a, b, pairs, lambda step: (step.lane, contexts[step], step.model))
    _pair_equal(a, b, pairs, lambda step: (step.declared.agent, contexts[step], step.model))
    _pair_equal(a, b, pairs, lambda step: (step.lane, contexts[step]))
    _pair_equal(a, b, pairs, contexts.__getitem__)
    _pair_equal(a, b, pairs, conversations.__getitem__, unique=True)
    # A baseline keeps an agent's single calls in one lane, where a recording may give each user their own.
    pairs.update(pair_stateless(a, b, pairs, keys))
    for xs, ys in _pair_lanes(before, after, pairs, keys):
        pairs.update(pair_stateless(xs, ys, pairs, keys))
        pairs.update(_pair_in_lane(xs, ys, pairs, keys))
    for xs, ys in _lanes_inside(before, after, {*pairs, *pairs.values()}, keys):
        pairs.update(_pair_in_lane(xs, ys, pairs, keys))
    for ys, xs in _lanes_inside(after, before, {*pairs, *pairs.values()}, keys):
        pairs.update(_pair_in_lane(xs, ys, pairs, keys))
    return pairs


def _lanes_inside(
    trace: Trace, other: Trace, paired: set[Step], keys: Keys
) -> Iterator[tuple[list[Step], list[Step]]]:
    """Each lane without a partner whose opening request the other run makes inside a lane, and that lane.

    A run that fails to clear its history has one lane where a healthy run has one for each conversation.
    """
    places: dict[tuple[str | None, int], Step] = {}
    for step in other.steps:
        if step not in paired and (request := _new_request(step)):
            places.setdefault((step.declared.agent, keys[request]), step)
    for lane in trace.lanes.values():
        request = _new_request(lane[0]) if paired.isdisjoint(lane) else None
        if request and (place := places.pop((lane[0].declared.agent, keys[request]), None)):
            yield lane, [step for step in other.lanes[place.lane] if step.number >= place.number]


def _new_request(step: Step) -> Block | None:
    return next((block for block in reversed(step.entered) if block.is_request), None)


def _pair_lanes(
    before: Trace, after: Trace, pairs: dict[Step, Step], keys: Keys
) -> list[tuple[list[Step], list[Step]]]:
    """Pairs the lanes that still have unpaired steps, and gives all the steps of each.

    Lanes score for similar first steps, for the same declared agent, and for both being `main`.
    """
    a, b = before.lanes, after.lanes

    @cache
    def features(first: Step, setup: bool) -> set[int]:
        return shingles(keys.text_of(block for block in first.blocks if (block.source in SETUP) is setup))

    def score(x: str, y: str) -> float:
        old, new = a[x][0], b[y][0]
        content = sum(likeness(features(old, setup), features(new, setup)) for setup in (True, False)) / 2
        same_agent = old.declared.agent is not None and old.declared.agent == new.declared.agent
        return content + (1 if same_agent else 0) + (_MIN_SCORE if x == y == "main" else 0)

    unpaired = _unpaired(before.steps, after.steps, pairs)
    xs, ys = (list(dict.fromkeys(step.lane for step in steps)) for steps in unpaired)
    scored = ((score(x, y), i, j) for i, x in enumerate(xs) for j, y in enumerate(ys))
    return [(a[x], b[y]) for x, y in _pair_best(xs, ys, scored).items()]


def _pair_in_lane(a: list[Step], b: list[Step], pairs: dict[Step, Step], keys: Keys) -> dict[Step, Step]:
    """New pairs in two lanes: first steps that add the same blocks, then the most alike in between."""
    # Partners share a label, so that the existing pairs anchor the line-up.
    pair_labels: dict[Step, Hashable] = {step: x for x in a if x in pairs for step in (x, pairs[x])}
    pair_labels |= {y: y for y in set(pairs.values()).intersection(b) - pair_labels.keys()}
    added = {step: _added_blocks(step, keys) for step in (*a, *b) if step not in pair_labels}
    labels = pair_labels | {step: tuple(keys[block] for block in blocks) for step, blocks in added.items()}

    def features(step: Step) -> set[int]:
        opening = " ".join(f"{block.name} {block.text[:_OPENING_LENGTH]}" for block in added[step])
        return shingles(keys.volatile(opening)) | {keys[block] for block in added[step]}

    common = matches([labels[x] for x in a], [labels[y] for y in b])
    new_pairs = [(a[i + n], b[j + n]) for i, j, size in common for n in range(size) if a[i + n] in added]
    for old_gap, new_gap in gaps(common, len(a), len(b)):
        xs, ys = [a[i] for i in old_gap if a[i] in added], [b[j] for j in new_gap if b[j] in added]
        while xs and ys:
            chosen = list(most_alike([*map(features, xs[:_WINDOW])], [*map(features, ys[:_WINDOW])]))
            if max(len(xs), len(ys)) > _WINDOW:  # the far half was chosen without seeing what follows it
                chosen = chosen[: _WINDOW // 2]
            new_pairs += [(xs[i], ys[j]) for i, j in chosen]
            xs, ys = xs[chosen[-1][0] + 1 :], ys[chosen[-1][1] + 1 :]
    return dict(new_pairs)


def _added_blocks(step: Step, keys: Keys) -> list[Block]:
    """The blocks that are new at a step, other than the system prompt and tools."""
    known = {keys[block] for block in step.left}  # a clock makes a section leave and enter at every step
    return [block for block in step.entered if block.source not in SETUP and keys[block] not in known]


def _pair_equal(
    a: Sequence[T], b: Sequence[T], pairs: dict[T, T], label: Callable[[T], Hashable], unique: bool = False
) -> None:
    """Adds to `pairs` the unpaired items that have equal labels, in order.

    With `unique`, a label counts only if exactly one item on each side has it.
    """
    groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate(_unpaired(a, b, pairs)):
        for item in items:
            groups[label(item)][side].append(item)
    for xs, ys in groups.values():
        if not unique or len(xs) == len(ys) == 1:
            pairs.update(zip(xs, ys, strict=False))


def _pair_best(a: Sequence[T], b: Sequence[T], scored: Iterable[tuple[float, int, int]]) -> dict[T, T]:
    """Pairs items greedily, the highest score first, down to `_MIN_SCORE`. Each score has two indexes."""
    pairs: dict[T, T] = {}
    taken = set()
    for _, i, j in sorted((-points, i, j) for points, i, j in scored if points >= _MIN_SCORE):
        if a[i] not in pairs and j not in taken:
            pairs[a[i]] = b[j]
            taken.add(j)
    return pairs


def _unpaired(a: Sequence[T], b: Sequence[T], pairs: dict[T, T]) -> tuple[list[T], list[T]]:
    """The items of each side that have no partner in `pairs`."""
    taken = set(pairs.values())
    return [x for x in a if x not in pairs], [y for y in b if y not in taken]


def _in_order(a: Sequence[T], b: Sequence[T], pairs: dict[T, T]) -> list[tuple[T | None, T | None]]:
    """Lists the pairs and the unpaired items in the order of `a`.

    An item that only `b` has goes before the first pair that comes after it in `b`.
    """
    positions = {y: index for index, y in enumerate(b)}
    extra = deque(_unpaired(a, b, pairs)[1])
    rows: list[tuple[T | None, T | None]] = []
    for x in a:
        while extra and x in pairs and positions[extra[0]] < positions[pairs[x]]:
            rows.append((None, extra.popleft()))
        rows.append((x, pairs.get(x)))
    return rows + [(None, y) for y in extra]

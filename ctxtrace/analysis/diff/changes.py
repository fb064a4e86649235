"""Turns the differences between pairs of steps into changes. One that repeats is reported once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.diff.align import Aligner, Difference, Kind
from ctxtrace.analysis.diff.crossings import Crossings
from ctxtrace.analysis.diff.incremental import LanePair
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pairing import StepPair, TraceIds, step_numbers, steps_on
from ctxtrace.analysis.diff.recurring import Repeats
from ctxtrace.analysis.diff.source_filter import Only, is_compared, out_of_step
from ctxtrace.caching import cache_scope, scoped_cache
from ctxtrace.model import TURNS, Section, Source, Step
from ctxtrace.text.volatile import Volatile


@dataclass(slots=True)
class Change:
    """A section that was added, removed, edited or moved, at one or more pairs of steps.

    The first six fields are public, as in the JSON. The rest describe one occurrence.
    """

    kind: Kind
    source: Source
    section: str
    token_delta: int
    traces: TraceIds
    steps: list[list[int | None]] = field(default_factory=list)
    """The two step numbers of each pair that has this change. None for a missing step."""
    before: Section | None = field(default=None, repr=False)
    after: Section | None = field(default=None, repr=False)
    places: tuple[int | None, int | None] = field(default=(None, None), repr=False)
    """Where the section is in each step's `sections`."""
    whereabouts: str = field(default="", repr=False, compare=False)
    """Where a moved section went, such as "now before history"."""
    varies: bool = field(default=False, repr=False, compare=False)
    """Whether other occurrences of the change touch different text."""
    lone_step: Step | None = field(default=None, repr=False, compare=False)
    """Set when whole steps have no partner. The section is then the largest that this step brought."""
    identity: Hashable = field(default=None, repr=False, compare=False)
    """Equal for the same change in another pair of traces."""
    volatile: Volatile = field(default=Volatile(), repr=False, compare=False)
    """Hides the values that the comparison ignored in this section."""


@cache_scope()
def collect_changes(pairs: Sequence[StepPair], traces: TraceIds, keys: Keys, only: Only) -> list[Change]:
    """All the changes in one pair of traces, in the order of the pairs of steps that first show them."""
    repeats = Repeats(keys)
    placed = list(_paired_changes(pairs, traces, keys, only, repeats))
    placed += _lone_changes(pairs, traces, keys, None if None in traces else only, repeats.touched)
    return [change for _, change in sorted(placed, key=lambda item: item[0])]


def _paired_changes(
    pairs: Sequence[StepPair], traces: TraceIds, keys: Keys, only: Only, repeats: Repeats
) -> Iterator[tuple[int, Change]]:
    """Yields each change between paired steps once, with the index of the first pair that shows it.

    A change's `steps` are complete only when the iterator is exhausted.
    """
    aligner, skipped = Aligner(keys, pairs), out_of_step(pairs, keys, only)
    # By identity: the change and its latest occurrence.
    changes: dict[Hashable, tuple[Change, Hashable]] = {}
    # By pair of lanes: their comparison, the changes in force with their causes, and a count of each cause.
    lanes: dict[tuple[str, str], tuple[LanePair, list[tuple[Hashable, Change]], Counter[Hashable]]] = {}
    for row, (before, after) in enumerate(pairs):
        if not (before and after) or (before, after) in skipped:
            continue
        if (names := (before.lane, after.lane)) not in lanes:
            lanes[names] = LanePair(aligner, keys, only), [], Counter()
        lane, in_force, copies = lanes[names]
        carried, differences = lane.advance(before, after)
        copies.subtract(cause for cause, _ in in_force[carried:])
        del in_force[carried:]
        for difference in differences:
            cause, occurrence = repeats.identify(difference, before, after)
            copies[cause] += 1  # two copies of a section are two changes
            identity = cause, copies[cause]
            if identity not in changes:
                change = section_change(difference, before, after, traces)
                change.identity = identity
                if section := change.after or change.before:
                    change.volatile = keys.volatile_for(section.block)
                changes[identity] = change, occurrence
                yield row, change
            change, last = changes[identity]
            if occurrence != last:
                changes[identity], change.varies = (change, occurrence), True
                _redescribe_move(change, difference, before, after)
            in_force.append((cause, change))
        numbers: list[int | None] = [before.number, after.number]
        for _, change in in_force:
            change.steps.append(numbers)


def _redescribe_move(change: Change, difference: Difference, before: Step, after: Step) -> None:
    """Describes a repeated move by this occurrence, if what moved here is not a turn.

    When two sources swap, the smaller is said to have moved. At first that may be the conversation, but once
    that has grown, it shows that the other source moved.
    """
    kind, _, j = difference
    if kind == "moved" and j is not None and after.blocks[j].source not in TURNS:
        later = section_change(difference, before, after, change.traces)
        for name in ("source", "section", "before", "after", "places", "whereabouts"):
            setattr(change, name, getattr(later, name))


def _lone_changes(
    pairs: Sequence[StepPair], traces: TraceIds, keys: Keys, only: Only, touched: set[int | None]
) -> Iterator[tuple[int, Change]]:
    """Yields the changes for steps without a partner, each with the index of its first pair.

    Consecutive such steps of a lane are one change, and so is a whole trace without a partner. With `only`,
    a change starts only at a step with a compared block that is neither in the other run nor in `touched`.
    """
    is_lone_trace = None in traces
    old_keys, new_keys = (_keys_seen(pairs, side, keys) | touched if only else set() for side in (0, 1))
    # By the kind of change and the last step that it covers, which is None for a whole trace.
    changes: dict[tuple[Kind, Step | None], Change] = {}
    for row, (before, after) in enumerate(pairs):
        step = before or after
        if not step or (before and after):
            continue
        kind: Kind = "removed" if before else "added"
        change = changes.get((kind, None if is_lone_trace else step.previous))
        scanned = enumerate(step.to_scan, len(step.blocks) - len(step.to_scan))
        if only:
            known = new_keys if before else old_keys
            unknown = (i for i, block in scanned if is_compared(block, only) and keys[block] not in known)
            brought = [i for i in unknown if step.source_at(i) in only]
            if not brought and not (change and step.appended is not None):
                continue
        else:
            entered = set(step.entered if step.previous else ())
            brought = [i for i, block in scanned if block in entered]
        if not change:
            change = _lone_change(step, kind, traces, brought, only)
            yield row, change
        changes[kind, None if is_lone_trace else step] = change
        change.steps.append(step_numbers((before, after)))


def _keys_seen(pairs: Sequence[StepPair], side: int, keys: Keys) -> set[int]:
    """The keys of every block on one side of the pairs."""
    return set[int]().union(*(keys.of(step.to_scan) for step in steps_on(pairs, side)))


def section_change(difference: Difference, before: Step | None, after: Step, traces: TraceIds) -> Change:
    """Builds the change for one difference. Its `steps` are left for the caller to fill in."""
    kind, i, j = difference
    old, new = _section(before, i), _section(after, j)
    named = new or old
    assert named
    delta = (new.tokens if new else 0) - (old.tokens if old else 0)
    change = Change(kind, named.source, named.name, delta, traces, before=old, after=new, places=(i, j))
    if kind == "moved" and before and i is not None and j is not None:
        change.token_delta = 0
        change.whereabouts = _whereabouts(before, i, after, j)
    return change


def _whereabouts(before: Step, i: int, after: Step, j: int) -> str:
    """Describes a move from `i` to `j` by the nearest section passed, such as "now before history".

    If it passed none, the result gives the positions: "position 2 → 5".
    """
    crossings = _crossings(before, after)
    for side, nearest in (("before", crossings.now_behind(i, j)), ("after", crossings.now_ahead(i, j))):
        if other := _section(after, nearest):
            name = other.name if other.block.source is after.blocks[j].source else other.source
            return f"now {side} {name}"
    return f"position {i + 1} → {j + 1}"


@scoped_cache(maxsize=1)
def _crossings(before: Step, after: Step) -> Crossings:
    old, new = ([block.key for block in step.blocks] for step in (before, after))
    return Crossings(old, new, range(len(new)))


def _section(step: Step | None, index: int | None) -> Section | None:
    """The section at an index of a step; None if either is None.

    Its tokens are the estimate, since a share of the reported total would shift with every other section.
    """
    if step is None or index is None:
        return None
    block = step.blocks[index]
    return Section(step.source_at(index), block.name, block.text, step.sizes[block], block)


def _lone_change(step: Step, kind: Kind, traces: TraceIds, brought: list[int], only: Only) -> Change:
    """The change for a step or a trace without a partner.

    It shows the largest of the blocks whose indexes are in `brought`, or else the step's last block.
    """
    last = len(step.blocks) - 1 if step.blocks else None
    section = _section(step, max(brought, key=lambda index: step.sizes[step.blocks[index]], default=last))
    compared = [block for block in step.blocks if is_compared(block, only)] if only else step.blocks
    tokens = sum(map(step.sizes.__getitem__, compared))
    source = section.source if section else Source.OTHER
    name = "whole trace" if None in traces else "whole step"
    if kind == "added":
        return Change(kind, source, name, tokens, traces, after=section, lone_step=step)
    return Change(kind, source, name, -tokens, traces, before=section, lone_step=step)

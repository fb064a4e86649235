"""Differences between pairs of steps, gathered so that one which repeats is told once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.diff.align import Aligner, Difference, Kind
from ctxtrace.analysis.diff.incremental import LanePair
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.only import Only, is_compared, out_of_step
from ctxtrace.analysis.diff.pairing import StepPair
from ctxtrace.analysis.diff.recurring import Repeats
from ctxtrace.model import TURNS, Section, Source, Step
from ctxtrace.text.volatile import Volatile


@dataclass(slots=True)
class Change:
    """The first six fields are public, as in the JSON. The rest describe one occurrence."""

    kind: Kind
    source: Source
    section: str
    token_delta: int
    traces: list[str | None]
    steps: list[list[int | None]] = field(default_factory=list)
    before: Section | None = field(default=None, repr=False)
    after: Section | None = field(default=None, repr=False)
    places: tuple[int | None, int | None] = field(default=(None, None), repr=False)
    """Where the section is in each step's `sections`."""
    whereabouts: str = field(default="", repr=False, compare=False)
    """Of a move, such as "now before history"."""
    varies: bool = field(default=False, repr=False, compare=False)
    """Other occurrences touch other text."""
    lone_step: Step | None = field(default=None, repr=False, compare=False)
    """Set when whole steps have no partner. The section is then the largest that this step brought."""
    identity: Hashable = field(default=None, repr=False, compare=False)
    """Equal for the same change in another pair of traces."""
    mask: Volatile = field(default=Volatile(), repr=False, compare=False)
    """Blanks what the comparison looked past."""


def gather(pairs: Sequence[StepPair], traces: list[str | None], keys: Keys, only: Only) -> list[Change]:
    """In the order of the pairs in which they first show."""
    repeats = Repeats(keys)
    found = list(_paired_changes(pairs, traces, keys, only, repeats))
    found += _lone_changes(pairs, traces, keys, None if None in traces else only, repeats.touched)
    return [change for _, change in sorted(found, key=lambda placed: placed[0])]


def _paired_changes(
    pairs: Sequence[StepPair], traces: list[str | None], keys: Keys, only: Only, repeats: Repeats
) -> Iterator[tuple[int, Change]]:
    aligner, excused = Aligner(keys, pairs), out_of_step(pairs, keys, only)
    changes: dict[Hashable, tuple[Change, Hashable]] = {}
    lanes: dict[tuple[str, str], tuple[LanePair, list[tuple[Hashable, Change]], Counter[Hashable]]] = {}
    for row, (before, after) in enumerate(pairs):
        if not (before and after) or (before, after) in excused:
            continue
        if (names := (before.lane, after.lane)) not in lanes:
            lanes[names] = LanePair(aligner, keys, only), [], Counter()
        lane, standing, copies = lanes[names]
        carried, differences = lane.advance(before, after)
        copies.subtract(what for what, _ in standing[carried:])
        del standing[carried:]
        for difference in differences:
            what, sections = repeats.name(difference, before, after)
            copies[what] += 1  # two copies of a section are two changes
            if (identity := (what, copies[what])) not in changes:
                change = section_change(difference, before, after, traces)
                change.identity = identity
                if section := change.after or change.before:
                    change.mask = keys.mask_for(section.block)
                changes[identity] = change, sections
                yield row, change
            change, last = changes[identity]
            if sections != last:
                changes[identity], change.varies = (change, sections), True
                _rename(change, difference, before, after)
            standing.append((what, change))
        numbers: list[int | None] = [before.number, after.number]
        for _, change in standing:
            change.steps.append(numbers)


def _rename(change: Change, difference: Difference, before: Step, after: Step) -> None:
    """A short conversation is the least that moved, but a longer one shows that the other source did."""
    kind, _, j = difference
    if kind == "moved" and j is not None and after.blocks[j].source not in TURNS:
        later = section_change(difference, before, after, change.traces)
        for name in ("source", "section", "before", "after", "places", "whereabouts"):
            setattr(change, name, getattr(later, name))


def _lone_changes(
    pairs: Sequence[StepPair], traces: list[str | None], keys: Keys, only: Only, told: set[int]
) -> Iterator[tuple[int, Change]]:
    """A stretch of a lane without partners is one change, and so is a trace without one."""
    known = [
        told.union(*(keys.of(step.to_scan) for pair in pairs if only and (step := pair[side])))
        for side in (0, 1)
    ]
    stretches: dict[tuple[bool, Step | None], Change] = {}
    for row, (before, after) in enumerate(pairs):
        if (before and after) or not (step := before or after):
            continue
        link = None if None in traces else step.previous or step
        change = stretches.get((not before, link))
        places = range(len(step.blocks) - len(step.to_scan), len(step.blocks))
        unread = dict(zip(places, step.to_scan, strict=True))
        if only:
            brought = [
                at
                for at, block in unread.items()
                if is_compared(block, only)
                and keys[block] not in known[not after]
                and step.source_at(at) in only
            ]
            if not brought and not (change and step.appended is not None):
                continue
        else:
            entered = set(step.entered if step.previous else ())
            brought = [at for at, block in unread.items() if block in entered]
        if not change:
            change = _lone_change(step, "removed" if before else "added", traces, brought, only)
            yield row, change
        stretches[not before, link and step] = change
        change.steps.append([before.number if before else None, after.number if after else None])


def section_change(
    difference: Difference, before: Step | None, after: Step, traces: list[str | None]
) -> Change:
    kind, i, j = difference
    old, new = _section(before, i), _section(after, j)
    named = new or old
    assert named
    delta = 0 if kind == "moved" else (new.tokens if new else 0) - (old.tokens if old else 0)
    change = Change(kind, named.source, named.name, delta, traces, before=old, after=new, places=(i, j))
    if kind == "moved" and before and i is not None and j is not None:
        change.whereabouts = _whereabouts(before, i, after, j)
    return change


def _whereabouts(before: Step, i: int, after: Step, j: int) -> str:
    """By the nearest section that it has passed."""
    for side, passed, around in (
        ("before", before.blocks[:i], range(j + 1, len(after.blocks))),
        ("after", before.blocks[i + 1 :], reversed(range(j))),
    ):
        keys = {block.key for block in passed}
        if other := _section(after, next((at for at in around if after.blocks[at].key in keys), None)):
            return (
                f"now {side} {other.name if other.block.source is after.blocks[j].source else other.source}"
            )
    return f"position {i + 1} → {j + 1}"


def _section(step: Step | None, at: int | None) -> Section | None:
    """With its estimate: a share of the reported total would shift with every other section."""
    if step is None or at is None:
        return None
    block = step.blocks[at]
    return Section(step.source_at(at), block.name, block.text, step.sizes[block], block)


def _lone_change(step: Step, kind: Kind, traces: list[str | None], brought: list[int], only: Only) -> Change:
    last = len(step.blocks) - 1 if step.blocks else None
    section = _section(step, max(brought, key=lambda at: step.sizes[step.blocks[at]], default=last))
    compared = [block for block in step.blocks if is_compared(block, only)] if only else step.blocks
    tokens = sum(map(step.sizes.__getitem__, compared))
    source = section.source if section else Source.OTHER
    name = "whole trace" if None in traces else "whole step"
    if kind == "added":
        return Change(kind, source, name, tokens, traces, after=section, lone_step=step)
    return Change(kind, source, name, -tokens, traces, before=section, lone_step=step)

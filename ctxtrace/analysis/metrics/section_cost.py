"""What it cost to carry each section, and each source, through the steps of a lane.

A cache serves the front of a prompt, so a token's price depends on where it stands. `unseen` is taken to
stand first, as a system prompt that a log lacks does, and `overhead` to be spread through the rest.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from ctxtrace.analysis.metrics.cost import Bill
from ctxtrace.model import SETUP, Block, Source, Step

_KNOWN_BY_NAME = SETUP | {Source.PROFILE, Source.MEMORY}
"""Such a section stays the same one when it is edited, as by a clock."""

_Band = tuple[float, float]
"""A place in the context, in estimated tokens, and a rate that every token before it adds."""


@dataclass(eq=False, slots=True)
class Carried:
    block: Block
    first: Step
    steps: int = 0
    carried: float = 0
    """Its tokens, summed over those steps."""
    cost: float = 0
    """Over the steps that have a price."""


@dataclass(slots=True)
class Load:
    sections: list[Carried] = field(default_factory=list)
    """The heaviest first."""
    costs: defaultdict[Source, float] = field(default_factory=lambda: defaultdict(float))
    """They sum to the lane's bills, less the output."""


def load_of(lane: Sequence[Step], bills: Mapping[Step, Bill | None]) -> Load:
    load = Load()
    sections: dict[Hashable, Carried] = {}
    for stretch in _stretches(lane):
        blocks, lengths = list(stretch[-1].blocks), [len(step.blocks) for step in stretch]
        edges = list(accumulate(map(stretch[-1].sizes.__getitem__, blocks), initial=0))
        tokens, dollars = _bands(stretch, edges, bills, load.costs)
        counted = set()
        for at, (block, carried, cost) in enumerate(
            zip(blocks, _sums(tokens, edges), _sums(dollars, edges), strict=True)
        ):
            identity = (block.source, block.name) if block.source in _KNOWN_BY_NAME else block.key
            absent = bisect_right(lengths, at)
            if (section := sections.get(identity)) is None:
                section = sections[identity] = Carried(block, stretch[absent])
            if section not in counted:
                counted.add(section)
                section.steps += len(stretch) - absent
            section.carried += carried
            section.cost += cost
            load.costs[Source.HISTORY if _passes(block) else block.source] += cost
    load.sections = sorted(sections.values(), key=lambda section: -round(section.carried))
    return load


def _stretches(lane: Sequence[Step]) -> list[list[Step]]:
    """Steps that only add to one context, so that each block has one place in all of them."""
    stretches = [[step] for step in lane[:1]]
    for before, step in pairwise(lane):
        if step.appended is None or step.previous is not before or step.model != before.model:
            stretches.append([])
        stretches[-1].append(step)
    return stretches


def _bands(
    stretch: list[Step], edges: list[int], bills: Mapping[Step, Bill | None], costs: dict[Source, float]
) -> tuple[list[_Band], list[_Band]]:
    """Of tokens and of dollars. What no one section accounts for goes straight to `costs`."""
    tokens: list[_Band] = []
    dollars: list[_Band] = []
    for step, request in zip(stretch, _requests(stretch), strict=True):
        size, unseen = edges[len(step.blocks)], step.sources.get(Source.UNSEEN, 0)
        seen = step.total - unseen
        scale = (seen - step.sources.get(Source.OVERHEAD, 0)) / size if size else 0
        tokens.append((size, scale))
        if (bill := bills[step]) is None:
            continue
        usage, prices = bill
        for reach, rate in (
            (usage.input, prices.input),
            (usage.cached + usage.cache_written, prices.cache_write - prices.input),
            (usage.cached, prices.cache_read - prices.cache_write),
        ):
            place = size * (reach - unseen) / seen if reach > unseen else 0
            dollars.append((place, rate * scale))
            costs[Source.UNSEEN] += rate * min(reach, unseen)
            costs[Source.OVERHEAD] += rate * (max(0, reach - unseen) - place * scale)
            asked = rate * scale * sum(min(place, edges[at + 1]) - min(place, edges[at]) for at in request)
            costs[Source.USER] += asked
            costs[Source.HISTORY] -= asked
    return tokens, dollars


def _passes(block: Block) -> bool:
    """A request in a message is `user` until the next one makes it history."""
    return block.source is Source.USER and not block.part


def _requests(stretch: list[Step]) -> Iterator[list[int]]:
    """For each step, the places of the blocks that Step.block_sources leaves as the latest request."""
    request: list[int] = []
    done, in_new_piece = 0, False
    for step in stretch:
        for at, block in enumerate(step.blocks[done:], done):
            in_new_piece |= block.opens
            if block.source is Source.USER:
                request, in_new_piece = [] if in_new_piece else request, False
                request += [at] * _passes(block)
        done = len(step.blocks)
        yield request


def _sums(bands: list[_Band], edges: list[int]) -> Iterator[float]:
    """What the bands add up to between each edge and the next."""
    ahead = sorted(bands, reverse=True)
    rate = sum(own for _, own in bands)
    for start, end in pairwise(edges):
        ended = 0.0
        while ahead and ahead[-1][0] < end:
            place, own = ahead.pop()
            ended, rate = ended + own * (place - start), rate - own
        yield ended + rate * (end - start)

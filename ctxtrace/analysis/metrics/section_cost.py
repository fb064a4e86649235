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
"""The sources whose sections are identified by name, so that an edit, such as a clock, makes no new one."""

_Band = tuple[float, float]
"""A position in the context, in estimated tokens, and a rate that applies to every token before it."""


@dataclass(eq=False, slots=True)
class Carried:
    """The tokens and the cost of one section, over all the steps that hold it."""

    block: Block
    first: Step
    steps: int = 0
    """How many steps hold it."""
    carried: float = 0
    """Its tokens as they were sent, whether or not the provider counted them, summed over those steps."""
    cost: float = 0
    """In dollars, over the steps that have a price."""


@dataclass(slots=True)
class Load:
    """The input cost of a lane, by section and by source."""

    sections: list[Carried] = field(default_factory=list)
    """Ordered by tokens carried, most first."""
    costs: defaultdict[Source, float] = field(default_factory=lambda: defaultdict(float))
    """Dollars by source. They sum to the lane's bills, less the output."""


def load_of(lane: Sequence[Step], bills: Mapping[Step, Bill | None]) -> Load:
    """Shares out a lane's input tokens and their cost among its sections and sources."""
    load = Load()
    sections: dict[Hashable, Carried] = {}
    for stretch in _stretches(lane):
        blocks, lengths = list(stretch[-1].blocks), [len(step.blocks) for step in stretch]
        edges = list(accumulate(map(stretch[-1].sizes.__getitem__, blocks), initial=0))
        tokens, dollars = _bands(stretch, edges, bills, load.costs)
        counted = set()
        totals = zip(blocks, _totals_per_block(tokens, edges), _totals_per_block(dollars, edges), strict=True)
        for index, (block, carried, cost) in enumerate(totals):
            identity = (block.source, block.name) if block.source in _KNOWN_BY_NAME else block.key
            steps_before = bisect_right(lengths, index)
            if (section := sections.get(identity)) is None:
                section = sections[identity] = Carried(block, stretch[steps_before])
            if section not in counted:
                counted.add(section)
                section.steps += len(stretch) - steps_before
            section.carried += carried
            section.cost += cost
            load.costs[Source.HISTORY if _becomes_history(block) else block.source] += cost
    load.sections = sorted(sections.values(), key=lambda section: -round(section.carried))
    return load


def _stretches(lane: Sequence[Step]) -> list[list[Step]]:
    """Splits a lane into series of steps that only append, so that a block has one position in each."""
    stretches = [[step] for step in lane[:1]]
    for before, step in pairwise(lane):
        if step.appended is None or step.previous is not before or step.model != before.model:
            stretches.append([])
        stretches[-1].append(step)
    return stretches


def _bands(
    stretch: list[Step], edges: list[int], bills: Mapping[Step, Bill | None], costs: dict[Source, float]
) -> tuple[list[_Band], list[_Band]]:
    """The bands of tokens and the bands of dollars for the steps of a stretch.

    `edges` has the estimated tokens before each block, and then the total. This also adds `unseen` and
    `overhead` to `costs`, and moves the cost of each step's latest request from `history` to `user`.
    """
    tokens: list[_Band] = []
    dollars: list[_Band] = []
    for step, request in zip(stretch, _latest_requests(stretch), strict=True):
        size, unseen = edges[len(step.blocks)], step.sources.get(Source.UNSEEN, 0)
        seen = step.total - unseen
        scale = (seen - step.sources.get(Source.OVERHEAD, 0)) / size if size else 0
        sent = seen - step.sources.get(Source.OVERHEAD, 0) + sum(step.uncounted.values())
        tokens.append((size, sent / size if size else 0))
        if (bill := bills[step]) is None:
            continue
        usage, prices, extra = bill
        costs[Source.UNSEEN] += extra.input + extra.cache_read + extra.cache_write
        # All input pays the full rate. The next two bands correct that for cache writes and reads.
        for reach, rate in (
            (usage.input, prices.input),
            (usage.cached + usage.cache_written, prices.cache_write - prices.input),
            (usage.cached, prices.cache_read - prices.cache_write),
        ):
            position = size * (reach - unseen) / seen if reach > unseen else 0
            dollars.append((position, rate * scale))
            costs[Source.UNSEEN] += rate * min(reach, unseen)
            costs[Source.OVERHEAD] += rate * (max(0, reach - unseen) - position * scale)
            request_size = sum(min(position, edges[i + 1]) - min(position, edges[i]) for i in request)
            request_cost = rate * scale * request_size
            costs[Source.USER] += request_cost
            costs[Source.HISTORY] -= request_cost
    return tokens, dollars


def _becomes_history(block: Block) -> bool:
    """Whether the block is a request in a message, which is `user` only until the next request."""
    return block.source is Source.USER and not block.part


def _latest_requests(stretch: list[Step]) -> Iterator[list[int]]:
    """For each step, the indexes of the blocks that `Step.block_sources` counts as the latest request."""
    request: list[int] = []
    done, in_new_piece = 0, False
    for step in stretch:
        for index, block in enumerate(step.blocks[done:], done):
            in_new_piece |= block.opens
            if block.source is Source.USER:
                if in_new_piece:
                    request, in_new_piece = [], False
                if _becomes_history(block):
                    request.append(index)
        done = len(step.blocks)
        yield request


def _totals_per_block(bands: list[_Band], edges: list[int]) -> Iterator[float]:
    """The sum of the bands over each block, which reaches from one edge to the next."""
    remaining = sorted(bands, reverse=True)
    rate = sum(band_rate for _, band_rate in bands)
    for start, end in pairwise(edges):
        ended = 0.0
        while remaining and remaining[-1][0] < end:
            position, band_rate = remaining.pop()
            ended, rate = ended + band_rate * (position - start), rate - band_rate
        yield ended + rate * (end - start)

"""The tokens and the bills of a replayed lane: the recorded figures, moved by what the policy changed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, reuse_at, scaled
from ctxtrace.analysis.metrics.cost import Bill
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.model import TEXTLESS, Block, Source, Step, Usage
from ctxtrace.tokens.prices import prices_of
from ctxtrace.tokens.sizes import Sizes
from ctxtrace.traces.token_totals import Tally

Gaps = Mapping[Block, Mapping[Source, int]]


class _Scale:
    """Estimates each step of a lane in turn. Both sides get one, so that its errors cancel."""

    def __init__(self, gaps: Gaps) -> None:
        self._gaps, self._tally = gaps, Tally(Sizes(None), False)
        self.carried = Counter[Source]()
        """The gaps that came with blocks that are still there."""

    def weigh(self, step: Step) -> dict[Source, int]:
        sizes, blocks, tally = cast(Sizes, step.sizes), step.appended, self._tally
        keeps = sizes.family.keeps_reasoning or step.parameters.keeps_reasoning
        if blocks is None or tally.sizes is not sizes or tally.keeps_reasoning != keeps:
            blocks, tally, self.carried = step.blocks, Tally(sizes, keeps), Counter()
        for block in blocks:
            tally.add(block)
            if block in self._gaps:
                self.carried.update(self._gaps[block])
        self._tally, step.withheld, step.reasoning_from = tally, tally.withheld, tally.reasoning_from
        framing = max(0, round(sizes.family.tokens(tally.framing.terms(step.parameters))))
        return tally.text() | {Source.OVERHEAD: framing}


def add_tokens(recorded: Sequence[Step], replayed: Sequence[Step]) -> None:
    gaps = _gaps_in(recorded)
    old_scale, new_scale = _Scale(gaps), _Scale(gaps)
    for was, now in zip(recorded, replayed, strict=True):
        old, new = old_scale.weigh(was), new_scale.weigh(now)
        sources = {}
        for source in Source:
            billed = was.sources.get(source, 0)
            if source in TEXTLESS:
                moved = new[source] - old[source] + new_scale.carried[source] - old_scale.carried[source]
                sources[source] = billed + moved
            else:  # in proportion, for a call that was billed for less than its text
                sources[source] = round(billed * new[source] / old[source]) if old[source] else new[source]
        now.sources = {source: tokens for source, tokens in sources.items() if tokens > 0}
        now.estimated = now.total


def _gaps_in(lane: Sequence[Step]) -> Gaps:
    """What the provider counted beyond the trace as a block came, and would not count once it has gone."""
    gaps: dict[Block, dict[Source, int]] = {}
    for step in lane:
        if step.appended and step.previous and step.reply.usage and step.previous.reply.usage:
            unseen = step.sources.get(Source.UNSEEN, 0) - step.previous.sources.get(Source.UNSEEN, 0)
            if unseen:
                uncounted = [block for block in step.appended if block.opaque and not step.sizes[block]]
                gaps[(uncounted or step.appended)[-1]] = {Source.UNSEEN: unseen}
    return gaps


def usages_of(recorded: Sequence[Step], replayed: Sequence[Step]) -> Iterator[tuple[Usage, Usage]]:
    """Each step's on both sides. A lane that reports no usage is taken to use a cache as well as it could."""
    reported = [step.reply.usage for step in recorded if step.reply.usage]
    writes = not reported or any(usage.cache_written for usage in reported)
    caches = writes or any(usage.cached for usage in reported)
    prompt = recorded[0].sources.get(Source.UNSEEN, 0)
    for was, now in zip(recorded, replayed, strict=True):
        old, new = (_reusable(step, prompt) if caches else 0 for step in (was, now))
        if usage := was.reply.usage:
            read = min(usage.cached, usage.input)  # a log's figures may not add up
            usage = replace(usage, cached=read, cache_written=min(usage.cache_written, usage.input - read))
            yield (
                usage,
                usage if (was.total, old) == (now.total, new) else _moved(usage, now, old, new, writes),
            )
        elif was.reply.error and not was.reply.blocks:  # a refused call is not billed
            yield Usage(0), Usage(0)
        else:
            output = sum(was.sizes[block] for block in was.reply.blocks)
            yield _assumed(was, old, writes, output), _assumed(now, new, writes, output)


def _reusable(step: Step, prompt: int) -> int:
    """`prompt` is what the log lacks from the first step on. It stands ahead of all that a policy edits."""
    reuse = reuse_at(step)
    if reuse and not (reuse.broke and reuse.broke.was):
        tokens = reuse.reusable
    else:
        tokens = min(prompt, step.sources.get(Source.UNSEEN, 0)) if step.previous else 0
        if reuse and reuse.broke:
            ahead = sum(map(step.sizes.__getitem__, step.blocks[: reuse.broke.at]))
            tokens = max(reuse.reusable, tokens + scaled(step, ahead))
    return min(tokens, step.total) if tokens >= SHORTEST_CACHED else 0


def _moved(usage: Usage, now: Step, old: int, new: int, writes: bool) -> Usage:
    """A read that the provider missed is still missed, and one from an older call is still made."""
    if new > old:
        read = max(usage.cached, new - max(0, old - usage.cached))
    else:
        read = min(usage.cached, new + max(0, usage.cached - old))
    read = min(read, now.total) if now.total >= SHORTEST_CACHED else 0
    unmarked = usage.input - usage.cached - usage.cache_written
    written = max(0, now.total - read - unmarked) if writes and now.total >= SHORTEST_CACHED else 0
    return Usage(now.total, read, written, usage.output)


def _assumed(step: Step, reusable: int, writes: bool, output: int) -> Usage:
    written = step.total - reusable if writes and step.total >= SHORTEST_CACHED else 0
    return Usage(step.total, reusable, written, output)


def settle_reply(was: Step, now: Step, usage: Usage) -> None:
    """The words are held fixed, but not the bill, nor the refusal of a context that would now fit."""
    window = window_at(was) if was.reply.error and not was.reply.blocks else None
    fits = window is not None and now.total <= window < was.total
    now.reply = replace(was.reply, usage=was.reply.usage and usage, error=None if fits else was.reply.error)


def bill_for(step: Step, usage: Usage) -> Bill | None:
    prices = prices_of(step.model, step.call.time, step.total) if step.model else None
    return prices and Bill(usage, prices)

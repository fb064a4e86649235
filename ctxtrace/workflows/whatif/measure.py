"""The tokens, cache use and cost of a simulated lane.

Each figure is the recorded one, adjusted by the estimated size of what the policy changed. So a policy that
changes nothing saves exactly nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, reuse_at, scaled
from ctxtrace.analysis.metrics.cost import Bill, bill_at, billed_usage, prices_at, was_refused
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.model import TEXTLESS, Block, Reply, Source, Step, Usage
from ctxtrace.traces.token_totals import running_estimates


def add_tokens(recorded: Sequence[Step], simulated: Sequence[Step]) -> None:
    """Sets each simulated step's tokens by source: the recorded ones, adjusted by the estimated change.

    Both lanes are estimated in the same way, so that the errors of the estimates cancel.
    """
    unseen_by_block = _unseen_by_block(recorded)
    old_estimates, new_estimates = (_estimates(lane, unseen_by_block) for lane in (recorded, simulated))
    for was, now, old, new in zip(recorded, simulated, old_estimates, new_estimates, strict=True):
        sources = {}
        for source in Source:
            billed = was.sources.get(source, 0)
            if source in TEXTLESS:
                sources[source] = billed + new[source] - old[source]
            else:  # scaled, since a call may have been billed for less than its text
                sources[source] = round(billed * new[source] / old[source]) if old[source] else new[source]
        now.sources = {source: tokens for source, tokens in sources.items() if tokens > 0}
        now.estimated = now.total
        now.uncounted = {
            source: round(tokens * new[source] / max(1, old[source]))
            for source, tokens in was.uncounted.items()
        }


def _estimates(lane: Sequence[Step], unseen_by_block: Mapping[Block, int]) -> Iterator[dict[Source, int]]:
    """Each step's estimated tokens by source. Also sets the step's `withheld` and `reasoning_from`."""
    unseen = 0
    for step, tally in running_estimates(lane):
        unseen = 0 if step.appended is None else unseen
        unseen += sum(map(unseen_by_block.get, step.to_scan, repeat(0)))
        step.withheld, step.reasoning_from = tally.withheld, tally.reasoning_from
        tokens = tally.tokens_by_source()
        tokens[Source.OVERHEAD] = max(
            0, round(tally.sizes.family.tokens(tally.framing.terms(step.parameters)))
        )
        tokens[Source.UNSEEN] += unseen
        yield tokens


def _unseen_by_block(lane: Sequence[Step]) -> dict[Block, int]:
    """The unseen tokens that arrived with each block, and that would leave with it.

    A step's change in `unseen` is put down to the last opaque block without a size that it appended, such as
    a file, or else to the last block that it appended.
    """
    by_block: dict[Block, int] = {}
    for step in lane:
        if step.appended and step.previous and step.answer.usage and step.previous.answer.usage:
            change = step.sources.get(Source.UNSEEN, 0) - step.previous.sources.get(Source.UNSEEN, 0)
            if change:
                unsized = [block for block in step.appended if block.opaque and not step.sizes[block]]
                by_block[(unsized or step.appended)[-1]] = change
    return by_block


def usages_of(recorded: Sequence[Step], simulated: Sequence[Step]) -> Iterator[tuple[Usage, Usage]]:
    """Each step's usage as recorded and under the policy.

    A lane that reports no usage at all is assumed to use a prompt cache as well as it could.
    """
    reported = [step.answer.reported for step in recorded if step.answer.reported]
    writes_cache = not reported or any(usage.cache_written for usage in reported)
    uses_cache = writes_cache or any(usage.cached for usage in reported)
    unseen_prompt = recorded[0].sources.get(Source.UNSEEN, 0)
    for was, now in zip(recorded, simulated, strict=True):
        old_prefix, new_prefix = (_reusable(step, unseen_prompt) if uses_cache else 0 for step in (was, now))
        if was.answer.reported:
            usage = billed_usage(was)
            if (was.total, old_prefix) == (now.total, new_prefix):
                yield usage, usage
            else:
                yield usage, _adjusted_usage(usage, now.total, old_prefix, new_prefix, writes_cache)
        elif was_refused(was):  # so it is not billed
            yield Usage(0), Usage(0)
        else:
            output = sum(was.sizes[block] for block in was.answer.blocks)
            old_usage = _assumed_usage(was.total, old_prefix, writes_cache, output)
            yield old_usage, _assumed_usage(now.total, new_prefix, writes_cache, output)


def _reusable(step: Step, unseen_prompt: int) -> int:
    """The tokens at the start of a step's prompt that a cache could serve. 0 if they are too few to cache.

    `unseen_prompt` is the tokens that the log lacks from the lane's first step on, such as a system prompt.
    They come before anything that a policy edits.
    """
    reuse, unseen = reuse_at(step), min(unseen_prompt, step.sources.get(Source.UNSEEN, 0))
    if reuse is None:
        tokens = unseen if step.previous else 0
    elif reuse.broke and reuse.broke.was:  # a block changed, and not the model
        unchanged = sum(map(step.sizes.__getitem__, step.blocks[: reuse.broke.at]))
        tokens = max(reuse.reusable, unseen + scaled(step, unchanged))
    else:
        tokens = reuse.reusable
    return min(tokens, step.total) if tokens >= SHORTEST_CACHED else 0


def _adjusted_usage(usage: Usage, total: int, old_prefix: int, new_prefix: int, writes_cache: bool) -> Usage:
    """A reported usage, adjusted to a prompt of `total` tokens and to the change in its reusable prefix.

    What the provider failed to read from the cache is still missed, and what it read beyond the prefix, from
    an older call, is still read.
    """
    if total < SHORTEST_CACHED:
        return replace(usage, input=total, cached=0, cache_written=0)
    if new_prefix > old_prefix:
        read = max(usage.cached, new_prefix - max(0, old_prefix - usage.cached))
    else:
        read = min(usage.cached, new_prefix + max(0, usage.cached - old_prefix))
    read = min(read, total)
    never_cached = usage.input - usage.cached - usage.cache_written
    written = max(0, total - read - never_cached) if writes_cache else 0
    return replace(usage, input=total, cached=read, cache_written=written)


def _assumed_usage(total: int, prefix: int, writes_cache: bool, output: int) -> Usage:
    """The usage of a step that reported none: it reads its reusable prefix, and may write the rest."""
    written = total - prefix if writes_cache and total >= SHORTEST_CACHED else 0
    return Usage(total, prefix, written, output)


def simulated_reply(was: Step, now: Step, usage: Usage) -> Reply:
    """The recorded reply, with the new usage if it had one. A refusal goes if the context would now fit."""
    window = window_at(was) if was_refused(was) else None
    fits_now = window is not None and now.total <= window < was.total
    error = None if fits_now else was.answer.error
    return replace(was.answer, usage=usage if was.answer.usage else None, error=error)


def bill_for(recorded: Step, usage: Usage) -> Bill | None:
    """A recorded step's bill with other tokens for its context. None if its model has no known price."""
    bill, prices = bill_at(recorded), prices_at(recorded, usage)
    return Bill(usage, prices, bill.extra) if bill and prices else None

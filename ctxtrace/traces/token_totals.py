"""Works out each step's tokens by source: estimates them, then corrects them to match the reported usage.

The estimate is each block's size plus the framing. Its error against usage goes to one of three places.
Say that a step adds 1,000 tokens of English for an OpenAI model, and usage is higher than the estimate:

    by 5     `overhead`, since framing can be that far off
    by 80    the new blocks, which are scaled up, since the count of text can be that far off
    by 900   `unseen`, since the model must have read something that the trace lacks

A block is corrected only once, and is then *settled*. What went to `overhead` or `unseen` is an *adjustment*,
which the lane's later estimates include. If usage is much lower than the estimate, the provider did not
count all that was sent (see shortfall.py). docs/counting.md has the rules in full.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import cast

from ctxtrace.model import Block, Lack, Source, Step
from ctxtrace.tokens.families import is_known
from ctxtrace.tokens.overhead import Framing
from ctxtrace.tokens.sizes import Sizes
from ctxtrace.traces.shortfall import ceilings_in, fit_to_total, is_far_short
from ctxtrace.traces.tally import Copyable, tallies

_MAX_WITHHELD = 8
"""How many blocks `Step.withheld` lists."""
_FRAMING_MARGIN = 0.3
"""The share by which new framing can be wrong."""
_ROUNDING = 8
"""Tokens by which framing can be off at any step."""
_NOT_WORTH_SPREADING = 0.02
"""An error below this share of the new text stays in `overhead`, so that two runs count that text alike."""
_PROGRESS_EVERY = 200
"""Steps between two progress messages."""


def add_totals(lanes: Sequence[Sequence[Step]]) -> None:
    """Sets every step's token counts. Goes in call order, so that an estimate uses only earlier usage."""
    by_model: dict[str | None, _LaneCounter] = {}
    by_lane: dict[int, _LaneCounter] = {}
    lane_of = {step: index for index, lane in enumerate(lanes) for step in lane}
    steps = sorted(lane_of, key=lambda step: step.number)
    ceilings = {step for lane in lanes for step in ceilings_in(lane)}
    for done, (step, model) in enumerate(zip(steps, _models_to_count_by(steps), strict=True)):
        if (done + 1) % _PROGRESS_EVERY == 0:
            logging.getLogger("ctxtrace").info("counting: %.0f%%", 100 * done / len(lane_of))
        latest, counter = by_model.get(model), by_lane.get(lane_of[step])
        if not latest:
            counter = _LaneCounter(Sizes(model), 0)
        elif not counter or counter.sizes is not latest.sizes:
            # A prompt that the log lacks is probably in this lane too. Turns that it lacks are not.
            lacks = step.trace.run.origin.lacks
            same_unseen = lacks and Lack.START_OF_CONVERSATION not in lacks
            counter = _LaneCounter(latest.sizes, latest.lasting[Source.UNSEEN] if same_unseen else 0)
        by_model[model] = by_lane[lane_of[step]] = counter
        counter.count(step, at_ceiling=step in ceilings)


def _models_to_count_by(steps: Sequence[Step]) -> Iterator[str | None]:
    """Each step's model. An alias, such as an Azure deployment, gives way to the model that replies name.

    A call whose own reply names none, as when it failed, goes by the alias's nearest earlier or first reply.
    """
    answered = {step.model: step.answer.model for step in reversed(steps) if is_known(step.answer.model)}
    for step in steps:
        if is_known(step.answer.model):
            answered[step.model] = step.answer.model
        yield step.model if is_known(step.model) else answered.get(step.model, step.model)


def keeps_reasoning(step: Step, sizes: Sizes) -> bool:
    """Whether earlier turns' reasoning is counted at a step: as it asks, else as its model usually does."""
    asked = step.parameters.keeps_reasoning
    return sizes.family.keeps_reasoning if asked is None else asked


def uncorrected_tokens(steps: Iterable[Step]) -> Iterator[dict[Source, int]]:
    """Each step's tokens by source, without framing, as estimated from its request alone.

    No reply has a say, so the same text gives the same figures in every run, and in a baseline.
    """
    by_model: dict[str | None, Sizes] = {}
    lane_ends: dict[Step | None, RunningEstimate] = {}
    for step in steps:
        if step.model not in by_model:
            by_model[step.model] = Sizes(step.model)
        tally = estimate_of(step, by_model[step.model], lane_ends.pop(step.previous, None))
        lane_ends[step] = tally
        yield tally.tokens_by_source()


def running_estimates(lane: Sequence[Step]) -> Iterator[tuple[Step, "RunningEstimate"]]:
    """Each step of a lane with the estimate of its context, once the sizes of its blocks are final."""

    def way_of_counting(step: Step) -> tuple[int, bool]:
        return id(step.sizes), keeps_reasoning(step, cast(Sizes, step.sizes))

    for (_, keeps), group in groupby(lane, way_of_counting):
        steps = list(group)
        start = partial(RunningEstimate, cast(Sizes, steps[0].sizes), keeps)
        yield from tallies(steps, start, lambda tally, block, _: tally.add(block))


def estimate_of(step: Step, sizes: Sizes, previous: "RunningEstimate | None") -> "RunningEstimate":
    """The estimate of a step's context: the previous step's, extended if the context only grew, else new."""
    blocks, keeps, tally = step.appended, keeps_reasoning(step, sizes), previous
    if blocks is None or tally is None or tally.sizes is not sizes or tally.keeps_reasoning != keeps:
        blocks, tally = step.blocks, RunningEstimate(sizes, keeps)
    for block in blocks:
        tally.add(block)
    return tally


class RunningEstimate(Copyable):
    """A running estimate of one context's tokens, updated as blocks are added to its end."""

    def __init__(self, sizes: Sizes, keeps_reasoning: bool) -> None:
        self.sizes, self.framing, self.keeps_reasoning = sizes, Framing(sizes.family), keeps_reasoning
        self.withheld: tuple[Block, ...] = ()
        self.reasoning_from = 0
        self.unsettled: list[tuple[Block, int]] = []
        """The blocks that no usage has covered yet, each with the tokens that it was counted as."""
        self._sources = dict.fromkeys(Source, 0)
        self._block_count = 0
        self._request: list[Block] = []
        """The blocks of the latest request that came in a message."""
        self._named_requests: list[Block] = []
        """The requests that came in named parts. These never become history."""
        self._in_new_piece = False
        """A piece has begun since the latest request's."""

    def add(self, block: Block) -> None:
        """Counts the context's next block."""
        self.framing.add(block)
        size = self.sizes[block]
        self._sources[block.source] += size
        if not self.sizes.is_settled(block):
            self.unsettled.append((block, size))
        self._in_new_piece |= block.opens
        if block.source is Source.USER:
            if self._in_new_piece:  # as in Step.block_sources, the request before becomes history
                self._request, self._in_new_piece = [], False
            (self._named_requests if block.part else self._request).append(block)
            if not (self.keeps_reasoning or block.part):
                self._drop_reasoning()
        if block.withheld and len(self.withheld) < _MAX_WITHHELD:
            self.withheld += (block,)
        self._block_count += 1

    def _drop_reasoning(self) -> None:
        """Stops counting the reasoning so far, as the provider does at a new request."""
        if self._sources[Source.REASONING]:
            self.unsettled = [pair for pair in self.unsettled if pair[0].source is not Source.REASONING]
        self._sources[Source.REASONING], self.reasoning_from = 0, self._block_count

    def settle(self, scale: float, *, learn: bool) -> None:
        """Scales the unsettled blocks' sizes and makes them final. `learn` scales later text likewise."""
        self.sizes.settle((block for block, _ in self.unsettled), scale, learn=learn)
        for block, size in self.unsettled:
            self._sources[block.source] += self.sizes[block] - size
        self.unsettled = []

    def shrink(self, source: Source, excess: int) -> None:
        """Takes up to `excess` tokens off a source's unsettled blocks, and makes their sizes final."""
        own = [pair for pair in self.unsettled if pair[0].source is source]
        if tokens := sum(size for _, size in own):
            others = [pair for pair in self.unsettled if pair[0].source is not source]
            self.unsettled = own
            self.settle(max(0, 1 - excess / tokens), learn=False)
            self.unsettled = others

    def tokens_by_source(self) -> dict[Source, int]:
        """The blocks' tokens by source, without framing. Requests before the latest count as history."""
        sources = dict(self._sources)
        latest = sum(self.sizes[block] for block in (*self._request, *self._named_requests))
        earlier = max(0, sources[Source.USER] - latest)
        sources[Source.USER] -= earlier
        sources[Source.HISTORY] += earlier
        return sources


class _LaneCounter:
    """Counts one lane's steps for one model, and remembers the adjustments that usage called for."""

    def __init__(self, sizes: Sizes, unseen: int) -> None:
        self.sizes = sizes
        self._tally: RunningEstimate | None = None
        self.lasting = Counter({Source.UNSEEN: unseen})
        """The adjustments that belong to no block, such as for a system prompt that the log lacks."""
        self._by_block: dict[Block, Counter[Source]] = {}
        """The adjustments that came with a block, and will leave with it."""
        self._adjustments = Counter[Source]()
        """The sum of both kinds, for the present context."""
        self._billed_framing: int | None = None
        """The estimated framing of the last step that had usage; None before the first."""
        self._only_grew = False
        """The context has only been added to since the last usage."""
        self._had_shortfall = False
        """This usage or the last left out much of what was sent, so it says little about the size of text."""

    def count(self, step: Step, at_ceiling: bool) -> None:
        """Sets the token counts of the lane's next step. See `ceilings_in` for `at_ceiling`."""
        tally = self._tally_for(step)
        framing = max(0, round(self.sizes.family.tokens(tally.framing.terms(step.parameters))))
        step.sizes, step.withheld, step.reasoning_from = self.sizes, tally.withheld, tally.reasoning_from
        estimate = self._sources(tally, framing)
        step.sources, uncounted = fit_to_total(estimate, max(framing, sum(estimate.values())))
        if uncounted:  # an earlier step's shortfall is not expected again
            step.sources = {source: tokens for source, tokens in estimate.items() if tokens > 0}
        step.estimated = step.total
        if usage := step.answer.usage:
            self._had_shortfall |= at_ceiling and is_far_short(usage.input, step.estimated)
            self._assign_error(step, tally, framing, usage.input)
            step.sources, step.uncounted = fit_to_total(self._sources(tally, framing), usage.input)
            self._had_shortfall = bool(step.uncounted)

    def _tally_for(self, step: Step) -> RunningEstimate:
        """The estimate of the step's context. If it starts afresh, so do the adjustments."""
        self._size_reasoning(step)
        tally = estimate_of(step, self.sizes, self._tally)
        if tally is not self._tally:
            self._tally, self._only_grew = tally, False
            self.lasting[Source.UNSEEN] = max(0, self.lasting[Source.UNSEEN])
            self._adjustments = self.lasting.copy()
            for block in self._by_block.keys() & step.blocks:
                self._adjustments.update(self._by_block[block])
        return tally

    def _size_reasoning(self, step: Step) -> None:
        """Adds to the step's new reasoning the output tokens that the previous reply's text does not explain.

        Reasoning that is sent back encrypted, or as a signed summary, is billed in full.
        """
        reply = step.previous.answer if step.previous else None
        if not (reply and reply.usage and any(block.source is Source.REASONING for block in reply.blocks)):
            return
        new = [block for block in step.appended or step.entered if block.source is Source.REASONING]
        if new and new[-1] not in self.sizes and _stands_for_more(step):
            framing = Framing(self.sizes.family)
            for block in reply.blocks:
                framing.add(block)
            terms = {**framing.terms(step.parameters), "request": 0, "thinking": 0}
            shown = sum(self.sizes[block] for block in reply.blocks) + round(self.sizes.family.tokens(terms))
            self.sizes[new[-1]] += max(0, reply.usage.output - shown)

    def _sources(self, tally: RunningEstimate, framing: int) -> dict[Source, int]:
        """The tokens by source, with framing and adjustments. `overhead` and `unseen` may be negative."""
        overhead, unseen = framing + self._adjustments[Source.OVERHEAD], self._adjustments[Source.UNSEEN]
        return tally.tokens_by_source() | {Source.OVERHEAD: overhead, Source.UNSEEN: unseen}

    def _assign_error(self, step: Step, tally: RunningEstimate, framing: int, reported: int) -> None:
        """Makes the sources sum to `reported`, by changing `overhead`, else the new blocks, else `unseen`."""
        framing_margin = _ROUNDING + _FRAMING_MARGIN * abs(framing - (self._billed_framing or 0))
        doubtful = [Source.REASONING, Source.TOOLS] if step.parameters.api == "gemini" else [Source.REASONING]
        # Some hosts do not count reasoning again, and Vertex AI counts far less of a Gemini tool's schema.
        for source in doubtful:
            excess = sum(self._sources(tally, framing).values()) - reported
            if excess > framing_margin + self._text_margin(tally):
                tally.shrink(source, excess)
        estimate, new = self._sources(tally, framing), tally.unsettled
        error, new_tokens = reported - sum(estimate.values()), sum(size for _, size in new)
        unsized = [block for block, size in new if block.opaque and not size]
        lacks_text = unsized or (step.trace.run.origin.lacks and self._billed_framing is None)
        is_missing_text = lacks_text and error + estimate[Source.UNSEEN] > 0
        is_explained = is_missing_text or self._had_shortfall
        is_miscount = abs(error) <= framing_margin + self._text_margin(tally) and not is_explained
        is_small = abs(error) <= framing_margin + _NOT_WORTH_SPREADING * new_tokens
        is_framing = is_small and estimate[Source.OVERHEAD] + error >= 0
        scale = max(0, 1 + error / max(1, new_tokens)) if is_miscount and not is_framing else 1
        tally.settle(scale, learn=is_miscount)

        source = Source.OVERHEAD if is_miscount else Source.UNSEEN
        rest = reported - sum(self._sources(tally, framing).values())
        if unsized or (new and self._only_grew):
            cause = unsized[-1] if unsized else new[-1][0]
            self._by_block.setdefault(cause, Counter())[source] += rest
        else:
            self.lasting[source] += rest
        self._adjustments[source] += rest
        self._billed_framing, self._only_grew = framing, True

    def _text_margin(self, tally: RunningEstimate) -> float:
        """The tokens by which the count of the unsettled blocks can be wrong."""
        return self.sizes.family.doubt * sum(size * _script_factor(block) for block, size in tally.unsettled)


def _stands_for_more(step: Step) -> bool:
    """Whether the provider can restore all of the model's thinking from the reasoning that the step adds.

    Plain text with no signature, such as a Gemini summary or xAI's `reasoning_content`, is billed as text.
    """
    if step.parameters.api == "responses" or not step.trace.run.origin.is_verbatim:
        return True  # the server finds an item by its id, and a log may have lost the signatures
    new = step.appended or step.entered
    return any(block.signed or (block.opaque and block.source is Source.REASONING) for block in new)


def _script_factor(block: Block) -> float:
    """How much less sure a block's count is than for English: from 1 if all of it is ASCII, to 2 if none is.

    Vocabularies differ about twice as much on other scripts as on the English that the counts were fitted to.
    """
    return 1 if block.text.isascii() else 2 - len(block.text.encode("ascii", "ignore")) / len(block.text)

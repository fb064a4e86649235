"""The tokens and the cost of two groups of steps, measured alike so that they can be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.model import TEXTLESS, Source, Step
from ctxtrace.tokens.prices import prices_of


@dataclass(frozen=True)
class Amounts:
    steps: Sequence[Step]
    text_only: bool = False
    """Leave the provider's figures aside, and price the input alone."""

    @cached_property
    def _by_step(self) -> list[dict[Source, int]]:
        return [_estimate(step) if self.text_only else step.sources for step in self.steps]

    @cached_property
    def tokens(self) -> Counter[Source]:
        tokens: Counter[Source] = Counter()
        for sources in self._by_step:
            tokens.update(sources)
        return tokens

    @cached_property
    def shares(self) -> dict[Source, float]:
        """Of the text."""
        text = {source: self.tokens[source] for source in Source if source not in TEXTLESS}
        whole = sum(text.values()) or 1
        return {source: tokens / whole for source, tokens in text.items()}

    @property
    def peak(self) -> int:
        return max((sum(sources.values()) for sources in self._by_step), default=0)

    @cached_property
    def cost(self) -> float | None:
        """None unless every step has a price."""
        cost = 0.0
        for step, sources in zip(self.steps, self._by_step, strict=True):
            tokens = sum(sources.values())
            if self.text_only and step.model and (prices := prices_of(step.model, 0, tokens)):
                cost += tokens * prices.input
            elif not self.text_only and (bill := bill_at(step)):
                cost += bill.total
            else:
                return None
        return cost


def amounts_of(before: Sequence[Step], after: Sequence[Step]) -> tuple[Amounts, Amounts]:
    """A baseline has no usage. Set against billed tokens, its estimates would show a change that is none."""
    billed = {any(step.reply.usage for step in steps) for steps in (before, after) if steps}
    return Amounts(before, len(billed) > 1), Amounts(after, len(billed) > 1)


def _estimate(step: Step) -> dict[Source, int]:
    tokens: Counter[Source] = Counter()
    for source, block in zip(step.block_sources(), step.blocks, strict=True):
        if source is not Source.REASONING:  # its size comes from the usage
            tokens[source] += step.sizes[block]
    return tokens

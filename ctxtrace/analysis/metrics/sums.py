"""Sums the tokens and the cost of groups of steps, in a way that lets two groups be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.model import TEXTLESS, Billing, Source, Step, Usage
from ctxtrace.tokens.prices import prices_of


@dataclass(frozen=True)
class Amounts:
    """The tokens and the cost of some steps."""

    steps: Sequence[Step]
    text_only: bool = False
    """Ignore the reported usage: estimate tokens from the text, and price only the input."""

    @cached_property
    def _by_step(self) -> list[dict[Source, int]]:
        return [_estimate(step) if self.text_only else step.sources for step in self.steps]

    @cached_property
    def tokens(self) -> Counter[Source]:
        """The tokens of each source, summed over the steps."""
        tokens: Counter[Source] = Counter()
        for sources in self._by_step:
            tokens.update(sources)
        return tokens

    @cached_property
    def shares(self) -> dict[Source, float]:
        """Each source's share of the tokens, leaving out `overhead` and `unseen`."""
        text = {source: self.tokens[source] for source in Source if source not in TEXTLESS}
        whole = sum(text.values()) or 1
        return {source: tokens / whole for source, tokens in text.items()}

    @property
    def peak(self) -> int:
        """The tokens of the largest context."""
        return max((sum(sources.values()) for sources in self._by_step), default=0)

    @cached_property
    def cost(self) -> float | None:
        """The total in dollars. None unless every step has a price."""
        cost = 0.0
        for step, sources in zip(self.steps, self._by_step, strict=True):
            tokens = sum(sources.values())
            if (
                self.text_only
                and step.model
                and (prices := prices_of(step.model, 0, Usage(tokens), Billing()))
            ):
                cost += tokens * prices.input
            elif not self.text_only and (bill := bill_at(step)):
                cost += bill.total
            else:
                return None
        return cost


def amounts_of(before: Sequence[Step], after: Sequence[Step]) -> tuple[Amounts, Amounts]:
    """The amounts of two groups of steps. If only one has reported usage, both are estimated from text.

    A baseline has no usage, and comparing its estimates with billed tokens would show a false change.
    """
    has_usage = {any(step.reply.usage for step in steps) for steps in (before, after) if steps}
    text_only = has_usage == {True, False}
    return Amounts(before, text_only), Amounts(after, text_only)


def _estimate(step: Step) -> dict[Source, int]:
    """The step's tokens by source, estimated from its text, without reasoning."""
    tokens: Counter[Source] = Counter()
    for source, block in zip(step.block_sources(), step.blocks, strict=True):
        if source is not Source.REASONING:  # its size comes from the usage
            tokens[source] += step.sizes[block]
    return tokens

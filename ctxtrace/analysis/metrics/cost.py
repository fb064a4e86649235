"""Works out what a step cost, from its tokens and its model's prices."""

from typing import NamedTuple

from ctxtrace.analysis.metrics.cache import reuse_at
from ctxtrace.model import Step, Usage
from ctxtrace.tokens.prices import Prices, prices_of


class Cost(NamedTuple):
    """A step's cost in US dollars. `input` is for tokens neither read from the cache nor written to it."""

    input: float
    cache_read: float
    cache_write: float
    output: float


class Bill(NamedTuple):
    """The tokens that a step is billed for, and their prices."""

    usage: Usage
    prices: Prices

    @property
    def cost(self) -> Cost:
        """The cost of each kind of token."""
        usage, prices = self
        return Cost(
            (usage.input - usage.cached - usage.cache_written) * prices.input,
            usage.cached * prices.cache_read,
            usage.cache_written * prices.cache_write,
            usage.output * prices.output,
        )

    @property
    def total(self) -> float:
        """The whole cost in US dollars."""
        return sum(self.cost)


def bill_at(step: Step) -> Bill | None:
    """A step's bill, or None if its model has no known price.

    Without reported usage, the tokens are estimated. The reusable start of the context then counts as cached
    if the previous step's usage shows that a cache is in use.
    """
    prices = prices_of(step.model, step.call.time, step.total) if step.model else None
    if prices is None:
        return None
    if usage := step.reply.usage:  # a log may claim more cached tokens than input
        read = min(usage.cached, usage.input)
        written = min(usage.cache_written, usage.input - read)
        return Bill(Usage(usage.input, read, written, usage.output), prices)
    if step.reply.error and not step.reply.blocks:  # a refused call is not billed
        return Bill(Usage(0), prices)
    previous = step.previous.reply.usage if step.previous else None
    reuse = reuse_at(step) if previous and (previous.cached or previous.cache_written) else None
    output = sum(step.sizes[block] for block in step.reply.blocks)
    return Bill(Usage(step.total, reuse.reusable if reuse else 0, output=output), prices)

"""What a step cost."""

from typing import NamedTuple

from ctxtrace.analysis.metrics.cache import reuse_at
from ctxtrace.model import Step, Usage
from ctxtrace.tokens.prices import Prices, prices_of


class Cost(NamedTuple):
    """In US dollars. `input` is for what was neither read from the cache nor written to it."""

    input: float
    cache_read: float
    cache_write: float
    output: float


class Bill(NamedTuple):
    usage: Usage
    prices: Prices

    @property
    def cost(self) -> Cost:
        usage, prices = self
        return Cost(
            (usage.input - usage.cached - usage.cache_written) * prices.input,
            usage.cached * prices.cache_read,
            usage.cache_written * prices.cache_write,
            usage.output * prices.output,
        )

    @property
    def total(self) -> float:
        return sum(self.cost)


def bill_at(step: Step) -> Bill | None:
    """None without a price. Without usage it goes by the estimates."""
    prices = prices_of(step.model, step.call.time, step.total) if step.model else None
    if prices is None:
        return None
    if usage := step.reply.usage:  # a log's figures may not add up
        read = min(usage.cached, usage.input)
        written = min(usage.cache_written, usage.input - read)
        return Bill(Usage(usage.input, read, written, usage.output), prices)
    if step.reply.error and not step.reply.blocks:  # a refused call is not billed
        return Bill(Usage(0), prices)
    last = step.previous.reply.usage if step.previous else None
    reuse = reuse_at(step) if last and (last.cached or last.cache_written) else None  # a cache is in use
    output = sum(step.sizes[block] for block in step.reply.blocks)
    return Bill(Usage(step.total, reuse.reusable if reuse else 0, output=output), prices)

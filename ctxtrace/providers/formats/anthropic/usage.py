"""What an Anthropic reply says about the size of its context, and about its bill.

The two differ when the server runs several rounds for one request: to use its own tools, to compact the
context, to ask an advisor, or to fall back on another model.
"""

from dataclasses import replace

from ctxtrace.model import Billing, Json, Usage
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.provider import Output
from ctxtrace.values.walk import object_or_empty

FIRST_ROUND = "first_round"
"""The key in a folded stream's usage under which the counts of `message_start` are kept, if they grew."""
COUNTS = CountNames(
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    includes_cache=False,
)


def read_output(body: Json) -> Output | None:
    match body:
        case {"type": "message", "content": list(content)} | {"content": list(content), "usage": dict()}:
            message = {"role": "assistant", "content": content}
        case _:
            return None
    counts = object_or_empty(body.get("usage"))
    billing = Billing(
        web_searches=figure(counts, "server_tool_use.web_search_requests"),
        tier=label(counts.get("service_tier")),
        speed=label(counts.get("speed")),
    )
    context, billing.rounds = rounds_in(counts)
    if billing.rounds:
        return Output(message, context, billing)
    total = _round(counts)
    if total and (first := _round(counts.get(FIRST_ROUND))):
        billing.rounds.append(total)
        return Output(message, replace(first, output=total.output), billing)
    return Output(message, total, billing, sums_rounds=True)


def rounds_in(counts: Json) -> tuple[Usage | None, list[Usage]]:
    """The round that wrote the reply, and all the rounds, if the counts list their `iterations`."""
    context, rounds = None, []
    for iteration in blocks.objects_in(counts.get("iterations")) if isinstance(counts, dict) else ():
        if usage := _round(iteration):
            rounds.append(usage)
            if iteration.get("type") in ("message", "fallback_message"):
                context = usage
    return context, rounds


def _round(counts: Json) -> Usage | None:
    """The usage of one round, or of the whole reply."""
    usage = usage_of(
        counts, COUNTS, cache_write_1h=figure(counts, "cache_creation.ephemeral_1h_input_tokens")
    )
    if usage and isinstance(counts.get("model"), str):
        return replace(usage, model=counts["model"])
    return usage

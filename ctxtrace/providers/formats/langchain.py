"""Reads LangChain's messages. As a reply, an `AIMessage` has parts of the provider's body in its metadata."""

from dataclasses import replace

from ctxtrace.model import Billing, Block, Json, Usage
from ctxtrace.providers.blocks import listed, objects_in
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.formats import ollama, openai_chat
from ctxtrace.providers.formats.anthropic import usage as anthropic
from ctxtrace.providers.formats.openai_responses import usage as openai_responses
from ctxtrace.providers.provider import Output
from ctxtrace.values.walk import object_or_empty

_COUNTS = CountNames(
    "input_tokens",
    "output_tokens",
    # ChatOpenAI puts the service tier in front of these two names.
    " ".join(f"input_token_details.{tier}cache_read" for tier in ("", "priority_", "flex_")),
    " ".join(f"input_token_details.{tier}cache_creation" for tier in ("", "priority_", "flex_")),
)


def unwrapped(value: Json) -> dict[str, Json] | None:
    """The message inside what `messages_to_dict` makes of it. None for any other value."""
    match value:
        case {"type": str(kind), "data": {"type": same, "content": _} as message} if kind == same:
            return dict(message)
    return None


def without_repeated_calls(spoken: list[Block], message: dict[str, Json]) -> list[Block]:
    """The blocks of a message's content, less the calls that it also lists in `tool_calls`.

    LangChain keeps the provider's own part, such as Claude's `tool_use`, and sends the call only once.
    """
    calls = objects_in(message.get("tool_calls")) + objects_in(message.get("invalid_tool_calls"))
    if message.get("type") != "ai" or not calls:
        return spoken
    ids = [call["id"] for call in calls if call.get("id")]
    repeated = [
        ("content", index)
        for index, part in enumerate(listed(message.get("content")))
        if isinstance(part, dict) and (part.get("call_id") or part.get("id")) in ids
    ]
    return [block for block in spoken if block.path[:2] not in repeated]


def read_output(body: Json) -> Output | None:
    """What an `AIMessage` holds, or the sum of a stream's chunks. None for any other body."""
    match body:
        case {"type": "ai" | "AIMessageChunk"}:
            message = body | {"type": "ai"}
        case _:
            return None
    metadata = object_or_empty(body.get("response_metadata"))
    output = _read_metadata(metadata, message) or Output(None, None)
    billing = output.billing or Billing()
    billing.tier = billing.tier or label(metadata.get("service_tier"))
    usage = output.usage if billing.rounds else output.usage or _usage(body.get("usage_metadata"))
    names = metadata.get("model_name"), metadata.get("model")
    model = next((name for name in names if name and isinstance(name, str)), None)
    return Output(message, usage, billing, output.sums_rounds, model=model)


def _read_metadata(metadata: dict[str, Json], message: dict[str, Json]) -> Output | None:
    """The usage and the bill, read by the provider's own format, which says more than LangChain's counts."""
    match metadata:
        case {"prompt_eval_count": _}:
            return ollama.read_output(message)
        case {"object": "response"}:
            return openai_responses.read_output(metadata | {"output": message.get("content")})
        case {"usage": {"input_tokens": _} as counts}:
            return anthropic.read_output({"content": [], "usage": counts})
        case {"token_usage": {"prompt_tokens": _} as counts}:
            return openai_chat.read_output(metadata | {"usage": counts})
    return None


def _usage(counts: Json) -> Usage | None:
    """The usage in LangChain's own counts, which give cache writes either in total or by lifetime."""
    for_an_hour = figure(counts, "input_token_details.ephemeral_1h_input_tokens")
    by_lifetime = for_an_hour + figure(counts, "input_token_details.ephemeral_5m_input_tokens")
    usage = usage_of(counts, _COUNTS, cache_write_1h=for_an_hour)
    return usage and replace(usage, cache_written=usage.cache_written or by_lifetime)

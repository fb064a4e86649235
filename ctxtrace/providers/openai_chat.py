"""OpenAI Chat Completions, with what compatible hosts and LangChain add to it."""

from ctxtrace.model import Block, Json, Usage
from ctxtrace.providers import blocks


def reasoning_in(message: dict[str, Json]) -> list[Block]:
    """Gateways give the signatures in a list beside the text."""
    details = blocks.listed(message.get("reasoning_details") or message.get("thinking_blocks"))
    details = [detail for detail in details if isinstance(detail, dict)]
    found = _thoughts(message, details)
    blocks.signed(found[:1], any(item.get("signature") or item.get("data") for item in details))
    return found


def _thoughts(message: dict[str, Json], details: list[dict[str, Json]]) -> list[Block]:
    match message:
        case {"reasoning_content": str(text)} | {"reasoning": str(text)} if text:
            return blocks.reasoning(text)
    texts = (item.get("text") or item.get("summary") or item.get("thinking") for item in details)
    return [block for text in texts for block in blocks.reasoning(text)]


def calls_in(message: dict[str, Json]) -> list[Block]:
    found = []
    for call in blocks.listed(message.get("tool_calls")) + blocks.listed(message.get("function_call")):
        match call:
            case {"function": dict(spec)} | {"custom": dict(spec)} | dict(spec):
                given: Json = next((spec[key] for key in ("arguments", "args", "input") if key in spec), {})
                found += blocks.signed(
                    blocks.tool_call(spec.get("name"), given, call.get("id")), _is_signed(call)
                )
    return found


def _is_signed(call: dict[str, Json]) -> bool:
    """Gemini's signature, as Google's own endpoint and LiteLLM carry it."""
    match call:
        case {"extra_content": {"google": dict(extra)}} | {"provider_specific_fields": dict(extra)} if (
            extra.get("thought_signature")
        ):
            return True
    return "__thought__" in str(call.get("id"))


def tool(value: Json) -> list[Block] | None:
    match value:
        case {"function": dict(spec)} | {"custom": dict(spec)}:
            return blocks.definition(spec)
    return None


def reply(body: Json) -> tuple[Json, Usage | None] | None:
    match body:
        case {"choices": [{"message": dict(own)}, *_]}:
            message: Json = own | {"role": "assistant"}
        case {"choices": [{"text": str(text)}, *_]}:
            message = {"role": "assistant", "content": text}
        case {"choices": _} | {"usage": {"prompt_tokens": _}}:
            message = None
        case {"type": "ai", "usage_metadata": counts}:
            paths = "input_token_details.cache_read", "input_token_details.cache_creation"
            return body, blocks.usage(counts, "input_tokens", *paths, "output_tokens", inclusive=True)
        case _:
            return None
    cached = "prompt_tokens_details.cached_tokens prompt_cache_hit_tokens cached_tokens"
    written = "prompt_tokens_details.cache_write_tokens"
    return message, blocks.usage(
        body.get("usage"), "prompt_tokens", cached, written, "completion_tokens", inclusive=True
    )

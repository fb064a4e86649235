"""What a span says of itself, apart from its messages."""

from ctxtrace.importers.fields import count, first, parsed, usage_in
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.model import Json, Usage

_KIND = """langfuse.observation.type openinference.span.kind ai.operationId gen_ai.operation.name
    llm.request.type traceloop.span.kind"""
_MODEL_KINDS = """generation llm chat chat_completions text_completion completion acompletion
    generate_content response responses dogenerate dostream""".split()  # noqa: SIM905
_MODEL = """langfuse.observation.model.name gen_ai.request.model gen_ai.response.model
    llm.model_name ai.model.id"""
_CONTENT = "gen_ai.input.messages", "gen_ai.prompt.0.", "llm.input_messages.", "ai.prompt.messages"
_INPUT = """gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt
    ai.usage.inputTokens ai.usage.promptTokens"""
_OUTPUT = """gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion
    ai.usage.outputTokens ai.usage.completionTokens"""
_CACHED = """gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens
    gen_ai.usage.details.cache_read_tokens gen_ai.usage.input_tokens.cached
    llm.token_count.prompt_details.cache_read ai.usage.cachedInputTokens"""
_WRITTEN = """gen_ai.usage.cache_write.input_tokens gen_ai.usage.cache_creation.input_tokens
    gen_ai.usage.cache_creation_input_tokens gen_ai.usage.details.cache_write_tokens
    llm.token_count.prompt_details.cache_write"""


def is_model_call(span: Span) -> bool:
    if "embed" in str(model(span)):
        return False
    if kind := _kind(span):
        return kind in _MODEL_KINDS
    holds_content = any(key.startswith(_CONTENT) for key in span.attributes)
    return holds_content or bool(
        model(span) and (usage(span) or span.events or "request_data" in span.attributes)
    )


def agent(span: Span) -> Json:
    named = first(span.attributes, "gen_ai.agent.name agent.name agent_name")
    return named or (span.name if _kind(span) == "agent" else None)


def conversation(span: Span) -> Json:
    return first(span.attributes, "gen_ai.conversation.id session.id")


def response_id(span: Span) -> Json:
    return first(span.attributes, "gen_ai.response.id ai.response.id") or first(_response(span), "id")


def model(span: Span) -> Json:
    return first(span.attributes, _MODEL) or first(parsed(span.attributes.get("request_data")), "model")


def usage(span: Span) -> Usage | None:
    attributes = span.attributes
    details = parsed(attributes.get("langfuse.observation.usage_details"))
    own = _langfuse_usage(details) if isinstance(details, dict) else None
    whole, output = (
        (own.input, own.output) if own else (count(attributes, _INPUT), count(attributes, _OUTPUT))
    )
    cached = (own and own.cached) or count(attributes, _CACHED)
    written = (own and own.cache_written) or count(attributes, _WRITTEN)
    if cached + written > whole:  # against the conventions, this input leaves the cache out
        whole += cached + written
    return Usage(whole, cached, written, output) if whole else usage_in(first(_response(span), "usage"))


def _langfuse_usage(details: dict[str, Json]) -> Usage | None:
    """Each token is under one key, so `input` leaves the cache out; older SDKs counted it twice."""
    if "input" not in details:
        return usage_in(details)

    def total(*words: str) -> int:
        return sum(count(details, key) for key in details if all(word in key for word in words))

    written = total("input", "cache", "creation") + total("input", "cache", "write")
    twice = count(details, "total") == count(details, "input") + count(details, "output")
    whole, output = (count(details, side) if twice else total(side) for side in ("input", "output"))
    cached = total("input", "cache") - written
    return Usage(whole, cached, written, output) if whole or cached else None


def _kind(span: Span) -> str:
    return str(first(span.attributes, _KIND) or "").lower().rpartition(".")[2]


def _response(span: Span) -> Json:
    """The provider's response, where it is kept whole."""
    body = parsed(first(span.attributes, "output.value response_data"))
    return body if first(body, "usage") else None

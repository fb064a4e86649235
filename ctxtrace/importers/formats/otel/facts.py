"""Reads what a span says apart from its messages: its kind, agent, model, ids and usage.

Each convention has its own attribute for these, and the constants list them in order of preference.
"""

from ctxtrace.importers.fields import first, parsed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.usage import UNREADABLE, reads_usage, token_count, usage_in
from ctxtrace.model import Json, Usage

_KIND = """langfuse.observation.type openinference.span.kind ai.operationId gen_ai.operation.name
    llm.request.type traceloop.span.kind"""
_MODEL_KINDS = """generation llm chat chat_completions text_completion completion acompletion
    generate_content response responses call_llm dogenerate dostream""".split()  # noqa: SIM905
_MODEL = """langfuse.observation.model.name gen_ai.request.model gen_ai.response.model
    llm.model_name ai.model.id"""
_RESPONSE_MODEL = "gen_ai.response.model llm.response.model_name ai.response.model"
_OUTPUTS = "langfuse.observation.output output.value response_data gcp.vertex.agent.llm_response"
_SIGNS_OF_RESPONSE = "usage usageMetadata usage_metadata choices candidates response_metadata llm_output"
"""Keys that tell a logged response from JSON that the model wrote, which may have a `model` too."""
_MODEL_IN_RESPONSE = """model modelVersion model_version response_metadata.model_name response_metadata.model
    llm_output.model_name"""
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
_BEEAI_EVENTS = ".chat.success", ".chat.finish", ".chat.new_token", ".chat.error"
"""BeeAI makes a span of each event of a call. One like `backend.openai.chat.start-14` has the request."""
_VERCEL_WRAPPERS = "ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject"
_RESPONSE_ID_START = "resp_"


def is_model_call(span: Span) -> bool:
    """Whether a span is a call to a model, other than for embeddings.

    The span's kind decides. One with no kind must hold input messages, or name a model and have usage, events
    or a request.
    """
    if "embed" in str(model(span)):
        return False
    if span.name.rstrip("-0123456789").endswith(_BEEAI_EVENTS):
        return False
    if kind(span):
        return kind(span) in _MODEL_KINDS
    if any(key.startswith(_CONTENT) for key in span.attributes):
        return True
    return bool(model(span) and (usage(span) or span.events or "request_data" in span.attributes))


def looks_like_call(span: Span) -> bool:
    """Whether a span's kind is not a model call's, and yet it has a model, and messages or output tokens."""
    if kind(span) in ("", *_MODEL_KINDS) or not model(span) or "embed" in str(model(span)):
        return False
    counts = usage(span)
    return bool(counts and counts.output) or any(key.startswith(_CONTENT) for key in span.attributes)


def agent(span: Span) -> Json:
    """The name of the agent that a span names or stands for, or None."""
    named = first(span.attributes, "gen_ai.agent.name agent.name agent_name")
    return named or (span.name if kind(span) == "agent" else None)


def conversation(span: Span) -> Json:
    """The id of the conversation that a span belongs to, or None."""
    return first(span.attributes, "session.id" if _chained_id(span) else "gen_ai.conversation.id session.id")


def response_id(span: Span) -> Json:
    """The id that the provider gave its response, or None."""
    return first(span.attributes, "gen_ai.response.id ai.response.id") or first(_response(span), "id")


def previous_response_id(span: Span) -> Json:
    """The id of the response whose history the server put before this span's input, or None."""
    return first(span.attributes, "gen_ai.request.previous_response.id") or _chained_id(span)


def _chained_id(span: Span) -> str | None:
    """The previous response's id, if it is given as the conversation's, as by Microsoft's Agent Framework."""
    id = span.attributes.get("gen_ai.conversation.id")
    return id if isinstance(id, str) and id.startswith(_RESPONSE_ID_START) else None


def model(span: Span) -> Json:
    """The model's name, or None."""
    return first(span.attributes, _MODEL) or first(parsed(span.attributes.get("request_data")), "model")


def response_model(span: Span) -> Json:
    """The model that the provider says has answered, or None. The request may have named an alias of it."""
    bodies = (parsed(span.attributes.get(name)) for name in _OUTPUTS.split())
    response = next((body for body in bodies if first(body, _SIGNS_OF_RESPONSE)), None)
    return first(span.attributes, _RESPONSE_MODEL) or first(response, _MODEL_IN_RESPONSE)


@reads_usage
def usage(span: Span) -> Usage | None:
    """A span's usage, from Langfuse's details, its attributes or else its response. None if there is none."""
    attributes = span.attributes
    details = parsed(attributes.get("langfuse.observation.usage_details"))
    langfuse = _langfuse_usage(details) if isinstance(details, dict) else None
    if attributes.get("ai.operationId") in _VERCEL_WRAPPERS:
        langfuse = None  # Langfuse ignores the provider's counts on these, and estimates its own
    if langfuse is UNREADABLE:
        return langfuse
    counts = langfuse or Usage(token_count(attributes, _INPUT), output=token_count(attributes, _OUTPUT))
    prompt, output = counts.input, counts.output
    cached = counts.cached or token_count(attributes, _CACHED)
    written = counts.cache_written or token_count(attributes, _WRITTEN)
    if cached + written > prompt:  # against the conventions, this input leaves the cache out
        prompt += cached + written
    return Usage(prompt, cached, written, output) if prompt else usage_in(first(_response(span), "usage"))


@reads_usage
def _langfuse_usage(details: dict[str, Json]) -> Usage | None:
    """The usage in Langfuse's `usage_details`, or None if they count no input.

    Each token is under one key, so `{"input": 106, "input_cache_read": 1152}` is an input of 1,258. Older
    SDKs counted cached tokens in `input` too, which shows in a `total` of only `input` plus `output`.
    """
    if "input" not in details:
        return usage_in(details)

    def total(*words: str) -> int:
        """The sum of the counts whose keys hold all these words."""
        return sum(token_count(details, key) for key in details if all(word in key for word in words))

    written = total("input", "cache", "creation") + total("input", "cache", "write")
    includes_cache = token_count(details, "total") == token_count(details, "input") + token_count(
        details, "output"
    )
    prompt = token_count(details, "input") if includes_cache else total("input")
    output = token_count(details, "output") if includes_cache else total("output")
    cached = total("input", "cache") - written
    if details["input"] is None and cached + written:  # the cache alone would pass for the whole input
        return UNREADABLE
    return Usage(prompt, cached, written, output) if prompt or cached else None


def kind(span: Span) -> str:
    """A span's kind in lower case: "dogenerate" for `ai.generateText.doGenerate`. Empty if it has none."""
    return str(first(span.attributes, _KIND) or "").lower().rpartition(".")[2]


def _response(span: Span) -> Json:
    """The provider's whole response, if the span holds one with its usage. Else None."""
    body = parsed(first(span.attributes, "output.value response_data"))
    return body if first(body, "usage") else None

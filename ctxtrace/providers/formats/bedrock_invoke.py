"""Amazon Bedrock's InvokeModel, which takes and gives each model maker's own format.

Those of Llama, Titan, Mistral and Cohere's older models are read here. The others have their own modules:
Claude's is Anthropic's, Nova's is nearly Converse, and DeepSeek's is a text completion or OpenAI Chat.
"""

from base64 import b64decode

from ctxtrace.model import Call, Json, Parameters, Usage
from ctxtrace.providers.counts import CountNames, figure, usage_of
from ctxtrace.providers.deltas import StreamReader, append
from ctxtrace.providers.formats import bedrock
from ctxtrace.providers.provider import Field, Layout, Output, Provider, Route, holding
from ctxtrace.values.encode import decode

_METRICS = "amazon-bedrock-invocationMetrics"
"""The key under which Bedrock adds its own counts to the last chunk of any model's stream."""
_METERED = CountNames(
    "inputTokenCount",
    "outputTokenCount",
    "cacheReadInputTokenCount",
    "cacheWriteInputTokenCount",
    includes_cache=False,
)
_COUNTS = CountNames(
    "prompt_token_count inputTextTokenCount", "generation_token_count totalOutputTextTokenCount tokenCount"
)
_NOVA_CACHE_KEYS = {
    "cacheReadInputTokenCount": "cacheReadInputTokens",
    "cacheWriteInputTokenCount": "cacheWriteInputTokens",
}
"""Nova's names for the cache figures, and those of Converse."""
_LIMITS = "max_gen_len max_tokens_to_sample textGenerationConfig.maxTokenCount inferenceConfig.max_new_tokens"
_TEXT_MODELS = r"(?:meta\.llama|mistral\.|titan-t(?:ext|g1)|cohere\.command|deepseek\.|ai21\.)"
_TEXT_REQUEST = r'"(?:messages|max_tokens_to_sample|max_gen_len|textGenerationConfig|chat_history)"\s*:|' + (
    r'\A(?=.*"(?:prompt|message)"\s*:).*"max_tokens"\s*:'
)
"""What marks a request for text under any name, such as an ARN. Embeddings and images come here too."""
_INVOKE = "invoke invoke-with-response-stream"


def unwrapped(event: dict[str, Json]) -> Json:
    """The model's own event, which InvokeModel streams as base64 inside a `chunk`."""
    return decode(b64decode(event["chunk"]["bytes"]))


def metered_usage(body: Json) -> Usage | None:
    """The usage that Bedrock added to a stream, for the models that report none themselves."""
    return usage_of(body.get(_METRICS), _METERED) if isinstance(body, dict) else None


def _read_parameters(call: Call, found: Parameters) -> None:
    found.max_output = figure(call.frame, _LIMITS) or found.max_output


def _said(body: Json) -> tuple[str, dict[str, Json]] | None:
    """The text of a reply or a chunk, and the object that holds it. None for any other value."""
    match body:
        case {"generation": str(text)} | {"outputText": str(text)}:  # Llama, and a chunk of Titan's
            return text, body
        case {"results": [{"outputText": str(text)} as holder, *_]}:  # Titan
            return text, holder
        case {"outputs": [{"text": str(text)} as holder, *_]} if "type" not in holder:  # Mistral
            return text, holder
        case {"generations": [{"text": str(text)} as holder, *_]}:  # Cohere Command
            return text, holder
    return None


def _read_output(body: Json) -> Output | None:
    match body:
        case {"output": dict(), "usage": dict(counts)} if not _NOVA_CACHE_KEYS.keys().isdisjoint(counts):
            renamed = {_NOVA_CACHE_KEYS.get(key, key): value for key, value in counts.items()}
            return bedrock.read_output(body | {"usage": renamed | counts})
    if not (said := _said(body)):
        return None
    text, holder = said
    return Output(text, usage_of(body | holder, _COUNTS))


class _Stream(StreamReader):
    """Chunks with the next text. Whatever the model, the reply is stored in Llama's shape."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {"generation": ""}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return _chunk(event) is not None

    def add(self, event: dict[str, Json]) -> None:
        text, holder = _chunk(event) or ("", event)
        append(self._body, "generation", text)
        for key in (_METRICS, "usage", *_COUNTS.input.split(), *_COUNTS.output.split()):
            if event.get(key):
                self._body[key] = event[key]
        if (
            reason := holder.get("stop_reason")
            or holder.get("completionReason")
            or holder.get("finish_reason")
        ):
            self._body["stop_reason"] = reason
        self.stopped = "stop_reason" in self._body or _METRICS in self._body

    def body(self) -> dict[str, Json]:
        return self._body


def _chunk(event: dict[str, Json]) -> tuple[str, dict[str, Json]] | None:
    """Like `_said`, with the shapes that only a stream has."""
    match event:
        case {"choices": [{"message": {"content": str(text)}, "stop_reason": _} as holder, *_]}:
            return text, holder  # Mistral Large
        case {"text": str(text), "is_finished": bool()}:  # Cohere Command
            return text, event
    return _said(event)


PROVIDER = Provider(
    routes=[
        Route(
            _INVOKE, rf"/model/(.*{_TEXT_MODELS}.*)/[\w-]+", holding(r'"(?:prompt|inputText|messages?)"\s*:')
        ),
        Route(_INVOKE, r"/model/(.+)/[\w-]+", _TEXT_REQUEST),
    ],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    layouts=[
        Layout("inputText", {"inputText": Field("messages")}, "textGenerationConfig", ("inputText",)),
        Layout(
            "prompt",
            {},
            "max_gen_len max_tokens_to_sample p k return_likelihoods num_generations truncate",
            ("max_gen_len", "max_tokens_to_sample", "return_likelihoods"),
        ),
        Layout("messages", {}, "schemaVersion", ("schemaVersion",)),
    ],
)

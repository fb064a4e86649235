"""OpenAI Chat Completions, with what compatible hosts and LangChain add to it."""

from dataclasses import replace

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Usage
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.deltas import StreamReader, merge
from ctxtrace.providers.formats.anthropic.parts import read_part
from ctxtrace.providers.formats.anthropic.usage import rounds_in
from ctxtrace.providers.provider import HAS_MESSAGES, Output, Provider, Route
from ctxtrace.values.walk import object_or_empty

_COUNTS = CountNames(
    "prompt_tokens",
    "completion_tokens",
    "prompt_tokens_details.cached_tokens prompt_cache_hit_tokens cached_tokens",
    "prompt_tokens_details.cache_write_tokens cache_creation_input_tokens",
)
_JOINED = frozenset(
    "content refusal reasoning reasoning_content arguments input text summary data transcript".split()  # noqa: SIM905
)
"""The keys whose strings arrive in fragments."""


def _read_parameters(call: Call, found: Parameters) -> None:
    """Anthropic and the Responses API use several of these words too."""
    match call.frame:
        case {"max_tokens": int(limit)} | {"max_completion_tokens": int(limit)}:
            found.max_output = limit
        case {"maxOutputTokens": int(limit)} | {"maxTokens": int(limit)}:  # as JavaScript SDKs spell it
            found.max_output = limit
    match call.frame.get("tool_choice"):
        case str(kind) | {"type": str(kind)}:
            found.must_call_tool = kind in ("any", "required", "tool", "function", "custom")
    match call.frame.get("tool_choice") or call.frame.get("function_call"):
        case {"name": str(name)} | {"function": {"name": str(name)}}:
            found.tool_to_call = name
    match call.frame:
        case {"safety_identifier": str(owner)} | {"user": str(owner)} if owner:
            found.owner = owner


def reasoning_in(message: dict[str, Json]) -> list[Block]:
    """The reasoning that stands beside a message's content. Gateways list its signatures apart."""
    details = blocks.objects_in(message.get("reasoning_details") or message.get("thinking_blocks"))
    found = _thoughts(message, details)
    blocks.signed(found[:1], any(item.get("signature") or item.get("data") for item in details))
    return blocks.placed(found, message) if found else []


def _thoughts(message: dict[str, Json], details: list[dict[str, Json]]) -> list[Block]:
    match message:
        case {"reasoning_content": str(text)} | {"reasoning": str(text)} if text:
            return blocks.reasoning(text)
    texts = (item.get("text") or item.get("summary") or item.get("thinking") for item in details)
    return [block for text in texts for block in blocks.reasoning(text)]


def summaries_in(message: Json) -> list[Block]:
    """Anthropic's compactions, which LiteLLM carries beside a message's content and sends before it."""
    found = []
    match message:
        case {"role": "assistant", "provider_specific_fields": dict(extra)}:
            for path, part in blocks.parts_at(extra, "compaction_blocks"):
                read = read_part(part, "assistant") or []
                found += blocks.placed(read, part, ("provider_specific_fields", *path))
    return found


_CALL_KEYS = ("tool_calls", "invalid_tool_calls", "function_call")
"""LangChain keeps a call whose arguments do not parse under the second, and sends it with the others."""


def calls_in(message: dict[str, Json]) -> list[Block]:
    """The tool calls that stand beside a message's content."""
    found = []
    for path, call in (placed for key in _CALL_KEYS for placed in blocks.parts_at(message, key)):
        match call:
            case {"function": dict(spec)} | {"custom": dict(spec)} | dict(spec):
                given: Json = next((spec[key] for key in ("arguments", "args", "input") if key in spec), {})
                name = spec.get("name", "tool") or ""  # only a name that is sent blank is a fault
                read = blocks.tool_call(name, given, call.get("id"))
                found += blocks.placed(blocks.signed(read, _is_signed(call)), call, path)
    return found


def _is_signed(call: dict[str, Json]) -> bool:
    """Whether the call has Gemini's signature, as Google's compatible endpoint or LiteLLM carries it."""
    match call:
        case {"extra_content": {"google": dict(extra)}} | {"provider_specific_fields": dict(extra)}:
            if extra.get("thought_signature"):
                return True
    return "__thought__" in str(call.get("id"))


def _read_tool(value: Json) -> list[Block] | None:
    match value:
        case {"function": dict(spec)} | {"custom": dict(spec)}:
            return blocks.definition(spec)
    return None


def read_output(body: Json) -> Output | None:
    match body:
        case {"choices": [{"message": dict(given)}, *_]}:
            message: Json = given | {"role": "assistant"}
            if not given.get("content") and isinstance(given.get("audio"), dict):  # a spoken reply
                message["content"] = given["audio"].get("transcript")
        case {"choices": [{"text": str(text)}, *_]}:
            message = {"role": "assistant", "content": text}
        case {"choices": _} | {"usage": {"prompt_tokens": _}}:
            message = None
        case _:
            return None
    counts = object_or_empty(body.get("usage"))
    billing = Billing(
        web_searches=figure(counts, "num_search_queries server_tool_use.web_search_requests"),
        tier=label(body.get("service_tier") or counts.get("service_tier")),
        speed=label(counts.get("speed")),
        is_local=body.get("system_fingerprint") == "fp_ollama",
    )
    # LiteLLM's `prompt_tokens` is the sum of Anthropic's rounds, whether or not it passes their list on.
    context, billing.rounds = rounds_in(counts)
    if billing.rounds:
        return Output(message, context, billing)
    usage = chat_usage(counts)
    if usage and summaries_in(message):
        return Output(message, None, replace(billing, rounds=[usage]))
    return Output(message, usage, billing)


def chat_usage(counts: Json) -> Usage | None:
    """The usage in a Chat reply's counts. None if they count no input."""
    usage = usage_of(
        counts,
        _COUNTS,
        input_audio=figure(counts, "prompt_tokens_details.audio_tokens"),
        output_audio=figure(counts, "completion_tokens_details.audio_tokens"),
        # As LiteLLM passes Anthropic's figure on.
        cache_write_1h=figure(
            counts, "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens"
        ),
    )
    if usage is None:
        return None
    # xAI and Google's compatible endpoint leave thinking out of `completion_tokens`, but not the total.
    beyond_input = figure(counts, "total_tokens") - usage.input
    if beyond_input - usage.output == usage.cached + usage.cache_written:  # a host that adds the cache again
        return usage
    return replace(usage, output=max(usage.output, beyond_input))


class ChatStream(StreamReader):
    """Chat chunks, each with a delta for one or more choices."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._choices: dict[int, _Choice] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        match event:
            case {"choices": [{"delta": _}, *_]} | {"object": "chat.completion.chunk"} | {"choices": []}:
                return True
        return False

    def add(self, event: dict[str, Json]) -> None:
        self._body |= {key: value for key, value in event.items() if value}
        for chunk in event.get("choices") or ():
            index = int(chunk.get("index") or 0)
            if index not in self._choices:
                self._choices[index] = _Choice()
            self._choices[index].add(chunk)
            if chunk.get("finish_reason"):
                self.stopped = all(choice.fields.get("finish_reason") for choice in self._choices.values())

    def body(self) -> dict[str, Json]:
        choices = [self._choices[index].body() for index in sorted(self._choices)]
        body: dict[str, Json] = self._body | {"object": "chat.completion", "choices": choices}
        body.pop("obfuscation", None)  # padding
        match body:
            case {"x_groq": {"usage": usage}} | {"choices": [{"usage": dict(usage)}, *_]}:
                body.setdefault("usage", usage)
        return body


class _Choice:
    """One of the alternative replies in a stream."""

    def __init__(self) -> None:
        self.fields: dict[str, Json] = {}
        self._message: dict[str, Json] = {"role": "assistant", "content": None}
        self._parts: list[Json] = []
        self._summaries: list[dict[str, Json]] = []
        self._calls: dict[int | None, dict[str, Json]] = {}

    def add(self, chunk: dict[str, Json]) -> None:
        rest = dict(chunk)
        delta = dict(rest.pop("delta", None) or ())
        merge(self.fields, rest)
        for call in delta.pop("tool_calls", None) or ():
            self._add_call(dict(call))
        for detail in delta.pop("reasoning_details", None) or ():
            _continue(self._message.setdefault("reasoning_details", []), detail)
        if isinstance(delta.get("content"), list):  # Mistral's thinking
            for part in delta.pop("content"):
                _continue(self._parts, part)
        if isinstance(extra := delta.get("provider_specific_fields"), dict):
            delta["provider_specific_fields"] = self._take_summaries(dict(extra))
        merge(self._message, delta, _JOINED)

    def body(self) -> dict[str, Json]:
        message = dict(self._message)
        if self._parts:
            text = message["content"]
            message["content"] = self._parts + ([{"type": "text", "text": text}] if text else [])
        if self._summaries:
            merge(message, {"provider_specific_fields": {"compaction_blocks": self._summaries}})
        return self.fields | {"message": message}

    def _take_summaries(self, extra: dict[str, Json]) -> dict[str, Json]:
        """Notes LiteLLM's compactions, and returns its other fields.

        A chunk's `compaction_blocks` are all of them so far. Without those, its delta adds to the last one.
        """
        so_far, more = extra.pop("compaction_blocks", None), extra.pop("compaction_delta", None)
        if so_far:
            self._summaries = list(map(dict, blocks.objects_in(so_far)))
        elif more and self._summaries:
            merge(self._summaries[-1], {"content": more.get("content")}, _JOINED)
        return extra

    def _add_call(self, delta: dict[str, Json]) -> None:
        """Adds to a tool call, or starts one. Some hosts give no index, or the same one to every call."""
        index = delta.pop("index", None)
        call, call_id = self._calls.get(index, {}), delta.get("id")
        is_named = (delta.get("function") or {}).get("name")
        is_another = call_id != call.get("id") if call_id else index is None
        if index not in self._calls or (is_named and is_another):
            call = self._calls[index] = {}
            self._message.setdefault("tool_calls", []).append(call)
        merge(call, delta, _JOINED)


def _continue(items: list[Json], delta: dict[str, Json]) -> None:
    """Adds the delta to the last item if it is more of that, or else starts an item. `data` comes whole."""
    if "data" in delta or not items or any(items[-1].get(key) != delta.get(key) for key in ("type", "index")):
        items.append({})
    merge(items[-1], delta, _JOINED)


PROVIDER = Provider(
    routes=[Route("completions", r"(?:/deployments/([^/]+))?/chat/completions", HAS_MESSAGES)],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[ChatStream],
    read_tool=_read_tool,
)

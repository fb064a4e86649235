"""Alibaba's DashScope: text and multimodal generation, which put OpenAI Chat's messages in an envelope."""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

from ctxtrace.model import Block, Call, Json, Parameters
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, usage_of
from ctxtrace.providers.deltas import MALFORMED, StreamReader, without_nulls
from ctxtrace.providers.formats import openai_chat
from ctxtrace.providers.provider import MODEL, Field, Layout, Output, Provider, Route, holding

_COUNTS = CountNames(
    "input_tokens",
    "output_tokens",
    "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens cached_tokens",
    "prompt_tokens_details.cache_creation_input_tokens cache_creation_input_tokens",
)


def _read_parameters(call: Call, found: Parameters) -> None:
    given = call.frame.get("parameters")
    if not isinstance(given, dict):
        return
    found.max_output = figure(given, "max_tokens max_completion_tokens") or found.max_output
    if isinstance(given.get("enable_thinking"), bool):
        found.thinking = given["enable_thinking"]
    match given.get("tool_choice"):
        case "required":
            found.must_call_tool = True
        case {"function": {"name": str(name)}}:
            found.must_call_tool, found.tool_to_call = True, name


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"image": str(given)} if "type" not in value:
            return blocks.media(role, {"type": "image", "image": given})
        case {"audio": str(given)} if "type" not in value:
            return blocks.media(role, {"type": "audio", "url": given})
        case {"video": str() | list() as given} if "type" not in value:  # a file, or a list of frames
            return blocks.media(role, {"type": "video", "url": given})
    return None


def _read_round(value: Json) -> list[Block]:
    """One round of the older `history`: what the user said, and the answer."""
    match value:
        case {"user": str(asked), "bot": str(answered)}:
            return blocks.placed(blocks.said("user", asked) + blocks.said("assistant", answered), value)
    return blocks.said("assistant", str(value))


def _choice(body: Json) -> dict[str, Json] | None:
    """The first choice of a response or a chunk, in either `result_format`. None for any other value."""
    match body:
        case {"output": {"choices": [{"message": dict()} as choice, *_]}}:
            return dict(choice)
        case {"output": {"text": str(text)} as output} if "usage" in body or "request_id" in body:
            return {"message": {"content": text}, "finish_reason": output.get("finish_reason")}
    return None


def _read_output(body: Json) -> Output | None:
    if not (choice := _choice(body)):
        return None
    return Output(choice["message"] | {"role": "assistant"}, usage_of(body.get("usage"), _COUNTS))


def _read_error(body: Json) -> str | None:
    match body:
        case {"code": str(code), "message": str(why), "request_id": _} if code:
            return why or code
    return None


class _Stream(StreamReader):
    """Each chunk is a whole response. It holds the next words, or without `incremental_output` all so far."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._messages: list[dict[str, Json]] = []
        self._finish_reason: Json = None

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return bool(_choice(event) or _read_error(event))

    def add(self, event: dict[str, Json]) -> None:
        self._body |= without_nulls(event)
        if (choice := _choice(event)) and not choice.get("index"):
            message = without_nulls(choice["message"])
            if isinstance(message.get("content"), list):  # a multimodal model's
                message["content"] = "".join(part.get("text") or "" for part in message["content"])
            self._messages.append(message)
            if choice.get("finish_reason") not in (None, "", "null"):
                self._finish_reason, self.stopped = choice["finish_reason"], True

    def body(self) -> dict[str, Json]:
        messages = self._messages
        if _are_cumulative(messages):
            messages = [{key: value for message in messages for key, value in message.items() if value}]
        chat = openai_chat.ChatStream()
        for message in messages:
            with suppress(*MALFORMED):
                chat.add({"choices": [{"delta": message, "finish_reason": self._finish_reason}]})
        return self._body | {"output": {"choices": chat.body()["choices"]}}


def _are_cumulative(messages: list[dict[str, Json]]) -> bool:
    """Whether each chunk repeats the last one's texts: "It", "It is", "It is late". The reply does not say.

    Fragments can look so by chance ("1", "10"), but then the chunk that ends the stream is empty.
    """
    versions: dict[str, list[str]] = defaultdict(list)
    texts: dict[str, Json] = {}
    for message in messages:
        texts = {key: message.get(key) for key in ("content", "reasoning_content")}
        for place, call in enumerate(blocks.objects_in(message.get("tool_calls"))):
            for function in blocks.objects_in(call.get("function")):
                texts[f"call {call.get('index', place)}"] = function.get("arguments")
        for key, text in texts.items():
            if text:
                versions[key].append(str(text))
    grew = (later.startswith(earlier) for each in versions.values() for earlier, later in pairwise(each))
    return any(texts.values()) and any(len(each) > 1 for each in versions.values()) and all(grew)


_SETUP = {"parameters.tools": Field("tools"), "parameters.response_format": Field("schema")}
PROVIDER = Provider(
    routes=[
        Route(
            "generation",
            "/aigc/(?:text|multimodal)-generation/generation",
            holding(MODEL, r'"(?:messages|prompt)"\s*:'),  # speech is made here too, from a `text`
        )
    ],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    read_part=_read_part,
    read_error=_read_error,
    layouts=[
        Layout("input.messages", {**_SETUP, "input.messages": Field("messages")}),
        Layout(
            "input.prompt",
            {**_SETUP, "input.history": Field("messages", _read_round), "input.prompt": Field("messages")},
        ),
    ],
)

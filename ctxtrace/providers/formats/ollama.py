"""Ollama's own API: `/api/chat` and `/api/generate`. Its other routes copy other formats."""

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Source
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, usage_of
from ctxtrace.providers.deltas import StreamReader, merge
from ctxtrace.providers.provider import MESSAGES, MODEL, Field, Layout, Output, Provider, Route, holding
from ctxtrace.values.text import text_of

_COUNTS = CountNames("prompt_eval_count", "eval_count", "prompt_eval_cached_count")
_PARAMETERS = "options keep_alive think format raw template logprobs top_logprobs"


def _read_parameters(call: Call, found: Parameters) -> None:
    found.max_output = figure(call.frame, "options.num_predict") or found.max_output  # -1 is "no limit"
    if isinstance(think := call.frame.get("think"), bool | str):  # true, false, or a level such as "high"
        found.thinking = bool(think)


def window_in(frame: dict[str, Json]) -> int:
    """The window that a request has Ollama load the model with. 0 if it leaves that to the server."""
    return figure(frame, "options.num_ctx")


def reasoning_in(message: dict[str, Json]) -> list[Block]:
    """The reasoning that stands beside a message's content."""
    match message:
        case {"thinking": str(text)} if text:
            return blocks.placed(blocks.reasoning(text), text, ("thinking",))
    return []


def images_in(message: dict[str, Json]) -> list[Block]:
    """The images that stand beside a message's content."""
    found = []
    for path, image in blocks.parts_at(message, "images"):
        found += blocks.placed(_image(image, message["role"]), None, path)
    return found


def _image(value: Json, role: str) -> list[Block]:
    """The stand-in for an image: bare base64 as it is sent, or a part as gateways give it."""
    return blocks.media(role, value) or blocks.media(
        role, {"type": "image", "format": "image", "data": value}
    )


def _read_prompt_image(value: Json) -> list[Block]:
    found = _image(value, "user")
    found[0].part = "images"  # so that the prompt after it does not turn it into history
    return found


def _read_context(value: Json) -> list[Block]:
    """Ollama's `context` is the earlier conversation as token ids. A text there is the application's."""
    if isinstance(value, list):
        return blocks.withheld(Source.HISTORY, "history given as token ids")
    return [Block(Source.RETRIEVAL, "context", text_of(value))]


def read_output(body: Json) -> Output | None:
    match body:
        case {"done": bool(), "message": dict(given)}:
            message, counts = given | {"role": "assistant"}, body
        case {"done": bool(), "response": str(text)}:
            message, counts = {"role": "assistant", "content": text, "thinking": body.get("thinking")}, body
        case {"message": dict(given), "prompt_eval_count": _}:
            message, counts = given | {"role": "assistant"}, body
        case {
            "type": "ai",
            "response_metadata": {"prompt_eval_count": _} as metadata,
        }:  # ChatOllama's message
            message, counts = body, metadata
        case _:
            return None
    return Output(message, usage_of(counts, _COUNTS), Billing(is_local=True))


class _Stream(StreamReader):
    """One whole response on each line, which holds the next words. The last has the counts."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return isinstance(event.get("done"), bool) and ("message" in event or "response" in event)

    def add(self, event: dict[str, Json]) -> None:
        merge(self._body, event, ("content", "thinking", "response"))
        self.stopped = self.over = self._body.get("done") is True

    def body(self) -> dict[str, Json]:
        return self._body


PROVIDER = Provider(
    # Applications have routes of these names too. Without messages or a prompt, Ollama only loads the model.
    routes=[
        Route("chat", "/api/chat", holding(MODEL, MESSAGES)),
        Route("generate", "/api/generate", holding(MODEL, r'"prompt"\s*:\s*"[^"]')),
    ],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[_Stream],
    layouts=[
        Layout(
            "prompt",
            {"context": Field("messages", _read_context), "images": Field("messages", _read_prompt_image)},
            parameters=f"{_PARAMETERS} suffix",
            signs=("options model", "keep_alive", "think model"),
        ),
        Layout("messages", {}, parameters=_PARAMETERS, signs=("keep_alive",)),
    ],
)

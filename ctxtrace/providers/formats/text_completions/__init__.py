"""The APIs that continue a text: OpenAI's legacy completions, which many hosts copy, and Anthropic's.

Their whole replies are read by `openai_chat`.
"""

from ctxtrace.model import Block, Json
from ctxtrace.providers import blocks
from ctxtrace.providers.deltas import StreamReader, merge
from ctxtrace.providers.provider import Field, Layout, Output, Provider, Route, holding

_PROMPT = r'"prompt"\s*:\s*["\[]'


def _read_suffix(value: Json) -> list[Block]:
    """The text that follows the gap which the model is to fill."""
    found = blocks.said("user", str(value))
    for block in found:
        block.name = block.part = "suffix"  # so that the prompt after it does not turn it into history
    return found


def _read_output(body: Json) -> Output | None:
    match body:
        case {"completion": str(text), "stop_reason": _}:
            return Output(text, None)
    return None


class _Stream(StreamReader):
    """Chunks with the next text of one or more choices."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._choices: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        match event:
            case {"choices": [{"text": str()} as choice, *_]}:
                return "delta" not in choice
        return False

    def add(self, event: dict[str, Json]) -> None:
        self._body |= {key: value for key, value in event.items() if value}
        for chunk in event.get("choices") or ():
            merge(self._choices.setdefault(int(chunk.get("index") or 0), {}), chunk, ("text",))
        choices = self._choices.values()
        self.stopped = all(choice.get("finish_reason") or choice.get("stop_reason") for choice in choices)

    def body(self) -> dict[str, Json]:
        return self._body | {"choices": [self._choices[index] for index in sorted(self._choices)]}


PROVIDER = Provider(
    routes=[
        Route("completions", "/(?:deployments|engines)/([^/]+)/completions", holding(_PROMPT)),
        Route("completions", "/completions", holding(_PROMPT, r'"(?:model|max_tokens)"\s*:')),
        Route("complete", "/v1/complete", holding(_PROMPT, r'"max_tokens_to_sample"\s*:')),
    ],
    read_output=_read_output,
    streams=[_Stream],
    layouts=[Layout("prompt", {"suffix": Field("messages", _read_suffix)})],
)

"""Bedrock ConverseStream events, each an object with its name as the one key."""

from base64 import b64decode

from ctxtrace.model import Json
from ctxtrace.providers.streams.deltas import Fold, Text, arguments, merge
from ctxtrace.values.encode import decode

EVENTS = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}
)


def unwrapped(event: dict[str, Json]) -> Json:
    """InvokeModel streams each of the model's own events inside a `chunk`."""
    return decode(b64decode(event["chunk"]["bytes"]))


class Events(Fold):
    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._blocks: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return any(name in event for name in ("messageStart", "contentBlockStart", "contentBlockDelta"))

    def add(self, event: dict[str, Json]) -> None:
        match event:
            case {"contentBlockDelta": {"delta": delta} as own} | {
                "contentBlockStart": {"start": delta} as own
            }:
                block = self._blocks.setdefault(own.get("contentBlockIndex", 0), {})
                merge(block, _in_place(delta), ("text", "input"))
            case {"messageStop": dict(fields)} | {"metadata": dict(fields)}:
                self._body |= {key: value for key, value in fields.items() if key != "p"}  # padding
                self.stopped |= "messageStop" in event
                self.over = self.stopped and "usage" in self._body

    def body(self) -> dict[str, Json]:
        content = [_finished(block) for block in self._blocks.values()]
        return {"output": {"message": {"role": "assistant", "content": content}}} | self._body


def _in_place(delta: dict[str, Json]) -> dict[str, Json]:
    """A delta in the shape of the block that it adds to."""
    match delta:
        case {"reasoningContent": dict(thought)} if "redactedContent" not in thought:
            return {"reasoningContent": {"reasoningText": thought}}
        case {"toolResult": list(content)}:
            return {"toolResult": {"content": content}}
        case {"citation": citation}:
            return {"citations": [citation]}
    return delta


def _finished(block: dict[str, Json]) -> dict[str, Json]:
    match block:
        case {"toolUse": dict(call)}:
            given = call.get("input", {})
            return {"toolUse": call | {"input": arguments(given) if type(given) is Text else given}}
        case {"citations": citations}:
            return {
                "citationsContent": {"content": [{"text": block.get("text", "")}], "citations": citations}
            }
    return block

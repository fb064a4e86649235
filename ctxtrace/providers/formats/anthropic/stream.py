"""Collects the events of a streamed Anthropic reply."""

from ctxtrace.model import Json
from ctxtrace.providers.counts import usage_of
from ctxtrace.providers.deltas import Fragments, StreamReader, append, merge, parsed_arguments, without_nulls
from ctxtrace.providers.formats.anthropic.usage import COUNTS, FIRST_ROUND


class MessageStream(StreamReader):
    """The events from `message_start` to `message_stop`."""

    def __init__(self) -> None:
        self._message: dict[str, Json] = {"type": "message", "role": "assistant"}
        self._usage: dict[str, Json] = {}
        self._first_usage: dict[str, Json] = {}
        self._blocks: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return event.get("type") in ("message_start", "content_block_start", "content_block_delta")

    def add(self, event: dict[str, Json]) -> None:
        match event["type"]:
            case "content_block_delta":
                _add_delta(self._blocks.setdefault(event["index"], {"type": "text"}), event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = merge({}, event["content_block"])
            case "message_start":
                self._update(event["message"])
                self._first_usage = dict(self._usage)
                content = self._message.get("content") or ()
                self._blocks = {index: merge({}, block) for index, block in enumerate(content)}
            case "message_delta":
                beside = {key: value for key, value in event.items() if key not in ("type", "delta")}
                self._update(without_nulls(beside) | (event.get("delta") or {}))
                self.stopped = bool(self._message.get("stop_reason"))
            case "message_stop":
                self.stopped = self.over = True

    def body(self) -> dict[str, Json]:
        for block in self._blocks.values():
            if type(text := block.pop("partial_json", None)) is Fragments and any(text):
                block["input"] = parsed_arguments(text)
        first, total = usage_of(self._first_usage, COUNTS), usage_of(self._usage, COUNTS)
        ran_tools = self._usage.get("server_tool_use") or any(
            "tool_use_id" in b for b in self._blocks.values()
        )
        if ran_tools and first and total and first.input < total.input:
            self._usage[FIRST_ROUND] = self._first_usage
        usage = {"usage": self._usage} if self._usage else {}
        return self._message | {"content": list(self._blocks.values())} | usage

    def _update(self, fields: dict[str, Json]) -> None:
        self._message |= fields
        self._usage |= without_nulls(fields.get("usage") or {})  # running totals, never to be added up


class CompletionStream(StreamReader):
    """The chunks of a text completion."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return "completion" in event and "stop_reason" in event

    def add(self, event: dict[str, Json]) -> None:
        if "completion" in event:
            self.stopped = bool(merge(self._body, event, ("completion",)).get("stop_reason"))

    def body(self) -> dict[str, Json]:
        return self._body


def _add_delta(block: dict[str, Json], delta: dict[str, Json]) -> None:
    """Text, thinking, arguments and citations grow. Anything else, such as a signature, comes whole."""
    for key, value in delta.items():
        if key in ("text", "thinking", "partial_json"):
            append(block, key, value)
        elif key == "citation":
            merge(block, {"citations": [value]})
        elif key != "type":
            block[key] = value

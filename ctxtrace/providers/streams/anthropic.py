"""Anthropic Messages events, and the text completions of its older models."""

from ctxtrace.model import Json
from ctxtrace.providers.streams.deltas import Fold, Text, append, arguments, merge, present


class Events(Fold):
    def __init__(self) -> None:
        self._message: dict[str, Json] = {"type": "message", "role": "assistant"}
        self._usage: dict[str, Json] = {}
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
                self._blocks = dict(
                    enumerate(merge({}, block) for block in self._message.get("content") or ())
                )
            case "message_delta":
                beside = {key: value for key, value in event.items() if key not in ("type", "delta")}
                self._update(present(beside) | (event.get("delta") or {}))
                self.stopped = bool(self._message.get("stop_reason"))
            case "message_stop":
                self.stopped = self.over = True

    def body(self) -> dict[str, Json]:
        for block in self._blocks.values():
            if type(text := block.pop("partial_json", None)) is Text and any(text):
                block["input"] = arguments(text)
        usage = {"usage": self._usage} if self._usage else {}
        return self._message | {"content": list(self._blocks.values())} | usage

    def _update(self, fields: dict[str, Json]) -> None:
        self._message |= fields
        self._usage |= present(fields.get("usage") or {})  # running totals, never to be added up


class Completion(Fold):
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
    for key, value in delta.items():
        if key in ("text", "thinking", "partial_json"):
            append(block, key, value)
        elif key == "citation":
            merge(block, {"citations": [value]})
        elif key != "type":
            block[key] = value

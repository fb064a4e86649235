"""Collects the events of a streamed reply of the Responses API."""

from ctxtrace.model import Json
from ctxtrace.providers.deltas import StreamReader, append, joined_up

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# What each delta adds to: a list of the item's parts, if any, and the key.
_DELTAS = {
    "response.output_text.delta": ("content", "text"),
    "response.refusal.delta": ("content", "refusal"),
    "response.reasoning_text.delta": ("content", "text"),
    "response.reasoning_summary_text.delta": ("summary", "text"),
    "response.function_call_arguments.delta": ("", "arguments"),
    "response.mcp_call_arguments.delta": ("", "arguments"),
    "response.custom_tool_call_input.delta": ("", "input"),
    "response.code_interpreter_call_code.delta": ("", "code"),
}
_PARTS = {"response.content_part.added": "content", "response.reasoning_summary_part.added": "summary"}


class Stream(StreamReader):
    """The last event holds the whole response. The deltas matter only if it never comes."""

    def __init__(self) -> None:
        self._response: dict[str, Json] = {}
        self._items: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return str(event.get("type")).startswith("response.")

    def add(self, event: dict[str, Json]) -> None:
        kind = event["type"]
        if kind in _DELTAS:
            parts, key = _DELTAS[kind]
            item = self._items[event["output_index"]]
            append(item[parts][event[f"{parts}_index"]] if parts else item, key, event["delta"])
        elif kind in _PARTS:
            item, parts = self._items[event["output_index"]], _PARTS[kind]
            item[parts] = item.get(parts) or []
            item[parts].append(dict(event["part"]))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._items[event["output_index"]] = joined_up(dict(event["item"]))  # a copy, to add to
        elif isinstance(event.get("response"), dict):
            self._response = event["response"]
            self.stopped = self.over = kind in _LAST_EVENTS

    def body(self) -> dict[str, Json]:
        # Some hosts leave the last event's output empty.
        output = (self.stopped and self._response.get("output")) or list(self._items.values())
        return {"object": "response", **self._response, "output": output}

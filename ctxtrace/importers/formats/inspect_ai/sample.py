"""Reads the messages and tools of an Inspect sample, which keeps long texts and repeated messages apart."""

from bisect import bisect_left

from ctxtrace.importers.fields import first, listed, non_empty
from ctxtrace.model import Json
from ctxtrace.values.text import as_json

_REFERENCES = "attachment://", "tc://"
"""How a string starts that stands for one of the sample's attachments. The second is the older."""
_TOOL_KEYS = "name", "description", "parameters"


class Sample:
    """One sample's events, and the attachments and the pool of messages that they refer to."""

    def __init__(self, record: Json) -> None:
        self.events: list[Json] = listed(first(record, "events transcript.events"))
        self.dead_references = 0
        """How many references so far have led to no text or no messages."""
        self._attachments = first(record, "attachments transcript.content") or {}
        self.pool: list[Json] = []
        self._damaged: list[int] = []
        """The places in the pool of the messages that lack an attachment."""
        for message in listed(first(record, "events_data.messages message_pool")):
            before = self.dead_references
            self.pool += self.messages([message])
            if self.dead_references > before:
                self._damaged.append(len(self.pool) - 1)

    def messages(self, logged: list[Json]) -> list[Json]:
        """Inspect's messages in the Chat Completions format, with their attachments in place."""
        return [_message(self._resolved(message)) for message in logged]

    def ranges_of(self, event: Json) -> list[Json]:
        """The ranges of the pool that a model event names instead of holding its messages. Empty if none."""
        ranges = event.get("input_refs") or []
        for start, end in ranges:
            if end > len(self.pool) or bisect_left(self._damaged, start) < bisect_left(self._damaged, end):
                self.dead_references += 1
        return ranges

    def tools_of(self, event: Json) -> list[Json]:
        """The tool definitions of a model event. Their `options` are for Inspect, and may hold a key."""
        tools = self._resolved(listed(event.get("tools")))
        shown = ({key: tool[key] for key in _TOOL_KEYS if key in tool} for tool in tools)
        return [{"type": "function", "function": function} for function in shown]

    def _resolved(self, value: Json) -> Json:
        """A copy of the value with each attachment's text in place of its reference."""
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._resolved, value))
        if not (isinstance(value, str) and value.startswith(_REFERENCES)):
            return value
        key = value.partition("://")[2]
        if key not in self._attachments:
            self.dead_references += 1
        return self._attachments.get(key, value)


def _message(message: Json) -> Json:
    role, content = message["role"], message["content"]
    if isinstance(content, list):
        content = [part for logged in content for part in _parts(logged)]
    if role == "tool":
        error = first(message, "error.message tool_error")  # the model is shown this in place of the content
        result = {"content": f"Error: {error}", "status": "error"} if error else {"content": content}
        return {"role": role, "tool_call_id": message.get("tool_call_id")} | result
    calls = list(map(_tool_call, listed(message.get("tool_calls"))))
    return {"role": role, "content": content} | non_empty(tool_calls=calls)


def _tool_call(call: Json) -> Json:
    function = {"name": call["function"], "arguments": as_json(call["arguments"])}
    return {"id": call["id"], "type": "function", "function": function}


def _parts(part: Json) -> list[Json]:
    """A part of Inspect's as parts of a request. A tool that the provider ran has a call and a result."""
    match part:
        case {"type": "text", "text": text}:
            return [{"type": "text", "text": text}]
        case {"type": "reasoning", "redacted": True, "reasoning": encrypted}:
            return [{"type": "redacted_thinking", "data": encrypted}]
        case {"type": "reasoning", "reasoning": text}:
            return [{"type": "thinking", "thinking": text} | non_empty(signature=part.get("signature"))]
        case {"type": "image", "image": url}:
            return [{"type": "image_url", "image_url": {"url": url} | non_empty(detail=part.get("detail"))}]
        case {"type": "audio" | "video" as kind}:
            return [{"type": kind, "url": part[kind]}]
        case {"type": "document", "document": data}:
            return [{"type": "file", "file": {"file_data": data, "filename": part.get("filename")}}]
        case {"type": "data", "data": {"compaction_metadata": dict(compaction)}}:
            kept = {key: compaction[key] for key in ("content", "encrypted_content") if key in compaction}
            return [{"type": "compaction"} | kept]
        case {"type": "tool_use", "id": id, "name": name}:
            result = {"tool_use_id": id, "content": first(part, "error result")}
            return [
                {"type": "server_tool_use", "id": id, "name": name, "input": part.get("arguments")},
                {"type": "mcp_tool_result", "is_error": bool(part.get("error"))} | result,
            ]
    return [part]

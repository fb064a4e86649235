"""Writes Anthropic Messages requests."""

from itertools import count

from ctxtrace.model import Json
from ctxtrace.providers.blocks import objects_in
from ctxtrace.providers.writing.writer import (
    Draft,
    Host,
    Item,
    Object,
    ToolCall,
    Writer,
    as_object,
    undeferred,
    values_in,
    with_members,
    with_valid_choice,
    without,
)

DEFAULT_MAX_TOKENS = 4096
"""For a context that was recorded with no limit, since the API demands one."""
_MOST_CACHE_MARKERS = 4
_APPLICATIONS_TOOLS = ("custom", "bash_2", "text_editor_2", "computer_2", "memory_2")
"""How the types of the tools start that the application runs, such as `bash_20250124`."""


class AnthropicWriter(Writer):
    """The Messages API."""

    name = "Anthropic Messages"
    host = Host(("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "https://api.anthropic.com", r"claude-[^@]*$")
    role_names = {"tool": "user"}  # noqa: RUF012
    joins_results_and_text = True
    needs_unique_ids = True

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        return sampling | {"max_tokens": max_output or DEFAULT_MAX_TOKENS}

    def url(self, base: str) -> str:
        return f"{base}/v1/messages"

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def request(self, draft: Draft) -> Object:
        request = with_members(
            self.frame
            | {"model": self.model, "max_tokens": self.frame.get("max_tokens") or DEFAULT_MAX_TOKENS},
            tools=[undeferred(tool.entry) for tool in draft.tools],
            system=self.content("system", values_in(draft.system), self.recorded.get("system")),
            messages=self.entries(draft.messages),
        )
        return _within_marker_limit(with_valid_choice(request, draft))

    def parts(self, role: str, values: list[Json]) -> list[Json]:
        """Citations go, since they point by number at documents and searches that may be left out."""
        return [
            without(part, "citations") if part.get("type") == "text" and part.get("citations") else part
            for part in super().parts(role, values)
        ]

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        fields = {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": as_object(arguments, "input"),
        }
        return Item(like | fields, "content")

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        content = self.content("tool", [text, *attached], None)
        return Item(like | {"type": "tool_result", "tool_use_id": call.id, "content": content}, "content")

    def tool(self, spec: Object) -> Json:
        return without(spec, "parameters") | {"input_schema": spec["parameters"]}

    def image(self, media_type: str, data: str) -> Item:
        source = {"type": "base64", "media_type": media_type, "data": data}
        return Item({"type": "image", "source": source}, "content")

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        return str(spec.get("type") or "custom").startswith(_APPLICATIONS_TOOLS)

    def needs_server(self, part: Json) -> bool:
        match part:
            case {"type": "compaction" | "container_upload"}:
                return True
            case {"type": "tool_result", "content": content}:
                return any(inner.get("type") == "tool_reference" for inner in objects_in(content))
        return False


def _within_marker_limit(request: Object) -> Object:
    """The request without its cache markers past the limit, which another step's messages can bring."""
    seen = count(1 if request.get("cache_control") else 0)

    def limited(parts: Json) -> Json:
        if not isinstance(parts, list):
            return parts
        return [
            without(part, "cache_control")
            if part.get("cache_control") and next(seen) >= _MOST_CACHE_MARKERS
            else part
            for part in parts
        ]

    setup = {key: limited(request[key]) for key in ("tools", "system") if key in request}
    messages = [message | {"content": limited(message["content"])} for message in request["messages"]]
    return request | setup | {"messages": messages}

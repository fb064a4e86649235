"""Writes OpenAI Responses requests."""

from collections.abc import Sequence

from ctxtrace.model import Json
from ctxtrace.providers.tool_schemas import as_loaded
from ctxtrace.providers.writing.chat import OPENAI
from ctxtrace.providers.writing.writer import (
    Draft,
    Item,
    Message,
    Object,
    Tool,
    ToolCall,
    Writer,
    as_arguments,
    undeferred,
    values_in,
    with_members,
    with_valid_choice,
    without,
)

_APPLICATIONS_TOOLS = ("function", "custom", "computer", "computer_use_preview", "local_shell", "apply_patch")
_NEED_SERVER = ("tool_search", "mcp_", "image_generation", "item_reference", "agent_message")
"""How the types of the items start that need a tool of the provider's, or what the server holds."""


class ResponsesWriter(Writer):
    """The Responses API."""

    name = "OpenAI Responses"
    host = OPENAI
    has_tool_messages = True
    merges_neighbours = False

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        return sampling | ({"max_output_tokens": max_output} if max_output else {})

    def url(self, base: str) -> str:
        return f"{base}/responses"

    def request(self, draft: Draft) -> Object:
        entries: Json = self.entries(draft.messages)
        match entries:
            case [{"role": "user", "content": str(text)}] if isinstance(self.recorded.get("input"), str):
                entries = text
        request = with_members(
            self.frame | {"model": self.model, "store": False},
            instructions=self.content("system", values_in(draft.system), None),
            input=entries,
            tools=list(map(_tool_entry, draft.tools)),
        )
        return with_valid_choice(request, draft)

    def entries(self, messages: Sequence[Message]) -> list[Json]:
        """By their ids the server ties reasoning to the items after it, so a changed turn goes without."""
        written: list[Json] = []
        for message in messages:
            own = super().entries([message])
            written += map(_without_id, own) if message.is_rearranged else own
        return written

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        fields = {"call_id": call.id, "name": call.name, "arguments": as_arguments(arguments)}
        return Item(like | {"type": "function_call"} | fields)

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        output = self.content("tool", [text, *(part for part in attached if _is_input(part))], None)
        return Item(like | {"type": "function_call_output", "call_id": call.id, "output": output})

    def tool(self, spec: Object) -> Json:
        return {"type": "function", "strict": False} | spec

    def image(self, media_type: str, data: str) -> Item:
        url = f"data:{media_type};base64,{data}"
        return Item({"type": "input_image", "image_url": url, "detail": "auto"}, "content")

    def text_part(self, role: str, text: str) -> Json:
        if role == "assistant":
            return {"type": "output_text", "text": text, "annotations": []}
        return {"type": "input_text", "text": text}

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        match spec:
            case {"type": "shell", "environment": {"type": place}}:
                return bool(place == "local")
        return spec.get("type") in (*_APPLICATIONS_TOOLS, "shell")

    def needs_server(self, part: Json) -> bool:
        match part:
            case {"type": "reasoning"}:  # with neither, it only names what the server has stored
                return not (part.get("encrypted_content") or part.get("content"))
            case {"type": str(kind)}:
                return kind.startswith(_NEED_SERVER)
        return False

    def is_function(self, part: Json) -> bool:
        return part.get("type") in ("function_call", "function_call_output")


def _tool_entry(tool: Tool) -> Json:
    """The entry, or for a namespace the entry with only the tools that are kept."""
    if tool.entry.get("type") == "namespace":
        return as_loaded(tool.entry | {"tools": tool.specs})
    return undeferred(tool.entry)


def _without_id(entry: Json) -> Json:
    """The entry without its id, if it is of a kind that may lack one.

    An output message must have one, so it becomes an input message, whose content is plain text. The SDK's
    types ask for the id of reasoning too, but OpenAI's own Codex CLI sends encrypted reasoning without it.
    """
    match entry:
        case {"role": "assistant", "content": list(parts)} if all(map(_words_in, parts)):
            return without(entry, "id", "status") | {"content": "\n\n".join(map(_words_in, parts))}
    is_optional = entry.get("type", "message") in (
        "message",
        "reasoning",
        "function_call",
        "custom_tool_call",
    )
    return without(entry, "id") if is_optional else entry


def _words_in(part: Json) -> str:
    """The text of a part of an output message. Empty for any other part."""
    match part:
        case {"type": "output_text", "text": str(words)} | {"type": "refusal", "refusal": str(words)}:
            return words
    return ""


def _is_input(part: Json) -> bool:
    return str(part.get("type")).startswith("input_")

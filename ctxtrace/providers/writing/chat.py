"""Writes OpenAI Chat requests, and Ollama's and Cohere's, which resemble them."""

from collections.abc import Sequence

from ctxtrace.model import Json
from ctxtrace.providers.blocks import objects_in
from ctxtrace.providers.writing.gemini import NO_SIGNATURE
from ctxtrace.providers.writing.writer import (
    Draft,
    Host,
    Item,
    Message,
    Object,
    ToolCall,
    Writer,
    as_arguments,
    as_object,
    undeferred,
    with_members,
    with_valid_choice,
    without,
)

OPENAI = Host(
    ("OPENAI_API_KEY",),
    "OPENAI_BASE_URL",
    "https://api.openai.com/v1",
    r"(?:ft:)?(?:gpt-(?!oss)|chatgpt-|o\d(?:-|$)|codex-|computer-use-)",
)
_SEARCHES = ":online"
"""The end of a model's name by which OpenRouter adds a web search."""


class ChatWriter(Writer):
    """OpenAI Chat Completions, and the hosts that copy it."""

    name = "OpenAI Chat"
    host = OPENAI
    has_system_field = False
    has_tool_messages = True

    def __init__(self, recorded: Object, model: str) -> None:
        super().__init__(recorded, model.removesuffix(_SEARCHES))
        self.runs_tools_by_parameter |= model.endswith(_SEARCHES)
        if recorded.get("store"):  # OpenAI takes metadata only for a reply that it stores
            self.frame = without(self.frame, "metadata")

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        limit = "max_completion_tokens" if OPENAI.serves(model) else "max_tokens"
        return sampling | ({limit: max_output} if max_output else {})

    def url(self, base: str) -> str:
        return f"{base}/chat/completions"

    def request(self, draft: Draft) -> Object:
        entries = [undeferred(tool.entry) for tool in draft.tools]
        request = with_members(
            self.frame | {"model": self.model},
            messages=self.entries(draft.messages),
            tools=[entry for entry in entries if not _is_legacy(entry)],
            functions=[entry for entry in entries if _is_legacy(entry)],
            documents=draft.documents,
        )
        return with_valid_choice(request, draft)

    def entries(self, messages: Sequence[Message]) -> list[Json]:
        """Google's compatible endpoint wants a signature on a turn's first call, whichever that is."""
        written: list[Json] = []
        for message in messages:
            calls = objects_in((message.recorded or {}).get("tool_calls"))
            was_signed = any("extra_content" in call for call in calls)
            own = super().entries([message])
            written += map(_signed, own) if was_signed else own
        return written

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        if "custom" in like:
            return Item(
                like | {"id": call.id, "custom": {"name": call.name, "input": arguments}}, "tool_calls"
            )
        function = {"name": call.name, "arguments": as_arguments(arguments)}
        if _is_legacy(like):
            return Item(function, "function_call")
        return Item(like | {"id": call.id, "type": "function", "function": function}, "tool_calls")

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        content = self.content("tool", [text, *attached], None)
        if not call.id:
            return Item({"role": "function", "name": call.name, "content": content})
        return Item(like | {"role": "tool", "tool_call_id": call.id, "content": content})

    def tool(self, spec: Object) -> Json:
        return {"type": "function", "function": spec}

    def image(self, media_type: str, data: str) -> Item:
        return Item(
            {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}}, "content"
        )

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        return entry.get("type", "function") in ("function", "custom") and "name" in spec


def _signed(message: Object) -> Object:
    match message.get("tool_calls"):
        case [first, *rest] if "extra_content" not in first:
            signature = {"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}}
            return message | {"tool_calls": [first | signature, *rest]}
    return message


def _is_legacy(value: Object) -> bool:
    """Whether a tool or a call is in the form of `functions` and `function_call`."""
    return "name" in value and "type" not in value


class OllamaWriter(ChatWriter):
    """Ollama's `/api/chat`."""

    name = "Ollama chat"
    host = Host(
        ("OLLAMA_API_KEY",), "OLLAMA_HOST", "http://127.0.0.1:11434", "", needs_key=False, default_port=11434
    )

    def url(self, base: str) -> str:
        return f"{base}/api/chat"

    def request(self, draft: Draft) -> Object:
        return super().request(draft) | {"stream": False}  # it streams unless told not to

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        function = like.get("function", {}) | {"name": call.name, "arguments": as_object(arguments, "input")}
        return Item(with_members(like, id=call.id, function=function), "tool_calls")

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        result = like | {"role": "tool", "tool_name": call.name, "content": text}
        return Item(with_members(result, tool_call_id=call.id, images=attached))

    def image(self, media_type: str, data: str) -> Item:
        return Item(data, "images")


class CohereWriter(ChatWriter):
    """Version 2 of Cohere's chat API."""

    name = "Cohere v2"
    host = Host(("CO_API_KEY", "COHERE_API_KEY"), "CO_API_URL", "https://api.cohere.com", "command|c4ai-")

    def url(self, base: str) -> str:
        return f"{base}/v2/chat"

    def request(self, draft: Draft) -> Object:
        request = super().request(draft)
        return request if draft.tools else without(request, "strict_tools")

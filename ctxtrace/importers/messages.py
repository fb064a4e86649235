"""Messages as OpenTelemetry, the Vercel AI SDK and LangChain write them, turned into a request format."""

from ctxtrace.importers.fields import first, listed, parsed
from ctxtrace.model import Json

_LANGCHAIN_ROLES = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
    "chat": "user",
}
_ROLES = {*_LANGCHAIN_ROLES, "developer", "user", "assistant", "model", "bot", "ipython"}
_BODIES = {"content", "parts", "text", "tool_calls", "function_call"}


def is_message(value: Json) -> bool:
    """A user's account has a `role` too, so it takes a speaker and something said."""
    match value:
        case {"role": str(role)} if role.lower() in _ROLES:
            return not _BODIES.isdisjoint(value)
        case {"type": str(kind), "call_id": _}:
            return kind.endswith(("_call", "_output"))
    return langchain_fields(value) is not None


def holds_messages(value: Json) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def plain(message: Json) -> Json:
    """One that is in a request format already comes back unchanged."""
    if (fields := langchain_fields(message)) is not None:
        message = _from_langchain(fields)
    match message:
        case {"role": _, "parts": [{"type": _}, *_] as parts}:
            rest = {key: message[key] for key in ("role", "name", "tool_call_id") if key in message}
            return rest | {"content": list(map(plain_part, parts))}
        case {"role": _, "content": list(parts)}:
            return message | {"content": list(map(plain_part, parts))}
        case {"role": _, "content": None | "", "content_parts": [_, *_] as parts}:  # a stored completion's
            return message | {"content": parts}
        case [str(role), content] if role in _ROLES:
            return {"role": _LANGCHAIN_ROLES.get(role, role), "content": content}
    return message


def plain_part(part: Json) -> Json:
    match part:
        case {"type": "text"} if "text" not in part:
            return {"type": "text", "text": part.get("content") or ""}
        case {"type": "reasoning" | "thinking"} if isinstance(
            text := first(part, "content text reasoning"), str
        ):
            return {"type": "thinking", "thinking": text}
        case {"type": "tool_call" | "tool-call" | "server_tool_call"}:
            arguments = parsed(first(part, "arguments args input server_tool_call")) or {}
            call_id, name = first(part, "id toolCallId"), first(part, "name toolName")
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case {"type": "tool_call_response" | "tool-result" | "server_tool_call_response"}:
            return _result(part)
        case {"type": "blob" | "uri" | "binary" | "image-url" | "audio-url" | "video-url" | "document-url"}:
            kind = str(first(part, "modality mime_type media_type type"))[:5]
            return part | {"type": kind if kind in ("image", "audio", "video") else "file"}
    return part


def langchain_fields(value: Json) -> dict[str, Json] | None:
    """From dumpd, messages_to_dict or model_dump, with the plain name of its class as `type`."""
    match value:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)} if "Message" in kind:
            pass
        case {"type": str(kind), "data": {"content": _} as fields}:
            pass
        case {"type": str(kind), "content": _} as fields if "role" not in value or kind == "chat":
            pass
        case _:
            return None
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    return {**fields, "type": kind} if kind in _LANGCHAIN_ROLES else None


def _from_langchain(fields: dict[str, Json]) -> Json:
    calls = listed(fields.get("tool_calls")) + listed(fields.get("invalid_tool_calls"))
    calls = calls or listed(first(fields, "additional_kwargs.tool_calls"))
    content = fields.get("content", "")
    if isinstance(content, list) and (ids := {str(first(call, "id")) for call in calls} - {"None"}):
        content = [part for part in content if str(first(part, "call_id id")) not in ids]  # held twice
    extras = {
        "tool_calls": calls,
        "function_call": first(fields, "additional_kwargs.function_call"),
        "reasoning_content": first(fields, "additional_kwargs.reasoning_content"),
        **{key: fields.get(key) for key in ("name", "tool_call_id", "status")},
    }
    role = fields.get("role") or _LANGCHAIN_ROLES[fields["type"]]
    return {"role": role, "content": content} | {key: value for key, value in extras.items() if value}


def _result(part: dict[str, Json]) -> Json:
    keys = "response", "result", "output", "server_tool_call_response"
    content, failed = next((part[key] for key in keys if key in part), None), part.get("isError")
    match content:
        case {"type": str(kind), "value": value} if "toolCallId" in part:
            content, failed = value, kind.startswith("error")
    result = {"type": "tool_result", "tool_use_id": first(part, "id toolCallId"), "content": content}
    return result | ({"is_error": True} if failed else {})

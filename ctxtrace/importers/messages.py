"""Recognises messages, and converts those of OpenTelemetry, the Vercel AI SDK and LangChain.

A "plain" message or part is one in a provider's request format, which the rest of ctxtrace can read.
"""

from ctxtrace.importers.fields import first, listed, non_empty, parsed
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
_CONTENT_KEYS = {"content", "parts", "text", "tool_calls", "function_call"}


def is_message(value: Json) -> bool:
    """Whether a value is a message, a LangChain message, or a Responses item for a tool's call or output.

    A `role` alone is not enough, since a record such as a user account has one too.
    """
    match value:
        case {"role": str(role)} if role.lower() in _ROLES:
            return not _CONTENT_KEYS.isdisjoint(value)
        case {"type": str(kind), "call_id": _}:
            return kind.endswith(("_call", "_output"))
    return langchain_fields(value) is not None


def unknown_role(message: Json) -> str | None:
    """A message's role if no format has it, or a LangChain message's type if that is unknown. Else None."""
    match message:
        case {"role": str(role)}:
            return None if role.lower() in _ROLES else role
        case {"type": str(kind), "content": _, "additional_kwargs": _} if not langchain_fields(message):
            return kind
    return None


def is_message_list(value: Json) -> bool:
    """Whether a value is a list with at least one message in it."""
    return isinstance(value, list) and any(map(is_message, value))


def plain_message(message: Json) -> Json:
    """The message in a request format. One that is in a request format already comes back unchanged."""
    if (fields := langchain_fields(message)) is not None:
        message = _from_langchain(fields)
    elif (calls := first(message, "additional_kwargs.tool_calls")) and not message.get("tool_calls"):
        message = message | {"tool_calls": calls}  # Langfuse gives LangChain's messages a role, and no more
    match message:
        case {"role": _, "parts": [{"type": _}, *_] as parts}:
            rest = {key: message[key] for key in ("role", "name", "tool_call_id") if key in message}
            return rest | {"content": list(map(plain_part, parts))}
        case {"role": _, "content": list(parts)}:
            parts = _without_calls(parts, listed(message.get("tool_calls")))
            return message | {"content": list(map(plain_part, parts))}
        case {"role": _, "content": None | "", "content_parts": [_, *_] as parts}:  # in a stored completion
            return message | {"content": parts}
        case [str(role), content] if role in _ROLES:
            return {"role": _LANGCHAIN_ROLES.get(role, role), "content": content}
    return message


def plain_part(part: Json) -> Json:
    """One part of a message's content in a request format. A part of any other type comes back unchanged."""
    match part:
        case {"type": "text"} if "text" not in part:
            return {"type": "text", "text": part.get("content") or ""}
        case {"type": "tool_output", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "reasoning" | "thinking"}:
            if isinstance(text := first(part, "content text reasoning"), str):
                return {"type": "thinking", "thinking": text}
        case {"type": "tool_call" | "tool-call" | "server_tool_call"}:
            arguments = parsed(first(part, "arguments args input server_tool_call")) or {}
            call_id, name = first(part, "id toolCallId tool_call_id"), first(part, "name toolName")
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case {"type": "tool_call_response" | "tool-result" | "server_tool_call_response"}:
            return _tool_result(part)
        case {"type": "compaction"} if not part.get("content") and ("id" in part or "content" not in part):
            # An encrypted summary. Anthropic's failed compaction has a null content too, but never an id.
            return {"encrypted_content": None} | {key: part[key] for key in part if key != "content"}
        case {"type": "blob" | "uri" | "binary" | "image-url" | "audio-url" | "video-url" | "document-url"}:
            kind = str(first(part, "modality mime_type media_type type"))[:5]  # "image/png" gives "image"
            return part | {"type": kind if kind in ("image", "audio", "video") else "file"}
    return part


def langchain_fields(value: Json) -> dict[str, Json] | None:
    """The fields of a serialised LangChain message, or None for any other value.

    The three cases are what `dumpd`, `messages_to_dict` and `model_dump` write. `type` is set to the short
    name of the message's class, such as "ai" for `AIMessageChunk`.
    """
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
    """A Chat Completions message made from the result of `langchain_fields`."""
    calls = listed(fields.get("tool_calls")) + listed(fields.get("invalid_tool_calls"))
    calls = calls or listed(first(fields, "additional_kwargs.tool_calls"))
    content = fields.get("content", "")
    if isinstance(content, list):
        content = _without_calls(content, calls)
    extras = non_empty(
        tool_calls=calls,
        function_call=first(fields, "additional_kwargs.function_call"),
        reasoning_content=first(fields, "additional_kwargs.reasoning_content"),
        **{key: fields.get(key) for key in ("name", "tool_call_id", "status")},
    )
    return {"role": fields.get("role") or _LANGCHAIN_ROLES[fields["type"]], "content": content} | extras


def _without_calls(parts: list[Json], calls: list[Json]) -> list[Json]:
    """A message's parts, less those that repeat one of the calls beside them."""
    if not (ids := {str(first(call, "id")) for call in calls} - {"None"}):
        return parts
    return [part for part in parts if str(first(part, "call_id tool_call_id id")) not in ids]


def _tool_result(part: dict[str, Json]) -> Json:
    """A `tool_result` part made from an OpenTelemetry or Vercel part that holds a tool's result."""
    keys = "response", "result", "output", "server_tool_call_response"
    content, failed = next((part[key] for key in keys if key in part), None), part.get("isError")
    match content:
        case {"type": str(kind), "value": value} if "toolCallId" in part:
            content, failed = value, kind.startswith("error")
    result = {"type": "tool_result", "tool_use_id": first(part, "id toolCallId"), "content": content}
    return result | non_empty(is_error=bool(failed))

"""Converts the messages of Pydantic AI, LlamaIndex, AutoGen and smolagents, which MLflow logs as they are."""

from ctxtrace.importers.fields import first, listed, non_empty
from ctxtrace.model import Json
from ctxtrace.values.text import as_json

_AUTOGEN_ROLES = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}
_SMOLAGENTS_ROLES = {"tool-call": "assistant", "tool-response": "user"}


def chat_messages(logged: list[Json]) -> list[Json]:
    """The messages in the Chat Completions format. Those of any other library are unchanged."""
    messages = [message for each in logged for message in _converted(each)]
    # Pydantic AI notes its instructions on each request, and sends only the latest.
    instructions = [first(each, "instructions") for each in logged if first(each, "kind") == "request"]
    if instructions and instructions[-1]:
        after_prompts = next(
            (at for at, each in enumerate(messages) if each["role"] != "system"), len(messages)
        )
        messages.insert(after_prompts, {"role": "system", "content": instructions[-1]})
    return messages


def _converted(message: Json) -> list[Json]:
    match message:
        case {"kind": "request", "parts": list(parts)}:
            return list(map(_pydantic_request_part, parts))
        case {"kind": "response", "parts": list(parts)}:
            return [{"role": "assistant", "content": list(map(_pydantic_response_part, parts))}]
        case {"role": role, "blocks": list(blocks)}:
            extra = message.get("additional_kwargs")
            kept = non_empty(**{key: first(extra, key) for key in ("tool_calls", "tool_call_id")})
            parts = [_llama_index_block(block) for block in blocks if block.get("text") != ""]
            return [{"role": role, "content": parts} | kept]
        case {"type": "FunctionExecutionResultMessage", "content": list(results)}:
            return [_result(each["call_id"], each["content"], each.get("is_error")) for each in results]
        case {"type": str(kind), "content": content} if kind in _AUTOGEN_ROLES:
            return [_autogen_message(_AUTOGEN_ROLES[kind], content)]
        case {"finish_reason": _, "content": content} if "role" not in message:
            return [_autogen_message("assistant", content)]
        case {"role": str(role)} if role in _SMOLAGENTS_ROLES:
            return [message | {"role": _SMOLAGENTS_ROLES[role]}]
    return [message]


def _result(call_id: Json, content: Json, failed: Json) -> Json:
    text = content if isinstance(content, str) else as_json(content)
    status = {"status": "error"} if failed else {}
    return {"role": "tool", "tool_call_id": call_id, "content": text} | status


def _pydantic_request_part(part: Json) -> Json:
    """A part of a Pydantic AI request as a message. A retry that names a tool is that tool's result."""
    kind, content = part["part_kind"], part.get("content")
    if part.get("tool_name"):
        return _result(part.get("tool_call_id"), content, failed=kind == "retry-prompt")
    if isinstance(content, list):
        content = [
            {"type": "text", "text": each} if isinstance(each, str) else _media(each) for each in content
        ]
    return {"role": "system" if kind == "system-prompt" else "user", "content": content}


def _media(item: Json) -> Json:
    """An item of a Pydantic AI prompt, with its `kind`, such as "image-url", as its type."""
    return item | non_empty(type=item.get("kind"))


def _pydantic_response_part(part: Json) -> Json:
    match part:
        case {"part_kind": "tool-call", "tool_name": name}:
            return {
                "type": "tool_call",
                "id": part.get("tool_call_id"),
                "name": name,
                "args": part.get("args"),
            }
        case {"part_kind": "text" | "thinking" as kind, "content": text}:
            return {"type": kind, "content": text}
    return part


def _llama_index_block(block: Json) -> Json:
    kind = block["block_type"]
    if kind == "tool_call":
        call = {"id": block.get("tool_call_id"), "name": block["tool_name"], "args": block.get("tool_kwargs")}
        return {"type": kind} | call
    return {"type": kind} | {
        key: value for key, value in block.items() if key != "block_type" and value is not None
    }


def _autogen_message(role: str, content: Json) -> Json:
    """An AutoGen message. The content of an assistant's is either text or a list of tool calls."""
    if role == "assistant" and not isinstance(content, str):
        content = [{"type": "tool_call"} | call for call in listed(content)]
    return {"role": role, "content": content}

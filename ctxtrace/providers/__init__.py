"""A message, a tool or a response in any format. Each is known by its own shape, since histories mix them."""

from ctxtrace.model import Block, Json, Outcome, Reply, Source
from ctxtrace.providers import anthropic, bedrock, blocks, gemini, openai_chat, openai_responses
from ctxtrace.providers.blocks import is_cache_point
from ctxtrace.providers.streams import Folded, fold_bytes, fold_events
from ctxtrace.values.text import as_json

_ROLE_NAMES = {
    "system": "developer",
    "user": "human",
    "assistant": "ai model bot",
    "tool": "function ipython",
}
ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in (role, *names.split())}
_SCHEMA_KEYS = {
    "parameters",
    "input_schema",
    "inputSchema",
    "functionDeclarations",
    "function_declarations",
    "toolSpec",
}


def as_message(value: Json) -> dict[str, Json] | None:
    """The value with a plain `role`, if it is a message."""
    match value:
        case {"role": str(role)} if "tools" not in value:
            return dict(value, role=ROLES.get(role.lower(), role))
        case {"type": str(role), "content": _} if role in ROLES:
            return dict(value, role=ROLES[role])
        case [str(role), content] if role in ROLES:
            return {"role": ROLES[role], "content": content}
    return None


def read_turn(value: Json, role: str) -> list[Block]:
    """One entry of a conversation. `role` is who speaks if the entry does not say."""
    if (message := as_message(value)) is None:
        parts = value["parts"] if isinstance(value, dict) and "parts" in value else value
        return [block for part in blocks.listed(parts) for block in _read_part(part, role)]
    role, content = message["role"], message.get("content", message.get("parts", message.get("text")))
    if role == "tool" and not any(map(read_item, blocks.listed(content))):
        failed = message.get("status") == "error" or message.get("is_error") is True
        return blocks.tool_result(content, message.get("tool_call_id"), message.get("name"), failed)
    spoken = [
        block for part in blocks.listed(content or message.get("refusal")) for block in _read_part(part, role)
    ]
    return openai_chat.reasoning_in(message) + spoken + openai_chat.calls_in(message)


def read_item(value: Json, role: str = "assistant") -> list[Block] | None:
    """A call, a result, reasoning or the like; None for what no format claims."""
    if not isinstance(value, dict):
        return None
    readings = (dialect.part(value, role) for dialect in (anthropic, openai_responses, bedrock, gemini))
    return next((found for found in readings if found is not None), None)


def read_tool(value: Json) -> list[Block]:
    if is_cache_point(value):
        return []
    readings = (dialect.tool(value) for dialect in (openai_chat, openai_responses, bedrock, gemini))
    return next((found for found in readings if found is not None), None) or blocks.definition(value)


def is_tool_schema(value: Json) -> bool:
    match value:
        case {"type": "function"} | {"name": str(), "description": str()}:
            return "id" not in value
    return isinstance(value, dict) and not _SCHEMA_KEYS.isdisjoint(value)


def read_reply(outcome: Outcome | None) -> Reply:
    if outcome is None:
        return Reply()
    body, partial = folded_stream(outcome.response) or (outcome.response, False)
    error = (
        outcome.error
        or _refusal(body)
        or (f"HTTP {outcome.status}" if (outcome.status or 0) >= 400 else None)
    )
    readings = (
        dialect.reply(body) for dialect in (openai_chat, openai_responses, bedrock, anthropic, gemini)
    )
    output, usage = next(filter(None, readings), (None if error else body, None))
    said = [block for item in blocks.listed(output) for block in read_turn(item, "assistant")]
    reply = Reply(said, usage, error=error, partial=partial or outcome.partial)
    match body:
        case {"id": str(reply_id)}:
            reply.id = reply_id
    match body:
        case {"model": str(model)} | {"modelVersion": str(model)}:
            reply.model = model
    return reply


def folded_stream(response: Json) -> Folded | None:
    """A dump may have been given a stream's chunks, or its text."""
    if isinstance(response, str) and response.startswith(("data:", "event:")):
        return fold_bytes(response.encode("utf-8", "backslashreplace"))
    return fold_events(response) if isinstance(response, list) else None


def _read_part(part: Json, role: str) -> list[Block]:
    if (found := read_item(part, role)) is not None:
        return found
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return blocks.said(role, text)
    if part is None or is_cache_point(part):
        return []
    name = part.get("type") if isinstance(part, dict) else None
    return blocks.media(role, part) or [
        Block(Source.OTHER, str(name or role), as_json(blocks.unmarked(part)), role)
    ]


def _refusal(body: Json) -> str | None:
    match body:
        case {"error": {"message": str(why)}} | {"error": str(why)} | {"Error": {"Message": str(why)}}:
            return why
        case {"error": dict(details)} if details:
            return as_json(details)
        case {"message": str(why)} if body.keys() <= {"message", "type", "__type", "code", "param", "object"}:
            return why
    return None

"""Writes messages and their parts in Anthropic's request format, for logs that have a format of their own."""

from ctxtrace.importers.fields import non_empty
from ctxtrace.model import Json


def message(role: str, parts: list[Json]) -> Json:
    return {"role": role, "content": parts}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def thinking(words: str) -> Json:
    return {"type": "thinking", "thinking": words}


def media(mime_type: str, data: str) -> Json:
    """An image, or else a document, from its base64 text."""
    kind = "image" if mime_type.startswith("image/") else "document"
    return {"type": kind, "source": {"type": "base64", "media_type": mime_type, "data": data}}


def tool_call(id: Json, name: Json, arguments: Json) -> Json:
    return {"type": "tool_use", "id": id, "name": name, "input": arguments or {}}


def tool_result(call_id: Json, content: Json, failed: bool = False) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content} | non_empty(is_error=failed)

"""Reads the content blocks of an Anthropic message."""

from ctxtrace.model import Block, Json, Source
from ctxtrace.providers import blocks


def read_part(value: Json, role: str) -> list[Block] | None:
    """The blocks of a content block other than text or media. None if it is not one of Anthropic's."""
    match value:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use" as kind, "name": name}:
            call = blocks.tool_call(name, value.get("input", {}), value.get("id"))
            return blocks.served(call, kind != "tool_use")
        case {"type": str(kind), "tool_use_id": call_id} if kind.endswith("tool_result"):
            content = _fetched(value.get("content"))
            result = blocks.tool_result(content, call_id, failed=bool(value.get("is_error")))
            return blocks.served(result, kind != "tool_result")
        case {"type": "thinking" | "redacted_thinking"}:
            signature = value.get("signature", value.get("data"))
            return blocks.signed(blocks.reasoning(value.get("thinking")), signature)
        case {"type": "compaction", "content": str(text)}:
            changes = blocks.objects_in(value.get("tool_changes"))
            tools = [block for change in changes for block in _tool_change(change)]
            return [Block(Source.SUMMARY, blocks.SERVER_SUMMARY, text, role), *tools]
        case {"type": "compaction"} if "content" in value or "encrypted_content" not in value:
            return []  # it failed, and changes nothing. OpenAI's has `encrypted_content` alone.
        case {"type": "fallback", "to": _}:  # marks where another model took over, and is shown to neither
            return []
        case {"type": "tool_addition" | "tool_removal"}:
            return _tool_change(value)
        case {"type": "mcp_tool_listing", "tools": list(specs)}:
            return [block for spec in specs for block in blocks.definition(spec)]
        case {"type": "document", "source": {"type": "text", "data": content} | {"content": content}}:
            return blocks.retrieved(value.get("title") or "document", content, value.get("context"))
        case {"type": "search_result", "content": list(passages)}:
            return blocks.retrieved(value.get("source") or "search result", passages)
    return None


def tools_loaded_by(message: Json) -> list[str]:
    """The names of the tools that a message refers to, in a search's result or in a `tool_addition`.

    The server shows the model the definition of each, if the request's `tools` deferred it.
    """
    references = []
    for part in blocks.objects_in(message.get("content")) if isinstance(message, dict) else ():
        match part:
            case {"type": "tool_search_tool_result", "content": {"tool_references": list(found)}}:
                references += found
            case {"type": "tool_result", "content": list(found)}:
                references += found
            case {"type": "tool_addition", "tool": tool}:
                references.append(tool)
    tools = (each for each in blocks.objects_in(references) if each.get("type") == "tool_reference")
    return [name for tool in tools if isinstance(name := tool.get("tool_name", tool.get("name")), str)]


def _tool_change(change: dict[str, Json]) -> list[Block]:
    """A tool that is added or removed in mid-conversation: its definition, or else a reference to it."""
    match change.get("tool"):
        case {"definition": dict(spec)}:
            return blocks.definition(spec, spec.get("mcp_server_name"))
        case {"name": name} | {"server_name": name}:
            return blocks.tool_change(name, change)
    return blocks.tool_change(None, change)


def _fetched(content: Json) -> Json:
    """A fetched page as the parts of a result, so that a PDF is not read as text. Other content stays."""
    match content:
        case {"type": "web_fetch_result", "content": dict(document)}:
            return [{"text": str(content.get("url") or "")}, document]
    return content

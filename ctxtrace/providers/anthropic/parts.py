"""Reads the content blocks of an Anthropic message."""

from ctxtrace.model import Block, Json, Source
from ctxtrace.providers import blocks


def read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use" as kind, "name": name}:
            call = blocks.tool_call(name, value.get("input", {}), value.get("id"))
            return blocks.served(call, kind != "tool_use")
        case {"type": str(kind), "tool_use_id": call_id} if kind.endswith("tool_result"):
            result = blocks.tool_result(value.get("content"), call_id, failed=bool(value.get("is_error")))
            return blocks.served(result, kind != "tool_result")
        case {"type": "thinking", "thinking": list(chunks)}:  # as Mistral sends it
            return blocks.reasoning("".join(str(chunk.get("text")) for chunk in blocks.objects_in(chunks)))
        case {"type": "thinking" | "redacted_thinking"}:
            signature = value.get("signature", value.get("data"))
            return blocks.signed(blocks.reasoning(value.get("thinking")), signature)
        case {"type": "compaction", "content": str(text)}:
            return [Block(Source.SUMMARY, "compaction", text, role)]
        case {"type": "compaction", "content": None}:  # a compaction that failed, and changes nothing
            return []
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return [Block(Source.RETRIEVAL, str(value.get("title") or "document"), text)]
        case {"type": "search_result", "content": list(passages)}:
            text = blocks.tool_result(passages, None)[0].text
            return [Block(Source.RETRIEVAL, str(value.get("source") or "search result"), text)]
    return None

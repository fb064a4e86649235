"""Anthropic Messages."""

from ctxtrace.model import Block, Json, Source, Usage
from ctxtrace.providers import blocks


def part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use" as kind, "name": name}:
            call = blocks.tool_call(name, value.get("input", {}), value.get("id"))
            return blocks.served(call, kind != "tool_use")
        case {"type": str(kind), "tool_use_id": call_id} if kind.endswith("tool_result"):
            result = blocks.tool_result(value.get("content"), call_id, failed=bool(value.get("is_error")))
            return blocks.served(result, kind != "tool_result")
        case {"type": "thinking", "thinking": list(chunks)}:  # as Mistral sends it
            return blocks.reasoning(
                "".join(str(chunk.get("text")) for chunk in chunks if isinstance(chunk, dict))
            )
        case {"type": "thinking" | "redacted_thinking"}:
            return blocks.signed(
                blocks.reasoning(value.get("thinking")), value.get("signature", value.get("data"))
            )
        case {"type": "compaction", "content": str(text)}:
            return [Block(Source.SUMMARY, "compaction", text, role)]
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return [Block(Source.RETRIEVAL, str(value.get("title") or "document"), text)]
        case {"type": "search_result", "content": list(passages)}:
            text = blocks.tool_result(passages, None)[0].text
            return [Block(Source.RETRIEVAL, str(value.get("source") or "search result"), text)]
    return None


def reply(body: Json) -> tuple[Json, Usage | None] | None:
    match body:
        case {"type": "message", "content": list(content)} | {"content": list(content), "usage": dict()}:
            counts = body.get("usage")
            match counts:
                # A loop on the server sums its rounds; the last round is the size of the context.
                case {"iterations": list(rounds)}:
                    own = [
                        item for item in rounds if isinstance(item, dict) and item.get("type") == "message"
                    ]
                    counts = own[-1] if own else counts
            paths = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"
            return {"role": "assistant", "content": content}, blocks.usage(counts, *paths, inclusive=False)
    return None

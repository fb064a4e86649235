"""Reads the items and the tools of the Responses API."""

from ctxtrace.model import Block, Json, Source
from ctxtrace.providers import blocks

_BOOKKEEPING = ("type", "id", "call_id", "status", "execution")


def read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "function_call" | "custom_tool_call", "name": name}:
            arguments = value.get("arguments", value.get("input", ""))
            call = blocks.tool_call(name, arguments, value.get("call_id"))
            call[0].is_async = value.get("async") is True
            return call
        case {"type": "reasoning"}:
            thoughts = blocks.objects_in(value.get("content") or value.get("summary"))
            return blocks.reasoning("\n".join(str(thought.get("text", "")) for thought in thoughts))
        case {"type": "compaction", "encrypted_content": _}:
            return blocks.withheld(Source.SUMMARY, "encrypted summary")
        case {"type": "item_reference"}:
            return blocks.withheld(Source.HISTORY, "item held by the server")
        case {"type": "additional_tools" | "mcp_list_tools", "tools": list(specs)}:
            return [block for spec in specs for block in read_tool(spec) or blocks.definition(spec)]
        case {"type": "image_generation_call"}:
            return blocks.media("assistant", value | {"type": "image"})
        case {"type": str(kind)} if kind.endswith("_output") and ("call_id" in value or "output" in value):
            content = value.get("output", _payload(value))
            call_id = value.get("call_id")
            if not call_id and kind == "local_shell_call_output":
                call_id = value.get("id")
            result = blocks.tool_result(content, call_id, failed=value.get("status") == "failed")
            return blocks.served(result, not kind.endswith("_call_output"))
        case {"type": str(kind)} if kind.endswith("_call"):
            return _built_in_call(value, value.get("name") or kind.removesuffix("_call"))
    return None


def read_tool(value: Json) -> list[Block] | None:
    match value:
        case {"type": "namespace", "tools": list(specs)}:
            return [block for spec in specs for block in blocks.definition(spec)]
        case {"type": "mcp", "server_label": label}:
            return blocks.definition(value, label)
    return None


def _built_in_call(item: dict[str, Json], name: Json) -> list[Block]:
    """The call of a built-in tool, and its result if the server ran it and put that in the same item."""
    payload, call_id = _payload(item), item.get("call_id") or item.get("id")
    results = [payload.pop(key) for key in ("output", "outputs", "results", "error") if key in payload]
    call = blocks.tool_call(name, payload.get("arguments", payload), call_id)
    if results:
        call += blocks.tool_result(results[0], call_id, failed=bool(item.get("error")))
    return blocks.served(call, not item.get("call_id") or "execution" in item)


def _payload(item: dict[str, Json]) -> dict[str, Json]:
    """The item's own fields, without its type, ids and status."""
    return {key: value for key, value in item.items() if key not in _BOOKKEEPING and value is not None}

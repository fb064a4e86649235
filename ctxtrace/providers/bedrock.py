"""Bedrock Converse."""

from ctxtrace.model import Block, Json, Source, Usage
from ctxtrace.providers import blocks


def part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"toolUse": {"name": name} as call}:
            found = blocks.tool_call(name, call.get("input", {}), call.get("toolUseId"))
            return blocks.served(found, call.get("type") == "server_tool_use")
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            found = blocks.tool_result(result.get("content"), result.get("toolUseId"), failed=failed)
            return blocks.served(found, role == "assistant")
        case {"reasoningContent": {"reasoningText": {"text": text} as thought}}:
            return blocks.signed(blocks.reasoning(text), thought.get("signature"))
        case {"reasoningContent": redacted}:
            return blocks.signed(blocks.reasoning(None), redacted)
        case {"guardContent": {"text": {"text": str(text)}}}:
            return blocks.said(role, text)
        case {"citationsContent": {"content": list(content)}}:
            return blocks.said(role, blocks.tool_result(content, None)[0].text)
        case {"document": {"source": {"text": str(text)}} as document}:
            return [Block(Source.RETRIEVAL, str(document.get("name") or "document"), text)]
    return None


def tool(value: Json) -> list[Block] | None:
    match value:
        case {"toolSpec": dict(spec)} | {"systemTool": dict(spec)}:
            return blocks.definition(spec)
    return None


def reply(body: Json) -> tuple[Json, Usage | None] | None:
    match body:
        case {"output": {"message": message}}:
            paths = "inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens"
            return message, blocks.usage(body.get("usage"), *paths, inclusive=False)
    return None

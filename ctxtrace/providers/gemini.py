"""Gemini generateContent, which takes each key in camelCase or in snake_case."""

import re

from ctxtrace.model import Block, Json, Usage
from ctxtrace.providers import blocks


def part(value: Json, role: str) -> list[Block] | None:
    match value := _camel_case(value):
        case {"functionCall": {"name": name} as call}:
            found = blocks.tool_call(name, call.get("args") or {}, call.get("id"))
            return blocks.signed(found, value.get("thoughtSignature"))
        case {"functionResponse": {"name": name} as result}:
            response = result.get("response")
            failed = isinstance(response, dict) and bool(response.get("error"))
            attached = [
                block for item in blocks.listed(result.get("parts")) for block in blocks.media("tool", item)
            ]
            return blocks.tool_result(_unwrapped(response), result.get("id"), name, failed) + attached
        case {"executableCode": {"code": code} as call}:
            return blocks.served(blocks.tool_call("code_execution", code, call.get("id")))
        case {"codeExecutionResult": dict(result)}:
            failed = result.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
            found = blocks.tool_result(result.get("output"), result.get("id"), "code_execution", failed)
            return blocks.served(found)
        case {"thought": True, "text": text}:
            return blocks.reasoning(text)
        case {"thoughtSignature": _, **rest} if not rest:
            return blocks.reasoning(None)
    return None


def tool(value: Json) -> list[Block] | None:
    match _camel_case(value):
        case {"functionDeclarations": list(specs)}:
            return [block for spec in specs for block in blocks.definition(spec)]
        case dict(built_in) if len(built_in) == 1 and built_in.keys().isdisjoint({"name", "type"}):
            return blocks.definition(value, next(iter(built_in)))
    return None


def reply(body: Json) -> tuple[Json, Usage | None] | None:
    match body := _camel_case(body):
        case {"candidates": [{"content": dict(content)}, *_]}:
            message: Json = content | {"role": "model"}
        case {"candidates": _} | {"promptFeedback": _} | {"modelVersion": _}:
            message = None
        case _:
            return None
    paths = "promptTokenCount", "cachedContentTokenCount", "", "candidatesTokenCount"
    return message, blocks.usage(_camel_case(body.get("usageMetadata")), *paths, inclusive=True)


def _unwrapped(response: Json) -> Json:
    """A response must be an object, so a tool's text comes under one customary key."""
    match response:
        case {"output": str(text)} | {"result": str(text)} | {"content": str(text)} if len(response) == 1:
            return text
    return response


def _camel_case(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {re.sub("_(.)", lambda found: found[1].upper(), key): item for key, item in value.items()}

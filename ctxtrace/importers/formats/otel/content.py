"""A model span's request and reply, in each convention that instrumentations follow."""

import json
from contextlib import suppress

from ctxtrace.importers.bodies import CONVERSATION_KEYS, has_messages, request_in
from ctxtrace.importers.fields import REDACTION_MARKERS, first, listed, parsed
from ctxtrace.importers.formats.otel import indexed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.messages import is_message, plain_message, plain_part
from ctxtrace.model import Json
from ctxtrace.values.text import as_json

_INPUT = "langfuse.observation.input gen_ai.input.messages ai.prompt.messages"
_OUTPUT = "langfuse.observation.output gen_ai.output.messages"


def request_of(span: Span) -> tuple[dict[str, Json], bool]:
    """And whether it is whole."""
    attributes = span.attributes
    wire = parsed(first(attributes, "input.value request_data gcp.vertex.agent.llm_request"))
    given = wire if first(wire, "model") and _is_wire(wire) else first(attributes, _INPUT)
    whole = bool(given) or not (span.cut or indexed.lost_the_first(attributes))
    given = (
        given
        or indexed.messages(attributes, "llm.input_messages")
        or indexed.messages(attributes, "gen_ai.prompt")
        or indexed.events(span, "system user assistant tool")
        or first(attributes, "gen_ai.prompt llm.prompts")
        or (None if first(wire, "model") and not first(wire, CONVERSATION_KEYS) else wire)
    )
    if isinstance(given := parsed(given), str) and given.startswith(('[{"', '{"')):
        given, whole = _whole_items(given), False
    body = request_in(given) if has_messages(given) or first(given, "model") else None
    body = body or {"messages": _messages(given, "user")}
    turns = listed(first(body, CONVERSATION_KEYS))
    # Langfuse's LangChain handler lists each definition as a message from a tool.
    if offered := [turn["content"] for turn in turns if _is_definition(turn)]:
        body["messages"] = turns = [turn for turn in turns if not _is_definition(turn)]
    if not first(body, "tools functions config.tools toolConfig") and (tools := offered or _tools(span)):
        body["tools"] = tools
    system = parsed(attributes.get("gen_ai.system_instructions"))
    if system and "messages" in body and "system" not in body:
        parts = list(map(plain_part, listed(system)))
        opening = first(turns[0], "content") if turns else None
        if _text(parts) != _text(opening):
            body["messages"] = [{"role": "system", "content": parts}, *turns]
    return body, whole and bool(turns) and not any(map(_is_hidden, turns))


def reply_of(span: Span) -> list[Json]:
    attributes = span.attributes
    calls = [
        plain_part(call | {"type": "tool-call"})
        for call in listed(parsed(attributes.get("ai.response.toolCalls")))
    ]
    if calls:
        text = attributes.get("ai.response.text") or ""
        return [{"role": "assistant", "content": [{"type": "text", "text": text}, *calls]}]
    given = (
        first(attributes, _OUTPUT)
        or indexed.messages(attributes, "llm.output_messages")
        or indexed.messages(attributes, "gen_ai.completion")
        or indexed.events(span, "choice")
        or first(
            attributes,
            """gen_ai.completion ai.response.text ai.response.object output.value response_data
            gcp.vertex.agent.llm_response""",
        )
    )
    match value := parsed(given):
        case (
            {"choices": [{"message": reply}, *_]}
            | {"candidates": [{"content": reply}, *_]}
            | {"generations": [[{"message": reply}, *_], *_]}
            | {"output": {"message": reply}}
            | {"output": [{"type": _}, *_] as reply}
            | {"message": {"role": _} as reply}
            | {"content": {"parts": _} as reply}
        ):
            return _messages(reply, "assistant")
    return _messages(value if any(map(_is_item, listed(value))) else given, "assistant")


def _messages(value: Json, role: str) -> list[Json]:
    match value:
        case [list(batch)] if any(map(is_message, batch)):  # LangChain's batch of one
            value = batch
        case [str(prompt)]:
            value = prompt
    if any(map(_is_item, listed(value))):
        return list(map(plain_message, listed(value)))
    return [{"role": role, "content": _text(value)}] if value else []


def _is_item(value: Json) -> bool:
    match value:
        case {"role": str()} | {"type": "reasoning"}:
            return True
    return is_message(value)


def _is_wire(body: Json) -> bool:
    """Not if the instrumentation wrote some of its messages as Python reprs."""
    turns = first(body, CONVERSATION_KEYS)
    return isinstance(turns, str) or (has_messages(body) and all(isinstance(turn, dict) for turn in turns))


def _is_definition(message: Json) -> bool:
    match message:
        case {"role": "tool", "content": {"function": {"name": _}} | {"name": _, "input_schema": _}}:
            return "tool_call_id" not in message
    return False


def _is_hidden(message: Json) -> bool:
    """With capture off, some instrumentations still give the roles."""
    if not first(message, "role") or first(message, "tool_calls function_call parts"):
        return False
    text = _text(message.get("content"))
    return text in REDACTION_MARKERS or (not text and message["role"] in ("system", "user"))


def _tools(span: Span) -> list[Json]:
    attributes = span.attributes
    pydantic = parsed(attributes.get("model_request_parameters"))
    tools = (
        listed(parsed(first(attributes, "gen_ai.tool.definitions ai.prompt.tools")))
        or [first(tool, "tool.json_schema") for tool in indexed.items(attributes, "llm.tools")]
        or [
            tool | {key: parsed(tool[key]) for key in ("parameters", "input_schema") if key in tool}
            for tool in indexed.items(attributes, "llm.request.functions")
        ]
        or [
            {"name": tool["name"], "description": tool.get("description"), "parameters": schema}
            for kind in ("function_tools", "output_tools")
            for tool in listed(first(pydantic, kind))
            for schema in [tool.get("parameters_json_schema")]
        ]
        or listed(first(parsed(attributes.get("llm.invocation_parameters")), "tools functions"))
    )
    return [tool for tool in map(parsed, tools) if isinstance(tool, dict)]


def _text(value: Json) -> str:
    match value:
        case list() if all(isinstance(part, dict) and "text" in part for part in value):
            return "\n".join(str(part["text"]) for part in value)
    return value if isinstance(value, str) else as_json(value) if value else ""


def _whole_items(text: str) -> list[Json]:
    """The messages before the place where a limit on an attribute's length cut their list."""
    items, at, decode = [], text.find("["), json.JSONDecoder().raw_decode
    with suppress(ValueError):
        while True:
            item, at = decode(text, text.index("{", at))
            items.append(item)
    return items

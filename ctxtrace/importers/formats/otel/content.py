"""Reads a model span's request and reply, in each convention that instrumentations follow."""

import json
from contextlib import suppress

from ctxtrace.importers.bodies import CONVERSATION_KEYS, has_messages, request_in
from ctxtrace.importers.fields import REDACTION_MARKERS, first, listed, parsed
from ctxtrace.importers.formats.otel import indexed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.messages import is_message, is_message_list, plain_message, plain_part
from ctxtrace.model import Json
from ctxtrace.values.text import as_json

_INPUT = "langfuse.observation.input gen_ai.input.messages ai.prompt.messages"
_OUTPUT = "langfuse.observation.output gen_ai.output.messages"
_RAW_OUTPUT = """gen_ai.completion ai.response.text ai.response.object output.value response_data
    gcp.vertex.agent.llm_response"""
TOOL_KEYS = "tools functions config.tools toolConfig"
"""The keys under which the request formats hold tool definitions, as `first` takes them."""


def request_of(span: Span) -> tuple[dict[str, Json], bool]:
    """A span's request body, and whether that is complete: no message is missing, cut or redacted.

    The body that went over the wire is preferred, if the span holds it. Otherwise one is put together from
    the attributes or events for messages, system instructions and tools.
    """
    attributes = span.attributes
    wire = parsed(first(attributes, "input.value request_data gcp.vertex.agent.llm_request"))
    logged = wire if first(wire, "model") and _is_wire(wire) else first(attributes, _INPUT)
    is_complete = bool(logged) or not (span.dropped_attributes or indexed.lacks_first_message(attributes))
    logged = (
        logged
        or indexed.messages(attributes, "llm.input_messages")
        or indexed.messages(attributes, "gen_ai.prompt")
        or indexed.events(span, "system", "user", "assistant", "tool")
        or first(attributes, "gen_ai.prompt llm.prompts")
        or (None if first(wire, "model") and not first(wire, CONVERSATION_KEYS) else wire)
    )
    logged = parsed(logged)
    if isinstance(logged, str) and logged.startswith(('[{"', '{"')):  # JSON that was cut short
        logged, is_complete = _complete_items(logged), False
    body = request_in(logged) if has_messages(logged) or first(logged, "model") else None
    body = body or {"messages": _messages(logged, "user")}
    turns = listed(first(body, CONVERSATION_KEYS))
    # Langfuse's LangChain handler lists each definition as a message from a tool.
    if definitions := [turn["content"] for turn in turns if _is_definition(turn)]:
        body["messages"] = turns = [turn for turn in turns if not _is_definition(turn)]
    if not first(body, TOOL_KEYS) and (tools := definitions or _tools(span)):
        body["tools"] = tools
    system = parsed(attributes.get("gen_ai.system_instructions"))
    if system and "messages" in body and "system" not in body:
        parts = list(map(plain_part, listed(system)))
        opening = first(turns[0], "content") if turns else None
        if _text(parts) != _text(opening):
            body["messages"] = [{"role": "system", "content": parts}, *turns]
    return body, is_complete and not span.is_abridged and bool(turns) and not any(map(_is_redacted, turns))


def reply_of(span: Span) -> list[Json]:
    """The messages of a span's reply. Empty if the span holds none."""
    attributes = span.attributes
    vercel_calls = listed(parsed(attributes.get("ai.response.toolCalls")))
    if not vercel_calls:  # Langfuse moves them to the output
        output = listed(parsed(attributes.get("langfuse.observation.output")))
        vercel_calls = [call for call in output if first(call, "toolCallId") and first(call, "toolName")]
    calls = [plain_part(call | {"type": "tool-call"}) for call in vercel_calls]
    if calls:
        text = attributes.get("ai.response.text") or ""
        return [{"role": "assistant", "content": [{"type": "text", "text": text}, *calls]}]
    logged = (
        first(attributes, _OUTPUT)
        or indexed.messages(attributes, "llm.output_messages")
        or indexed.messages(attributes, "gen_ai.completion")
        or indexed.events(span, "choice")
        or first(attributes, _RAW_OUTPUT)
    )
    match value := parsed(logged):
        case (
            {"choices": [{"message": reply}, *_]}
            | {"candidates": [{"content": reply}, *_]}
            | {"generations": [[{"message": reply}, *_], *_]}
            | {"choices": [{"text": reply}, *_]}
            | {"generations": [[{"text": reply}, *_], *_]}
            | {"output": {"message": reply}}
            | {"output": [{"type": _}, *_] as reply}
            | {"message": {"role": _} as reply}
            | {"content": {"parts": _} as reply}
        ):
            return _messages(reply, "assistant")
    return _messages(value if any(map(_is_item, listed(value))) else logged, "assistant")


def _messages(value: Json, role: str) -> list[Json]:
    """A logged value as plain messages. Text or other data becomes one message with this role."""
    match value:
        case [list(batch)] if any(map(is_message, batch)):  # LangChain's batch of one
            value = batch
        case {"args": [batch, *_]} | {"kwargs": {"messages": batch}} if is_message_list(batch):
            value = batch  # the arguments of the function that called the model
        case [str(prompt)]:
            value = prompt
    if any(map(_is_item, listed(value))):
        return list(map(plain_message, listed(value)))
    return [{"role": role, "content": _text(value)}] if value else []


def _is_item(value: Json) -> bool:
    """Whether a value is a message, anything else with a role, or a reasoning item."""
    match value:
        case {"role": str()} | {"type": "reasoning"}:
            return True
    return is_message(value)


def _is_wire(body: Json) -> bool:
    """Whether a body's conversation is as it was sent, with no message written as a Python repr."""
    turns = first(body, CONVERSATION_KEYS)
    return isinstance(turns, str) or (has_messages(body) and all(isinstance(turn, dict) for turn in turns))


def _is_definition(message: Json) -> bool:
    """Whether a message from a tool is really a tool's definition."""
    match message:
        case {"role": "tool", "content": {"function": {"name": _}} | {"name": _, "input_schema": _}}:
            return "tool_call_id" not in message
    return False


def _is_redacted(message: Json) -> bool:
    """Whether a message's text was left out or replaced. With capture off, the roles may still be logged."""
    if not first(message, "role") or first(message, "tool_calls function_call parts"):
        return False
    text = _text(message.get("content"))
    return text in REDACTION_MARKERS or (not text and message["role"] in ("system", "user"))


def _tools(span: Span) -> list[Json]:
    """The tool definitions in a span's attributes, from the first convention that has any."""
    attributes = span.attributes
    tools = (
        listed(parsed(first(attributes, "gen_ai.tool.definitions ai.prompt.tools")))
        or [first(tool, "tool.json_schema") for tool in indexed.items(attributes, "llm.tools")]
        or [
            tool | {key: parsed(tool[key]) for key in ("parameters", "input_schema") if key in tool}
            for tool in indexed.items(attributes, "llm.request.functions")
        ]
        or _pydantic_ai_tools(parsed(attributes.get("model_request_parameters")))
        or listed(first(parsed(attributes.get("llm.invocation_parameters")), "tools functions"))
    )
    return [tool for tool in map(parsed, tools) if isinstance(tool, dict)]


def _pydantic_ai_tools(parameters: Json) -> list[Json]:
    """The definitions of the function and output tools in Pydantic AI's request parameters."""
    tools = []
    for tool in listed(first(parameters, "function_tools")) + listed(first(parameters, "output_tools")):
        schema = tool.get("parameters_json_schema")
        tools.append({"name": tool["name"], "description": tool.get("description"), "parameters": schema})
    return tools


def _text(value: Json) -> str:
    """Content as text: a string as it is, text parts joined by line breaks, and anything else as JSON."""
    match value:
        case list() if all(isinstance(part, dict) and "text" in part for part in value):
            return "\n".join(str(part["text"]) for part in value)
        case str():
            return value
    return as_json(value) if value else ""


def _complete_items(text: str) -> list[Json]:
    """The messages that are still whole in a JSON list that a limit on an attribute's length cut short."""
    items, position, decode = [], text.find("["), json.JSONDecoder().raw_decode
    with suppress(ValueError):
        while True:
            item, position = decode(text, text.index("{", position))
            items.append(item)
    return items

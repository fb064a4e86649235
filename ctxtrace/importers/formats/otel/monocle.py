"""Restates Monocle's spans in the GenAI conventions.

Monocle keeps a call's content in the events `data.input` and `data.output`. It writes each message as a JSON
string such as `{"user": "Hi"}`, and leaves out much of what is not text.
"""

from ctxtrace.importers.fields import first, listed, non_empty, parsed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.messages import plain_part
from ctxtrace.model import Json
from ctxtrace.values.text import as_json

_CALL_TYPES = "inference", "inference.framework"
"""Under one of these, an `inference.modelapi` span is the same call again, without its content."""
_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")} | {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "tools": "assistant",
}


def is_call(span: Span) -> bool:
    """Whether a span is Monocle's record of a model call."""
    return span.attributes.get("span.type") in _CALL_TYPES


def translate(span: Span) -> None:
    """Add the GenAI attributes that a span of Monocle's stands for. Any other span is left alone."""
    attributes = span.attributes
    if attributes.get("span.type") == "agentic.invocation":
        attributes |= non_empty(**{"gen_ai.agent.name": attributes.get("entity.1.name")})
    if not is_call(span):
        return
    events = {event["event.name"]: event for event in span.events}
    messages = [_message(text, "user") for text in listed(first(events.get("data.input"), "input"))]
    replies = [_message(text, "assistant") for text in listed(first(events.get("data.output"), "response"))]
    counts = events.get("metadata")
    attributes |= {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": attributes.get("entity.2.name"),
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": [] if span.error else replies,  # the error's text is logged as the response
        "gen_ai.usage.input_tokens": first(counts, "prompt_tokens"),
        "gen_ai.usage.output_tokens": first(counts, "completion_tokens"),
    }
    # A tool's call or result may be left out, and always loses its id.
    span.is_abridged = any(
        each["role"] == "tool" or "tool_calls" in each or not each["content"] for each in messages
    )


def _message(text: Json, role: str) -> dict[str, Json]:
    """One of Monocle's messages. `role` is for text that names none."""
    match value := parsed(text):
        case {"tool_function": _}:
            return {"role": "assistant", "content": None, "tool_calls": [_tool_call(value)]}
        case {"call_id": id, "output": output}:
            return {"role": "tool", "tool_call_id": id, "content": output}
        case dict() if len(value) == 1 and (key := next(iter(value))) in _ROLES:
            role, text = _ROLES[key], value[key]
    calls = [_tool_call(parsed(item)) for item in listed(parsed(text))] if role == "assistant" else []
    if calls and all(calls):
        return {"role": role, "content": None, "tool_calls": calls}
    if isinstance(text, list):
        return {"role": role, "content": list(map(plain_part, text))}
    return {"role": role, "content": as_json(text) if isinstance(text, dict) else text}


def _tool_call(value: Json) -> Json:
    """A tool call in any of Monocle's spellings, or None if the value is something else."""
    name = first(value, "name" if first(value, "type") == "tool_call" else "tool_name tool_function")
    if not name:
        return None
    arguments = first(value, "tool_arguments args") or {}
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else as_json(arguments)}
    return {"id": first(value, "tool_id call_id id"), "type": "function", "function": function}

"""Messages that are spread over numbered attributes, or over a span's events."""

from ctxtrace.importers.fields import first, listed, parsed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.model import Json

_PART_TYPES = "text input_text output_text image image_url thinking tool_use tool_result".split()  # noqa: SIM905


def items(attributes: dict[str, Json], prefix: str) -> list[dict[str, Json]]:
    """The attributes under `prefix.N.`, for each N in numeric order."""
    found: dict[int, dict[str, Json]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                found.setdefault(int(number), {})[rest] = value
    return [found[number] for number in sorted(found)]


def messages(attributes: dict[str, Json], prefix: str) -> list[Json]:
    role = "user" if prefix.endswith(("prompt", "input_messages")) else "assistant"
    return [
        _message({key.removeprefix("message."): value for key, value in fields.items()}, role)
        for fields in items(attributes, prefix)
    ]


def lost_the_first(attributes: dict[str, Json]) -> bool:
    """Past its limit of 128 attributes, an SDK drops the oldest."""
    return any(
        items(attributes, prefix) and not any(key.startswith(f"{prefix}.0.") for key in attributes)
        for prefix in ("llm.input_messages", "gen_ai.prompt")
    )


def events(span: Span, kinds: str) -> list[Json]:
    """Logfire keeps them in an attribute."""
    names = {
        "gen_ai.choice" if kind == "choice" else f"gen_ai.{kind}.message": kind for kind in kinds.split()
    }
    found = []
    for event in span.events + listed(parsed(span.attributes.get("events"))):
        if kind := names.get(str(first(event, "event.name"))):
            inner = parsed(event.get("message", event))
            fields = inner if isinstance(inner, dict) else {"content": event["message"]}
            found.append(_message(fields, "assistant" if kind == "choice" else kind))
    return found


def _message(fields: dict[str, Json], role: str) -> Json:
    role = first(fields, "role") or role
    content = list(map(_part, items(fields, "contents"))) or _content(fields.get("content"))
    calls = listed(parsed(fields.get("tool_calls"))) or list(map(_call, items(fields, "tool_calls")))
    if name := first(fields, "function_call_name function_call.name"):
        arguments = first(fields, "function_call_arguments_json function_call.arguments")
        calls = [*calls, _call({"name": name, "arguments": arguments})]
    call_id = first(fields, "tool_call_id id" if role == "tool" else "tool_call_id")
    extras = {"tool_calls": calls, "tool_call_id": call_id, "name": fields.get("name")}
    message = {"role": "tool" if call_id else role, "content": content}
    return message | {key: value for key, value in extras.items() if value}


def _content(text: Json) -> Json:
    """A list of parts is written as JSON text, which a tool's own JSON must not be taken for."""
    parts = parsed(text)
    return parts if parts and isinstance(parts, list) and all(map(_is_part, parts)) else text


def _is_part(value: Json) -> bool:
    match value:
        case {"type": kind}:
            return kind in _PART_TYPES
        case {"text": _} | {"toolUse": _} | {"toolResult": _} | {"reasoningContent": _}:
            return len(value) == 1
    return False


def _part(fields: dict[str, Json]) -> Json:
    part = {key.removeprefix("message_content."): value for key, value in fields.items()}
    if first(part, "tool_call.function.name"):  # it is among the message's tool calls too
        return None
    return {"type": "text"} | part


def _call(fields: dict[str, Json]) -> Json:
    name = first(fields, "tool_call.function.name function.name name")
    arguments = first(fields, "tool_call.function.arguments function.arguments arguments") or "{}"
    function = {"name": name, "arguments": arguments}
    return {"id": first(fields, "tool_call.id id"), "type": "function", "function": function}

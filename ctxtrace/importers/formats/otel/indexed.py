"""Reads messages that are spread over events, or over attributes such as `gen_ai.prompt.0.role`."""

from ctxtrace.importers.fields import first, listed, non_empty, parsed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.model import Json

_PART_TYPES = "text input_text output_text image image_url thinking tool_use tool_result".split()  # noqa: SIM905


def items(attributes: dict[str, Json], prefix: str) -> list[dict[str, Json]]:
    """The attributes under `prefix.N.` as one dict for each N, in numeric order and without that prefix."""
    by_number: dict[int, dict[str, Json]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                by_number.setdefault(int(number), {})[rest] = value
    return [by_number[number] for number in sorted(by_number)]


def messages(attributes: dict[str, Json], prefix: str) -> list[Json]:
    """The messages in the numbered attributes under a prefix, such as `llm.input_messages`."""
    role = "user" if prefix.endswith(("prompt", "input_messages")) else "assistant"
    return [
        message_from({key.removeprefix("message."): value for key, value in fields.items()}, role)
        for fields in items(attributes, prefix)
    ]


def lacks_first_message(attributes: dict[str, Json]) -> bool:
    """Whether the numbered input messages lack number 0. Past 128 attributes, an SDK drops the oldest."""
    return any(
        items(attributes, prefix) and not any(key.startswith(f"{prefix}.0.") for key in attributes)
        for prefix in ("llm.input_messages", "gen_ai.prompt")
    )


def events(span: Span, *kinds: str) -> list[Json]:
    """The messages in a span's events of these kinds.

    "user" stands for `gen_ai.user.message` and so on, and "choice" for the reply. Logfire keeps the events in
    an attribute, which is read too.
    """
    kind_of = {"gen_ai.choice" if kind == "choice" else f"gen_ai.{kind}.message": kind for kind in kinds}
    in_events = []
    for event in span.events + listed(parsed(span.attributes.get("events"))):
        if kind := kind_of.get(str(first(event, "event.name"))):
            inner = parsed(event.get("message", event))
            fields = inner if isinstance(inner, dict) else {"content": event["message"]}
            in_events.append(message_from(fields, "assistant" if kind == "choice" else kind))
    return in_events


def message_from(fields: dict[str, Json], role: str) -> Json:
    """A Chat Completions message made from one message's fields. `role` is used if they name none."""
    role = first(fields, "role") or role
    content = list(map(_part, items(fields, "contents"))) or _content(fields.get("content"))
    calls = listed(parsed(fields.get("tool_calls"))) or list(map(_tool_call, items(fields, "tool_calls")))
    if name := first(fields, "function_call_name function_call.name"):
        arguments = first(fields, "function_call_arguments_json function_call.arguments")
        calls = [*calls, _tool_call({"name": name, "arguments": arguments})]
    call_id = first(fields, "tool_call_id id" if role == "tool" else "tool_call_id")
    extras = non_empty(tool_calls=calls, tool_call_id=call_id, name=fields.get("name"))
    return {"role": "tool" if call_id else role, "content": content} | extras


def _content(text: Json) -> Json:
    """The list of parts that a text holds as JSON. Other text, such as a tool's JSON, is unchanged."""
    parts = parsed(text)
    return parts if parts and isinstance(parts, list) and all(map(_is_part, parts)) else text


def _is_part(value: Json) -> bool:
    """Whether a value is a content part: one with a known `type`, or with one of Bedrock's keys alone."""
    match value:
        case {"type": kind}:
            return kind in _PART_TYPES
        case {"text": _} | {"toolUse": _} | {"toolResult": _} | {"reasoningContent": _}:
            return len(value) == 1
    return False


def _part(fields: dict[str, Json]) -> Json:
    """A content part made from its numbered fields. None for a tool call, which `tool_calls` also holds."""
    part = {key.removeprefix("message_content."): value for key, value in fields.items()}
    if first(part, "tool_call.function.name"):
        return None
    return {"type": "text"} | part


def _tool_call(fields: dict[str, Json]) -> Json:
    """A Chat Completions tool call made from its fields, in any convention's spelling."""
    name = first(fields, "tool_call.function.name function.name name")
    arguments = first(fields, "tool_call.function.arguments function.arguments arguments") or "{}"
    function = {"name": name, "arguments": arguments}
    return {"id": first(fields, "tool_call.id id"), "type": "function", "function": function}

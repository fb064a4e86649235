"""Puts back the content that the AWS Distro for OpenTelemetry (ADOT) takes out of a span.

ADOT moves it to one log record, `{"input": {"messages": [...]}, "output": {"messages": [...]}}`. Each message
was an attribute or an event of the span. They are sorted by role, so earlier replies land in `output`.
"""

from ctxtrace.importers.bodies import has_messages
from ctxtrace.importers.fields import first, listed, parsed
from ctxtrace.importers.formats.otel import facts, indexed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.messages import is_message_list
from ctxtrace.model import Json

_SIGNS_OF_RESPONSE = "generations choices candidates"


def holds_content(event: Json) -> bool:
    """Whether an event is ADOT's record of a span's content."""
    return isinstance(first(event, "input.messages output.messages"), list)


def translate(span: Span) -> None:
    """Add the GenAI attributes for a model span's content record, if it has one."""
    if not (event := next(filter(holds_content, span.events), None)):
        return
    inputs, outputs = (listed(first(event, f"{side}.messages")) for side in ("input", "output"))
    replies = [parsed(message.get("content")) for message in outputs]
    if any(first(reply, _SIGNS_OF_RESPONSE) for reply in replies) and not facts.kind(span):
        span.attributes["gen_ai.operation.name"] = "chat"
    if not facts.is_model_call(span):
        return
    request = next(filter(None, map(_whole_request, inputs)), None)
    reply = next((each for each in replies if first(each, _SIGNS_OF_RESPONSE) or is_message_list(each)), None)
    if not request:
        span.is_abridged = len(outputs) > 1 or any(message["role"] == "tool" for message in inputs)
    elif isinstance(request, list):  # a list of messages has its instructions in an attribute of their own
        instructions = (message["content"] for message in inputs if message["role"] == "system")
        span.attributes["gen_ai.system_instructions"] = next(instructions, None)
    span.attributes["gen_ai.input.messages"] = request or list(map(_message, inputs))
    span.attributes["gen_ai.output.messages"] = reply or list(map(_message, outputs[-1:]))


def _whole_request(message: Json) -> Json:
    """The request body or the list of messages that a message really holds, or None."""
    match value := parsed(message.get("content")):
        case {"messages": [list(batch)]} if is_message_list(batch):  # LangChain's batch of one
            return {"messages": batch}
    return value if has_messages(value) or is_message_list(value) else None


def _message(message: Json) -> Json:
    """A plain message. Its content may be the attributes of an event such as `gen_ai.user.message`."""
    content = message.get("content")
    fields = content if isinstance(content, dict) else {"content": content}
    return indexed.message_from({"content": fields.get("message")} | fields, message["role"])

"""Finds the request and the response in a model span's inputs and outputs.

MLflow logs the arguments and the result of whichever function it wraps, so each library has its own shape.
"""

from ctxtrace.importers.bodies import CONVERSATION_KEYS
from ctxtrace.importers.fields import first, listed, parsed
from ctxtrace.importers.formats.mlflow.messages import chat_messages
from ctxtrace.importers.messages import is_message_list
from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

_REPR = lazy_pattern(r"NOT_GIVEN$|<(class '|function |bound method |\S++ object )")
"""The start of what MLflow logs for an object with no JSON form, such as `<openai.Omit object at 0x7f>`."""
_USAGE = "usage body.usage llm_output.token_usage message.usage_metadata raw.usage"


def request_in(inputs: Json, attributes: dict[str, Json]) -> dict[str, Json] | None:
    """The request body that a span's inputs stand for, or None if they show no conversation."""
    body: Json
    match inputs:
        case [list(messages)] | {"args": [list(messages), *_]}:  # the first is LangChain's batch of one
            body = {"messages": messages}
        case [str(prompt)] | {"args": [str(prompt), *_]}:
            body = {"prompt": prompt}
        case list() if attributes.get("object") == "response":  # the Agents SDK logs the rest as attributes
            body = {key: attributes.get(key) for key in ("instructions", "previous_response_id", "tools")}
            body["input"] = inputs
        case list():
            body = {"messages": inputs}
        case {"body": posted}:  # Bedrock's InvokeModel
            body = parsed(posted)
        case {"prompt": {"messages": list()} as request}:  # newer DSPy
            body = request
        case _:
            body = inputs
    if not isinstance(body, dict):
        return None
    for settings in (body.get("kwargs"), attributes.get("invocation_params")):
        if isinstance(settings, dict):
            body = settings | body
    body = _without_reprs(body)
    if isinstance(body.get("config"), dict):
        body["config"] = _without_reprs(body["config"])
    if isinstance(body.get("messages"), list):
        body["messages"] = chat_messages(body["messages"])
        if not is_message_list(body["messages"]):
            return None
    return body if first(body, CONVERSATION_KEYS) else None


def response_in(outputs: Json) -> Json:
    """The response body or the messages in a span's outputs. None for a stream that was not collected."""
    match outputs:
        case {"body": dict(body)} | {"raw": {"choices": [{"message": _}, *_]} as body}:
            return body
        case {"kind": "response"} | {"blocks": list()} | {"finish_reason": _, "content": _}:
            return chat_messages([outputs])
        case {"message": {"blocks": list()} as message}:
            return chat_messages([message])
        case {"messages": list(messages)}:
            return messages
        case [{"text": _} | {"tool_calls": _} as message] if "role" not in message:  # DSPy
            return {
                "role": "assistant",
                "content": message.get("text"),
                "tool_calls": message.get("tool_calls"),
            }
        case [str(text), *_] | {"text": str(text)}:
            return text
    return None if _is_repr(outputs) else outputs


def counts_in(outputs: Json) -> Json:
    """The provider's token counts in a span's outputs, or None."""
    match outputs:
        case {"generations": [[generation, *_], *_]} if counts := first(generation, _USAGE):
            return counts
    return first(outputs, _USAGE)


def _without_reprs(arguments: dict[str, Json]) -> dict[str, Json]:
    """The arguments that were logged as data. Tools that were not come from `mlflow.chat.tools` instead."""
    return {key: value for key, value in arguments.items() if not any(map(_is_repr, listed(value)))}


def _is_repr(value: Json) -> bool:
    return isinstance(value, str) and bool(_REPR.match(value))

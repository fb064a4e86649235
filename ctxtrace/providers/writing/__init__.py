"""Writes requests, for sending a context again. `writer.py` says what each format's file provides.

This file chooses the format: the one that a request was recorded in, or one that suits a model.
"""

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Call, Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.blocks import objects_in
from ctxtrace.providers.formats import gemini_interactions
from ctxtrace.providers.streams import reply_body
from ctxtrace.providers.writing.anthropic import AnthropicWriter
from ctxtrace.providers.writing.bedrock import BedrockWriter
from ctxtrace.providers.writing.chat import ChatWriter, CohereWriter, OllamaWriter
from ctxtrace.providers.writing.gemini import GeminiWriter
from ctxtrace.providers.writing.responses import ResponsesWriter
from ctxtrace.providers.writing.writer import Object, Writer

_UNWRITTEN = {
    "DashScope": "input.messages input.prompt input.history",
    "Cohere v1": "message chat_history",
    "Mistral Agents": "agent_id inputs",
    "Gemini Interactions": "previous_interaction_id agent",
    "Bedrock InvokeModel": "inputText schemaVersion max_gen_len",
}
"""The formats that have no writer, each with the fields and keys that only its requests have."""
_SIGNS: dict[type[Writer], str] = {
    BedrockWriter: "modelId inferenceConfig toolConfig additionalModelRequestFields",
    OllamaWriter: "options keep_alive think",
    CohereWriter: "safety_mode citation_options strict_tools",
    AnthropicWriter: "system anthropic_version",
}
"""The keys that tell the formats with `messages` from OpenAI Chat."""
_ANTHROPIC_PARTS = ("tool_use", "tool_result", "redacted_thinking", "image", "document")
_ONLY_BY_RESPONSES = lazy_pattern(r"codex-|(?:gpt-|o\d)\S*-(?:codex|pro)\b")
"""OpenAI's models that its Chat API refuses, such as gpt-5-codex and o3-pro."""
_PARAMETER_GROUPS = ("config", "generationConfig", "inferenceConfig", "options")
_STEERING = lazy_pattern(r"(?i)tool|function|stop|think|reason|seed|penalty|top_?k|bias|verbosity")
"""A word in the name of a parameter that steers the reply, such as `tool_choice` or `stopSequences`."""


def writer_for_model(model: str) -> type[Writer]:
    """The format of the provider whose model this is. OpenAI Chat, which most hosts take, for any other."""
    if _ONLY_BY_RESPONSES.match(model):
        return ResponsesWriter
    own = (AnthropicWriter, GeminiWriter, BedrockWriter)
    return next((writer for writer in own if writer.host.serves(model)), ChatWriter)


def needs_responses(writer: Writer) -> bool:
    """Whether OpenAI would refuse this writer's model in its format. A gateway may convert the request."""
    return type(writer) is ChatWriter and bool(_ONLY_BY_RESPONSES.match(writer.model))


def writer_for_request(call: Call, request: Object, model: str) -> type[Writer] | None:
    """The format of a recorded request. None if it is an SDK's arguments or holds a framework's messages.

    Raises CtxtraceError for a format that cannot be written.
    """
    given = {*call.fields, *(key for key, value in request.items() if value is not None)}
    if name := _unwritten_format(given, request):
        raise CtxtraceError(f"this step is in the format of {name}, which ctxtrace can read but not send.")
    if "contents" in given:
        is_body = "config" not in given and all("parts" in each for each in objects_in(request["contents"]))
        return GeminiWriter if is_body and objects_in(request["contents"]) else None
    if "messages" not in given:
        return ResponsesWriter
    messages = request["messages"]
    if not (
        isinstance(messages, list) and all(isinstance(each, dict) and "role" in each for each in messages)
    ):
        return None
    return _by_reply(call) or _by_keys(given) or _by_context(request, model)


def sampling_in(request: Json) -> Object:
    """The `temperature` and `top_p` of a request or of named parts, wherever its format has them."""
    found: Object = {}
    for holder in (request, *map(request.get, _PARAMETER_GROUPS)):
        for key, name in (("temperature", "temperature"), ("top_p", "top_p"), ("topP", "top_p")):
            if isinstance(holder, dict) and isinstance(holder.get(key), int | float):
                found[name] = holder[key]
    return found


def lost_in_conversion(frame: Object) -> list[str]:
    """The parameters that steer a reply, and that a request written anew does not get."""
    groups = [group for group in (frame, *map(frame.get, _PARAMETER_GROUPS)) if isinstance(group, dict)]
    given = (key for group in groups for key, value in group.items() if value not in (None, [], {}, "auto"))
    return list(filter(_STEERING.search, given))


def _unwritten_format(given: set[str], request: Object) -> str | None:
    for name, signs in _UNWRITTEN.items():
        if not given.isdisjoint(signs.split()):
            return name
    steps = {str(item.get("type")) for item in objects_in(request.get("input"))}
    is_googles = given & {"generation_config", "system_instruction"} or steps & set(
        gemini_interactions.ROLE_OF_STEP
    )
    if "input" in given and is_googles:
        return "Gemini Interactions"
    if "prompt" in given and not (given & {"messages", "input"} or isinstance(request["prompt"], dict)):
        return "text completions"
    return None


def _by_reply(call: Call) -> type[Writer] | None:
    match reply_body(call):
        case {"choices": _}:
            return ChatWriter
        case {"type": "message", "stop_reason": _}:
            return AnthropicWriter
        case {"output": {"message": _}}:
            return BedrockWriter
        case {"done": bool(), "message": _}:
            return OllamaWriter
        case {"message": dict(), "finish_reason": _}:
            return CohereWriter
    return None


def _by_keys(given: set[str]) -> type[Writer] | None:
    return next((writer for writer, signs in _SIGNS.items() if not given.isdisjoint(signs.split())), None)


def _by_context(request: Object, model: str) -> type[Writer]:
    """The format that a request's tools and messages are in, or else the one that its model suggests."""
    messages, tools = request["messages"], objects_in(request.get("tools"))
    parts = [part for message in messages for part in objects_in(message.get("content"))]
    calls = [call for message in messages for call in objects_in(message.get("tool_calls"))]
    if any("type" not in part for part in parts):
        return BedrockWriter
    if any("input_schema" in tool for tool in tools):
        return AnthropicWriter
    if any(
        isinstance(each.get("arguments"), dict) for call in calls for each in objects_in(call.get("function"))
    ):
        return OllamaWriter
    if request.get("documents") or any("tool_plan" in message for message in messages):
        return CohereWriter
    is_chat = (
        calls
        or any("function" in tool for tool in tools)
        or (messages[:1] and messages[0]["role"] == "system")
    )
    is_anthropics = model.startswith("claude") or any(part["type"] in _ANTHROPIC_PARTS for part in parts)
    return AnthropicWriter if is_anthropics and not is_chat else ChatWriter

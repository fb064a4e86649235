"""Reads a message, a tool, a request's parameters or a response, in whichever format it is."""

from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from ctxtrace.model import Billing, Block, Call, Json, JsonPath, Outcome, Parameters, Reply, Run, Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers import PROVIDERS, blocks, failures, keys, refusals, shapes
from ctxtrace.providers.formats import (
    bedrock_invoke,
    cohere,
    gemini_interactions,
    langchain,
    ollama,
    openai_chat,
)
from ctxtrace.providers.formats.text_completions.chat_templates import turns_in
from ctxtrace.providers.provider import Output
from ctxtrace.providers.streams import folded_stream
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA
from ctxtrace.values.text import as_json

_ROLE_NAMES = {
    "system": "developer",
    "user": "human",
    "assistant": "ai model bot chatbot",
    "tool": "function ipython",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in (role, *names.split())}
_REASONING_TYPE = lazy_pattern(r"(?i)reasoning|thinking|thought")
"""A framework's own name for a part that holds reasoning, such as `TextReasoningContent`."""
_ERROR_KEYS = {"message", "type", "__type", "code", "param", "object"}
"""A body with a message and no other keys than these is an error."""
_TIME_KEYS = ("created", "created_at", "createTime", "create_time")
_REAL_TIMES = range(1_600_000_000, 4_000_000_000)
"""From 2020 to 2096, in seconds. A time outside these is a stand-in, such as a mock server's 0."""
FIELDS = {
    path: field
    for provider in PROVIDERS
    for layout in provider.layouts
    for path, field in layout.fields.items()
}
"""The fields that hold context in some format's layout, by their paths."""


def as_message(value: Json) -> dict[str, Json] | None:
    """A copy of a message in which `role` has its usual name. None if the value is not a message."""
    match langchain.unwrapped(value) or value:
        case {"role": str(role)} if "tools" not in value:
            return dict(value, role=_ROLES.get(role.lower(), role))
        case {"type": str(role), "content": _} as message if role in _ROLES:
            return dict(message, role=_ROLES[role])
        case {"type": str(step)} if step in gemini_interactions.ROLE_OF_STEP:
            return dict(value, role=gemini_interactions.ROLE_OF_STEP[step])
        case [str(role), content] if role in _ROLES:
            return {"role": _ROLES[role], "content": content}
    return None


def speaker_of(value: Json) -> str:
    """The name that a message gives to its speaker, as in a group chat. Empty if it gives none."""
    name = (as_message(value) or {}).get("name")
    return name if isinstance(name, str) else ""


def read_turn(value: Json, role: str) -> list[Block]:
    """The blocks of one entry of a conversation. `role` is who speaks if the entry does not say."""
    match value:  # Most messages are only a role and a text, so no format need be asked about them.
        case {"role": "system" | "user" | "assistant", "content": str(text)} if text and len(value) == 2:
            said = blocks.said(value["role"], text)
            said[0].path = ("content",)
            return said
    if inner := langchain.unwrapped(value):
        unwrapped = read_turn(inner, role)
        for block in unwrapped:
            block.path = ("data", *block.path)
        return unwrapped
    message = as_message(value)
    if message is None:
        if isinstance(value, dict) and "parts" in value:
            return _read_parts(value["parts"], role, ("parts",))
        return _read_parts(value, role, ())
    if (found := cohere.read_v1_message(message)) is not None:
        return found
    role, key = message["role"], next((key for key in ("content", "parts") if key in message), "text")
    if role == "tool" and not any(map(_is_result, blocks.listed(message.get(key)))):
        failed = message.get("status") == "error" or message.get("is_error") is True
        name = message.get("name") or message.get("tool_name")
        content = cohere.documents_as_text(message.get(key))
        result = blocks.tool_result(content, message.get("tool_call_id"), name, failed)
        return blocks.placed(result, value) + ollama.images_in(message)
    if not message.get(key):
        key = "refusal"
    spoken = _read_parts(message.get(key), role, (1,) if isinstance(value, list) else (key,))
    spoken = langchain.without_repeated_calls(spoken, message)
    thoughts = openai_chat.reasoning_in(message) or ollama.reasoning_in(message)
    attached = ollama.images_in(message) + gemini_interactions.tools_in(message)
    before = openai_chat.summaries_in(message) + thoughts + cohere.plan_in(message)
    content = spoken + attached + openai_chat.calls_in(message)
    if not content and before == thoughts:
        content = shapes.empty_message(message, bool(thoughts))
    return before + content


def read_system(value: Json) -> list[Block]:
    """The blocks of a request's system field, whatever role Gemini's instruction claims there."""
    if isinstance(value, dict) and "parts" in value:
        value = {"parts": value["parts"]}
    return read_turn(value, "system")


def read_prompt(value: Json) -> list[Block]:
    """The blocks of a request's `prompt`: plain text, or the id of a template that the server holds."""
    if isinstance(value, dict) and "id" in value:
        return blocks.withheld(Source.SYSTEM, "prompt held by the server")
    if isinstance(value, str) and (turns := turns_in(value)):
        return turns
    return read_turn(value, "user")


def read_field(path: str, value: Json) -> list[Block] | None:
    """The blocks of one item of a field that has a reader of its own. None for any other field."""
    field = FIELDS.get(path)
    return field.read(value) if field and field.read else None


def read_item(value: Json, role: str = "assistant") -> list[Block] | None:
    """The blocks of a tool call, a result, reasoning or the like. None if no format knows the value."""
    if isinstance(value, dict):
        for provider in PROVIDERS:
            if provider.read_part and (found := provider.read_part(value, role)) is not None:
                return found
    return None


def read_tool(value: Json) -> list[Block]:
    """One block for each tool that an entry of a request's tools defines."""
    if blocks.is_cache_point(value):
        return []
    for provider in PROVIDERS:
        if provider.read_tool and (found := provider.read_tool(value)):
            return found
    return blocks.definition(value)


def read_output_schema(value: Json) -> list[Block]:
    """The block for the format that a reply must have. Plain text needs none."""
    if isinstance(value, dict) and value.get("type") == "text":
        return []
    return blocks.definition(value, OUTPUT_SCHEMA)


def model_of(call: Call) -> str | None:
    """The model that a call names: in its dump, else in its request, else in its URL."""
    for name in (call.options.model, *map(call.frame.get, keys.MODEL), call.model):
        if name and isinstance(name, str):
            return name
    return None


def main_model(run: Run) -> str | None:
    """The model that most of the run's calls went to; None if no call names one."""
    uses: dict[str, int] = {}
    for call in run.calls:
        if model := call.declared("model") or model_of(call):
            uses[model] = uses.get(model, 0) + 1
    return max(uses, key=uses.__getitem__, default=None)


def read_parameters(call: Call) -> Parameters:
    """What the request asks for besides its context."""
    found = Parameters()
    for provider in PROVIDERS:
        if provider.read_parameters:
            provider.read_parameters(call, found)
    return found


def read_output(body: Json) -> Output | None:
    """The messages and the usage in a response body. None if no format knows the body."""
    return langchain.read_output(body) or next(
        filter(None, (provider.read_output(body) for provider in PROVIDERS if provider.read_output)), None
    )


def read_reply(outcome: Outcome | None) -> Reply:
    """The reply to a call. A body in no known format is read as the model's message."""
    if outcome is None:
        return Reply()
    body, partial = folded_stream(outcome.response) or (outcome.response, False)
    error = outcome.error or _error_in(body)
    status = outcome.status or failures.status_in(body)
    if not error and status and status >= HTTPStatus.BAD_REQUEST:
        error = _reason_in(body) or f"HTTP {status}"
    output = read_output(body) or Output(None if error else body, None)
    said = [block for message in blocks.listed(output.messages) for block in read_turn(message, "assistant")]
    said = [block for block in said if not block.empty]  # only a request can be refused for these
    usage = output.usage or bedrock_invoke.metered_usage(body)
    reply = Reply(said, usage, output.billing or Billing(), output.id, output.model)
    reply.partial = partial or outcome.partial
    reply.created = _time_in(body)
    reply.filled_window = refusals.filled_window(body)
    if output.sums_rounds and output.usage and any(block.served for block in said):
        reply.usage, reply.billing.rounds = None, [output.usage]  # a bill, and not the size of one context
    if error:
        reply.error, reply.error_code = error, refusals.code_in(body)
        reply.refused = failures.is_refusal(error, status, body) and not refusals.is_too_long(reply)
    match body:
        case {"id": str(reply_id)}:
            reply.id = reply_id
    match body:
        case {"model": str(model)} | {"modelVersion": str(model)}:
            reply.model = model
    return reply


def _time_in(body: Json) -> float | None:
    """When a reply was made, in seconds since 1970. Ollama and Gemini give that in ISO 8601."""
    time = next(filter(None, map(body.get, _TIME_KEYS)), None) if isinstance(body, dict) else None
    if isinstance(time, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(time)
            time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return time if isinstance(time, int | float) and _REAL_TIMES.start <= time < _REAL_TIMES.stop else None


def _is_result(part: Json) -> bool:
    """Whether a part is a whole tool result, and not the content of one, such as a search result."""
    return any(block.source is Source.TOOL_RESULTS for block in read_item(part) or ())


def _read_parts(content: Json, role: str, path: JsonPath) -> list[Block]:
    """The blocks of a message's content, which is one part or a list of them."""
    if not isinstance(content, list):
        return blocks.placed(_read_part(content, role), content, path)
    found = []
    for index, part in enumerate(content):
        found += blocks.placed(_read_part(part, role), part, (*path, index))
    return found


def _read_part(part: Json, role: str) -> list[Block]:
    """The blocks of one part. A part of an unknown type counts as `other`, with its JSON as its text."""
    if (found := read_item(part, role)) is not None:
        return found
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return blocks.said(role, text) or shapes.empty_text(part, role)
    if part is None or blocks.is_cache_point(part):
        return []
    if attached := blocks.media(role, part):
        return attached
    name = part.get("type") if isinstance(part, dict) else None
    if role == "assistant" and isinstance(name, str) and _REASONING_TYPE.search(name):
        inner = part["content"] if isinstance(part.get("content"), dict) else part
        return blocks.reasoning(inner.get("text") or inner.get("reasoning") or inner.get("content"))
    return [Block(Source.OTHER, str(name or role), as_json(blocks.unmarked(part)), role)]


def _error_in(body: Json) -> str | None:
    """The provider's reason for refusing a call. None if the body is not an error."""
    match body:
        case {"error": {"message": str(why), "metadata": {"raw": str(raw)}}}:  # OpenRouter quotes its host
            return f"{why}: {raw}"
        case {"error": {"message": str(why)}} | {"error": str(why)} | {"Error": {"Message": str(why)}}:
            return why
        case {"error": dict(details)} if details:
            return as_json(details)
        case {"message": str(why)} if {key for key in body if body[key] is not None} <= _ERROR_KEYS:
            return why
    return next(
        filter(None, (provider.read_error(body) for provider in PROVIDERS if provider.read_error)), None
    )


def _reason_in(body: Json) -> str | None:
    """The reason in a body that only its HTTP status marks as an error, such as Cohere's or Mistral's."""
    match body:
        case {"message": str(why)} | {"detail": str(why) | [{"msg": str(why)}, *_]} | {"body": str(why)}:
            return why
    return None

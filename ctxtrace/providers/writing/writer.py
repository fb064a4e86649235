"""What the writer of one request format provides, and what all of them do alike."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import ClassVar, NamedTuple

from ctxtrace.model import Json
from ctxtrace.providers.tool_schemas import as_loaded
from ctxtrace.values.text import as_json

Object = dict[str, Json]

CONTENT_KEYS = ("content", "parts", "refusal", "images", "tool_calls", "function_call")
REASONING_KEYS = (
    *("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"),
    *("thinking", "tool_plan"),  # Ollama's and Cohere's
)
"""The keys of a message that hold reasoning beside its content."""
STAND_IN = "[omitted]"
"""The text of a result or a turn that is left out, where the request needs one."""
BESIDE = "reasoning beside the content"
"""The `Item.key` of an item whose value is a message's members under `REASONING_KEYS`."""

SERVER_TOOL_KEYS = (
    *("web_search_options", "search_parameters", "enable_search", "search_options", "plugins", "preset"),
    *("mcp_servers", "container", "connectors", "enable_code_interpreter", "compound_custom"),
)
"""The parameters by which some host runs tools of its own."""
_LEFT_OUT = (
    *SERVER_TOOL_KEYS,
    # One whole reply to each call.
    *("stream_options", "background", "n"),
    # The request holds all of the context, and the server neither adds to that nor keeps it.
    *("previous_response_id", "conversation", "conversation_id", "thread", "prompt", "promptVariables"),
    *("cachedContent", "cached_content", "context_management", "diagnostics"),
    # An SDK's arguments, which a dump may hold. Some gateways take an address or a key from the body.
    *("extra_body", "extra_headers", "extra_query", "headers", "timeout", "betas", "anthropic_beta"),
    *("api_key", "api_base", "base_url", "anthropic_version"),
)


class Host(NamedTuple):
    """Where a format's requests go, in the terms of the provider's SDK."""

    key_variables: tuple[str, ...]
    url_variable: str
    url: str
    """The provider's own base URL."""
    models: str
    """A regular expression for the start of the names of its own models."""
    needs_key: bool = True
    default_port: int = 0
    """Set if the SDK takes a bare host name, as plain HTTP on this port."""

    def serves(self, model: str) -> bool:
        """Whether a model is the provider's own."""
        return bool(re.match(self.models, model))


class Item(NamedTuple):
    """One part of a message, or one entry of a conversation, in a format's own JSON."""

    value: Json
    """A string is plain text."""
    key: str = ""
    """The field of its message that holds it. Empty for an entry that stands by itself."""


@dataclass
class Message:
    """The items that are sent as one message, or as a run of entries that stand by themselves."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    items: list[Item]
    recorded: Object | None = None
    """The message that they come from, whose other fields are kept."""
    is_rearranged: bool = False
    """It is from a turn of the model's that has lost, gained or moved an item."""


class Tool(NamedTuple):
    """The definitions that are kept of one entry of a request's tools."""

    entry: Json
    specs: list[Object]


class ToolCall(NamedTuple):
    """What a call and its result both name."""

    id: str
    name: str


@dataclass
class Draft:
    """The context of a request that is to be written."""

    tools: list[Tool] = field(default_factory=list)
    system: list[Message] = field(default_factory=list)
    documents: list[Json] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


class Writer:
    """Writes requests in one format, with the parameters of a recorded one. It changes nothing in place."""

    name: ClassVar[str]
    host: ClassVar[Host]
    content_key: ClassVar[str] = "content"
    role_names: ClassVar[dict[str, str]] = {}
    """The roles that the format spells in its own way."""
    has_system_field: ClassVar[bool] = True
    has_tool_messages: ClassVar[bool] = False
    """A result is an entry by itself, and not a part of a message."""
    joins_results_and_text: ClassVar[bool] = False
    """What the user says after a result belongs in the result's message."""
    merges_neighbours: ClassVar[bool] = True
    """Two messages of one role may not follow each other, at least on some hosts."""
    needs_alternation: ClassVar[bool] = False
    """They are merged even if they were recorded apart."""
    needs_unique_ids: ClassVar[bool] = False

    def __init__(self, recorded: Object, model: str) -> None:
        """`recorded` is the request whose parameters are kept. Its context is replaced."""
        self.recorded, self.model = recorded, model
        extra = recorded.get("extra_body")
        given = recorded | extra if isinstance(extra, dict) else recorded
        self.runs_tools_by_parameter = any(given.get(key) for key in SERVER_TOOL_KEYS)
        self.frame: Object = without(given, *(key for key in _LEFT_OUT if given.get(key) is not None)) | {
            key: False for key in ("stream", "store") if key in given
        }

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        """A request for a context that came in no such request. `sampling` has `temperature` and `top_p`."""
        raise NotImplementedError

    def url(self, base: str) -> str:
        """Where to post, given a base URL as the provider's SDK takes it, with no slash at its end."""
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        """The headers of a call. `key` may be empty."""
        return {"authorization": f"Bearer {key}"} if key else {}

    def request(self, draft: Draft) -> Object:
        """The whole request."""
        raise NotImplementedError

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        """A call with these arguments. `like` is the recorded call that it replaces, or empty."""
        raise NotImplementedError

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        """A result with this text and these images. `like` is the recorded one that it replaces, or empty."""
        raise NotImplementedError

    def tool(self, spec: Object) -> Json:
        """The entry of the tools for a `name`, a `description` and `parameters`."""
        raise NotImplementedError

    def image(self, media_type: str, data: str) -> Item:
        """An image, from its base64."""
        raise NotImplementedError

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        """Whether a tool is known to be run by the application. Any other is taken for the provider's."""
        raise NotImplementedError

    def needs_server(self, part: Json) -> bool:
        """Whether a recorded part is valid only with a tool or a feature that is switched off."""
        return False

    def is_function(self, part: Json) -> bool:
        """Whether a recorded call or result is of the kind that `call` and `result` write."""
        return True

    def text_part(self, role: str, text: str) -> Json:
        """Plain text as an item of a list of parts."""
        return {"type": "text", "text": text}

    def entries(self, messages: Sequence[Message]) -> list[Json]:
        """The conversation as the request lists it."""
        return [entry for message in messages for entry in self._entries_of(message)]

    def content(self, role: str, values: list[Json], recorded: Json) -> Json:
        """A message's content: a string if that will do and it was no list, else a list of parts."""
        if not isinstance(recorded, list) and all(isinstance(value, str) for value in values):
            return "\n\n".join(values)
        return self.parts(role, values)

    def parts(self, role: str, values: list[Json]) -> list[Json]:
        """The values as a list of parts."""
        return [self.text_part(role, value) if isinstance(value, str) else value for value in values]

    def _entries_of(self, message: Message) -> Iterator[Json]:
        for is_in_message, items in groupby(message.items, key=lambda item: bool(item.key)):
            if is_in_message:
                yield self._message(message, list(items))
            else:
                yield from (item.value for item in items)

    def _message(self, message: Message, items: list[Item]) -> Object:
        """The recorded message with these items in place of its own, and its keys in the same order."""
        recorded = message.recorded or {"role": self.role_names.get(message.role, message.role)}
        values: dict[str, list[Json]] = {}
        for item in items:
            values.setdefault(item.key, []).append(item.value)
        filled: Object = {}
        for key, own in values.items():
            if key == BESIDE:
                filled |= own[0]
            elif key == self.content_key:
                filled[key] = self.content(message.role, own, recorded.get(key))
            else:
                filled[key] = own[0] if key in ("function_call", "refusal") else own
        emptied = [key for key in (*CONTENT_KEYS, *REASONING_KEYS) if recorded.get(key) and key not in filled]
        if "reasoning_content" in emptied:  # DeepSeek and Kimi want the key beside every call
            emptied.remove("reasoning_content")
            filled["reasoning_content"] = ""
        return without(recorded, *emptied) | filled


def without(value: Object, *keys: str) -> Object:
    """A copy of an object that lacks these keys."""
    return {key: item for key, item in value.items() if key not in keys}


def with_members(request: Object, **members: Json) -> Object:
    """The request with these members. An empty one is left out, unless it was recorded empty."""
    emptied = [key for key, value in members.items() if not value and request.get(key)]
    return without(request, *emptied) | {key: value for key, value in members.items() if value}


def as_object(text: str, key: str) -> Object:
    """The JSON object that a text spells. If an edit has broken that, the text under `key`."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text.strip() or "{}", parse_constant=str), dict):
            return value
    return {key: text}


def as_arguments(text: str) -> str:
    """The text of a call's arguments, made a JSON object if an edit has broken it."""
    arguments = as_object(text, "input")
    return as_json(arguments) if arguments == {"input": text} else text.strip() or "{}"


def undeferred(entry: Json) -> Json:
    """A tool that is shown from the start, since the search that would load it is switched off."""
    loaded = as_loaded(entry)
    return entry if loaded == entry else loaded


def tool_names(draft: Draft) -> set[str]:
    """The names of the tools that a draft offers."""
    return {str(spec.get("name")) for tool in draft.tools for spec in tool.specs}


def values_in(messages: Sequence[Message]) -> list[Json]:
    """The values of all the messages' items."""
    return [item.value for message in messages for item in message.items]


def with_valid_choice(request: Object, draft: Draft) -> Object:
    """The request without a `tool_choice` that needs a tool which it lacks."""
    if not draft.tools:
        return without(request, "tool_choice", "function_call", "parallel_tool_calls", "max_tool_calls")
    names = tool_names(draft)
    types = {tool.entry.get("type") for tool in draft.tools}

    def is_offered(choice: Json) -> bool:
        match choice:
            case {"name": name} | {"function": {"name": name}} | {"custom": {"name": name}}:
                return name in names and "server_label" not in choice
            case {"type": kind}:
                return kind in ("auto", "any", "none") or kind in types
        return True

    key = "function_call" if "function_call" in request else "tool_choice"
    choice: Json = request.get(key)
    match choice:
        case {"allowed_tools": {"tools": list(listed)} as allowed}:
            kept = list(filter(is_offered, listed))
            choice = kept and choice | {"allowed_tools": allowed | {"tools": kept}}
        case {"type": "allowed_tools", "tools": list(listed)}:
            kept = list(filter(is_offered, listed))
            choice = kept and choice | {"tools": kept}
        case _ if is_offered(choice):
            return request
        case _:
            choice = None
    return with_members(request, **{key: choice})

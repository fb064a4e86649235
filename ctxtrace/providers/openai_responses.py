"""OpenAI Responses, where calls, results and reasoning are items beside the messages."""

from ctxtrace.model import Block, Call, Json, Parameters, Source
from ctxtrace.providers import blocks
from ctxtrace.providers.deltas import StreamReader, append, joined_up
from ctxtrace.providers.provider import HAS_INPUT, Output, Provider, Route

_BOOKKEEPING = ("type", "id", "call_id", "status", "execution")
_ECHOED = ("tools", "instructions", "text")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# What each delta adds to: a list of the item's parts, if any, and the key.
_DELTAS = {
    "response.output_text.delta": ("content", "text"),
    "response.refusal.delta": ("content", "refusal"),
    "response.reasoning_text.delta": ("content", "text"),
    "response.reasoning_summary_text.delta": ("summary", "text"),
    "response.function_call_arguments.delta": ("", "arguments"),
    "response.mcp_call_arguments.delta": ("", "arguments"),
    "response.custom_tool_call_input.delta": ("", "input"),
    "response.code_interpreter_call_code.delta": ("", "code"),
}
_PARTS = {"response.content_part.added": "content", "response.reasoning_summary_part.added": "summary"}


def _read_parameters(call: Call, found: Parameters) -> None:
    frame = call.frame
    if "input" in call.fields:
        found.api = "responses"
    if isinstance(frame.get("max_output_tokens"), int):
        found.max_output = frame["max_output_tokens"]
    if isinstance(frame.get("previous_response_id"), str):
        found.previous_reply = frame["previous_response_id"]
    match frame.get("conversation"):
        case str(name) | {"id": str(name)}:
            found.conversation = name
    match frame.get("reasoning"):
        case {"context": "all_turns"}:
            found.keeps_reasoning = True


def can_be_continued(reply_id: str) -> bool:
    """Whether a later request can name this reply in place of sending its history."""
    return reply_id.startswith("resp")


def without_echo(response: Json) -> Json:
    """The response without its copy of the request's tools and instructions, which are stored already."""
    match response:
        case {"object": "response"}:
            return {key: value for key, value in response.items() if key not in _ECHOED}
    return response


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "function_call" | "custom_tool_call", "name": name}:
            arguments = value.get("arguments", value.get("input", ""))
            return blocks.tool_call(name, arguments, value.get("call_id"))
        case {"type": "reasoning"}:
            thoughts = blocks.objects_in(value.get("content") or value.get("summary"))
            return blocks.reasoning("\n".join(str(thought.get("text", "")) for thought in thoughts))
        case {"type": "compaction", "encrypted_content": _}:
            return blocks.withheld(Source.SUMMARY, "encrypted summary")
        case {"type": "item_reference"}:
            return blocks.withheld(Source.HISTORY, "item held by the server")
        case {"type": "additional_tools" | "mcp_list_tools", "tools": list(specs)}:
            return [block for spec in specs for block in _read_tool(spec) or blocks.definition(spec)]
        case {"type": "image_generation_call"}:
            return blocks.media("assistant", value | {"type": "image"})
        case {"type": str(kind)} if kind.endswith("_output") and ("call_id" in value or "output" in value):
            content = value.get("output", _payload(value))
            call_id = value.get("call_id")
            if not call_id and kind == "local_shell_call_output":
                call_id = value.get("id")
            result = blocks.tool_result(content, call_id, failed=value.get("status") == "failed")
            return blocks.served(result, not kind.endswith("_call_output"))
        case {"type": str(kind)} if kind.endswith("_call"):
            return _built_in_call(value, value.get("name") or kind.removesuffix("_call"))
    return None


def _read_tool(value: Json) -> list[Block] | None:
    match value:
        case {"type": "namespace", "tools": list(specs)}:
            return [block for spec in specs for block in blocks.definition(spec)]
        case {"type": "mcp", "server_label": label}:
            return blocks.definition(value, label)
    return None


def _read_output(body: Json) -> Output | None:
    match body:
        case {"output": list()} | {"object": "response"}:
            paths = "input_tokens_details.cached_tokens", "input_tokens_details.cache_write_tokens"
            counts = blocks.usage(body.get("usage"), "input_tokens", *paths, "output_tokens", inclusive=True)
            return Output(body.get("output"), counts)
    return None


def _built_in_call(item: dict[str, Json], name: Json) -> list[Block]:
    """The call of a built-in tool, and its result if the server ran it and put that in the same item."""
    payload, call_id = _payload(item), item.get("call_id") or item.get("id")
    results = [payload.pop(key) for key in ("output", "outputs", "results", "error") if key in payload]
    call = blocks.tool_call(name, payload.get("arguments", payload), call_id)
    if results:
        call += blocks.tool_result(results[0], call_id, failed=bool(item.get("error")))
    return blocks.served(call, not item.get("call_id") or "execution" in item)


def _payload(item: dict[str, Json]) -> dict[str, Json]:
    """The item's own fields, without its type, ids and status."""
    return {key: value for key, value in item.items() if key not in _BOOKKEEPING and value is not None}


class _Stream(StreamReader):
    """The last event holds the whole response. The deltas matter only if it never comes."""

    def __init__(self) -> None:
        self._response: dict[str, Json] = {}
        self._items: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return str(event.get("type")).startswith("response.")

    def add(self, event: dict[str, Json]) -> None:
        kind = event["type"]
        if kind in _DELTAS:
            parts, key = _DELTAS[kind]
            item = self._items[event["output_index"]]
            append(item[parts][event[f"{parts}_index"]] if parts else item, key, event["delta"])
        elif kind in _PARTS:
            item, parts = self._items[event["output_index"]], _PARTS[kind]
            item[parts] = item.get(parts) or []
            item[parts].append(dict(event["part"]))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._items[event["output_index"]] = joined_up(dict(event["item"]))  # a copy, to add to
        elif isinstance(event.get("response"), dict):
            self._response = event["response"]
            self.stopped = self.over = kind in _LAST_EVENTS

    def body(self) -> dict[str, Json]:
        # Some hosts leave the last event's output empty.
        output = (self.stopped and self._response.get("output")) or list(self._items.values())
        return {"object": "response", **self._response, "output": output}


PROVIDER = Provider(
    routes=[Route("responses", r"(?:/deployments/([^/]+))?/responses", HAS_INPUT)],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    read_part=_read_part,
    read_tool=_read_tool,
)

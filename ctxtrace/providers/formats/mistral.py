"""Mistral's agents and conversations. Its plain chat, and an agent's completions, are OpenAI Chat."""

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Source, Usage
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import figure
from ctxtrace.providers.deltas import StreamReader, merge, without_nulls
from ctxtrace.providers.formats.openai_chat import chat_usage
from ctxtrace.providers.provider import MESSAGES, Field, Layout, Output, Provider, Route, holding

_INPUTS = r'"inputs"\s*:\s*["\[]'
_AGENT = r'"agent_id"\s*:\s*"'
_PARAMETERS = """agent_version completion_args handoff_execution store name description metadata guardrails
    conversation_id from_entry_id tool_confirmations random_seed prediction prompt_mode"""
_ENTRY_TYPES = {
    "message.output.delta": "message.output",
    "function.call.delta": "function.call",
    "tool.execution.started": "tool.execution",
    "tool.execution.delta": "tool.execution",
    "tool.execution.done": "tool.execution",
    "agent.handoff.started": "agent.handoff",
    "agent.handoff.done": "agent.handoff",
}
"""The type of entry that each event of a stream adds to."""


def _read_parameters(call: Call, found: Parameters) -> None:
    if "inputs" not in call.fields:
        return
    found.max_output = figure(call.frame, "completion_args.max_tokens") or found.max_output
    match call.frame:
        case {"completion_args": {"tool_choice": "any" | "required"}}:
            found.must_call_tool = True
    starts = call.frame.get("model") or "agent_id" in call.fields
    if not starts and (conversation := _conversation_of(call)):
        found.conversation, found.inherits_setup = conversation, True


def _conversation_of(call: Call) -> str | None:
    """The conversation that a call adds to. Its id is in the URL, which is not stored, and in the reply."""
    replies = blocks.objects_in(call.outcome and call.outcome.response)  # the body, or a stream's events
    for holder in (call.frame, *replies[:1]):
        match holder:
            case {"conversation_id": str(name)} | {"data": {"conversation_id": str(name)}}:
                return name
    return None


def _read_agent(agent_id: Json) -> list[Block]:
    """A stand-in for an agent's instructions. An id in another form than Mistral's is only a label."""
    is_mistrals = str(agent_id).startswith(("ag_", "ag:"))
    return blocks.withheld(Source.SYSTEM, "agent held by the server") if is_mistrals else []


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "function.call", "name": name} | {"tool_call_id": _, "name": name, "arguments": _}:
            return blocks.tool_call(name, value.get("arguments", ""), value.get("tool_call_id"))
        case {"tool_call_id": call_id, "result": result}:  # the SDK lets an entry go without its type
            return blocks.tool_result(result, call_id)
        case {"type": "tool.execution", "name": name}:
            found = blocks.tool_call(name, value.get("arguments", ""), value.get("id"))
            if value.get("info"):
                found += blocks.tool_result(value["info"], value.get("id"), name)
            return blocks.served(found)
        case {"type": "agent.handoff"}:
            to = {"to": value.get("next_agent_name")}
            return blocks.served(blocks.tool_call("handoff", to, value.get("id")))
        case {"type": "thinking", "thinking": list(chunks)}:
            texts = (_citation(chunk) or chunk.get("text") or "" for chunk in blocks.objects_in(chunks))
            return blocks.reasoning("".join(map(str, texts)))
        case {"type": "reference" | "tool_reference"} if (citation := _citation(value)) is not None:
            return blocks.said(role, citation)
        case {"type": "resource", "uri": str(uri), "content": dict(chunk)}:
            return blocks.retrieved(uri, chunk)
        case {"type": "resource_link", "uri": str(uri)} if "name" not in value:  # MCP's own has a name
            return blocks.retrieved(uri, uri)
        case {"type": "tool_file"}:
            return blocks.media(role, value | {"type": "file"})
    return None


def _citation(chunk: Json) -> str | None:
    """The text for a chunk that cites a source: its title, or ids as in `[1, 2]`. None for any other."""
    match chunk:
        case {"type": "tool_reference", "tool": _, "title": str(title)}:
            return title
        case {"type": "reference", "reference_ids": list(ids)}:
            return f"[{', '.join(map(str, ids))}]"
    return None


def _read_output(body: Json) -> Output | None:
    match body:
        case {"conversation_id": str() | None as conversation, "outputs": list(entries)}:
            counts = body.get("usage")
        case _:
            return None
    usage, billing = chat_usage(counts), Billing(web_searches=figure(counts, "connectors.web_search"))
    if usage and (fetched := figure(counts, "connector_tokens")):  # what Mistral's own tools added
        usage = Usage(usage.input, usage.cached, output=figure(counts, "completion_tokens"))
        billing.rounds = [usage, Usage(fetched)]
    models = (entry.get("model") for entry in reversed(blocks.objects_in(entries)))
    model = next((name for name in models if isinstance(name, str)), None)
    return Output(entries, usage, billing, id=conversation, model=model)


class _Stream(StreamReader):
    """The events of a conversation, each of which adds to one entry of its outputs."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {"object": "conversation.response", "conversation_id": None}
        self._entries: dict[tuple[Json, ...], dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return event.get("type") in ("conversation.response.started", *_ENTRY_TYPES)

    def add(self, event: dict[str, Json]) -> None:
        if kind := _ENTRY_TYPES.get(event["type"]):
            entry = self._entries.setdefault((kind, event.get("output_index"), event.get("id")), {})
            fields = without_nulls(event) | {"type": kind}
            for key in ("output_index", "content_index"):
                fields.pop(key, None)
            if kind == "message.output":
                _add_content(entry.setdefault("content", []), fields.pop("content", ""))
                entry["role"] = "assistant"
            merge(entry, fields, ("arguments",))
        elif event["type"] == "conversation.response.started":
            self._body["conversation_id"] = event["conversation_id"]
        elif event["type"] == "conversation.response.done":
            self._body["usage"] = event.get("usage")
            self.stopped = self.over = True

    def body(self) -> dict[str, Json]:
        return self._body | {"outputs": list(self._entries.values())}


def _add_content(parts: list[Json], delta: Json) -> None:
    """Adds to a message's parts. Text and thinking continue the last part, and anything else comes whole."""
    part = {"type": "text", "text": delta} if isinstance(delta, str) else delta
    if not (parts and part["type"] == parts[-1]["type"] and part["type"] in ("text", "thinking")):
        parts.append({})
    merge(parts[-1], part, ("text",))


PROVIDER = Provider(
    routes=[
        Route("completions", "/agents/completions", holding(_AGENT, MESSAGES)),
        Route("conversations", "/v1/conversations", holding(_INPUTS, r'"(?:model|agent_id)"\s*:\s*"')),
        Route("conv restart", r"/v1/conversations/conv_\w+(?:/restart)?", holding(_INPUTS)),
    ],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    read_part=_read_part,
    layouts=[
        Layout("messages", {"agent_id": Field("system", _read_agent)}, _PARAMETERS, ("agent_id",)),
        Layout(
            "inputs",
            {"agent_id": Field("system", _read_agent), "inputs": Field("messages")},
            _PARAMETERS,
            ("agent_id", "model", "conversation_id", "completion_args", "handoff_execution"),
        ),
    ],
)

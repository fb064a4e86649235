"""Anthropic Messages, and the text completions of its older models."""

from ctxtrace.model import Block, Call, Json, Parameters, Source
from ctxtrace.providers import blocks
from ctxtrace.providers.deltas import Fragments, StreamReader, append, merge, parsed_arguments, without_nulls
from ctxtrace.providers.provider import HAS_MESSAGES, Output, Provider, Route


def _read_parameters(call: Call, found: Parameters) -> None:
    match call.frame.get("additionalModelRequestFields") or call.frame:  # the first is Claude on Bedrock
        case {"thinking": {"type": "enabled"}}:
            found.thinking = True
    if call.frame.get("thinking") == {"type": "disabled"}:
        found.thinking = False


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use" as kind, "name": name}:
            call = blocks.tool_call(name, value.get("input", {}), value.get("id"))
            return blocks.served(call, kind != "tool_use")
        case {"type": str(kind), "tool_use_id": call_id} if kind.endswith("tool_result"):
            result = blocks.tool_result(value.get("content"), call_id, failed=bool(value.get("is_error")))
            return blocks.served(result, kind != "tool_result")
        case {"type": "thinking", "thinking": list(chunks)}:  # as Mistral sends it
            return blocks.reasoning("".join(str(chunk.get("text")) for chunk in blocks.objects_in(chunks)))
        case {"type": "thinking" | "redacted_thinking"}:
            signature = value.get("signature", value.get("data"))
            return blocks.signed(blocks.reasoning(value.get("thinking")), signature)
        case {"type": "compaction", "content": str(text)}:
            return [Block(Source.SUMMARY, "compaction", text, role)]
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return [Block(Source.RETRIEVAL, str(value.get("title") or "document"), text)]
        case {"type": "search_result", "content": list(passages)}:
            text = blocks.tool_result(passages, None)[0].text
            return [Block(Source.RETRIEVAL, str(value.get("source") or "search result"), text)]
    return None


def _read_output(body: Json) -> Output | None:
    match body:
        case {"type": "message", "content": list(content)} | {"content": list(content), "usage": dict()}:
            counts = body.get("usage")
            match counts:
                # A loop on the server sums its rounds; the last round is the size of the context.
                case {"iterations": list(rounds)}:
                    for item in blocks.objects_in(rounds):
                        if item.get("type") == "message":
                            counts = item
            paths = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"
            usage = blocks.usage(counts, *paths, inclusive=False)
            return Output({"role": "assistant", "content": content}, usage)
    return None


class _MessageStream(StreamReader):
    """The events from `message_start` to `message_stop`."""

    def __init__(self) -> None:
        self._message: dict[str, Json] = {"type": "message", "role": "assistant"}
        self._usage: dict[str, Json] = {}
        self._blocks: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return event.get("type") in ("message_start", "content_block_start", "content_block_delta")

    def add(self, event: dict[str, Json]) -> None:
        match event["type"]:
            case "content_block_delta":
                _add_delta(self._blocks.setdefault(event["index"], {"type": "text"}), event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = merge({}, event["content_block"])
            case "message_start":
                self._update(event["message"])
                content = self._message.get("content") or ()
                self._blocks = {index: merge({}, block) for index, block in enumerate(content)}
            case "message_delta":
                beside = {key: value for key, value in event.items() if key not in ("type", "delta")}
                self._update(without_nulls(beside) | (event.get("delta") or {}))
                self.stopped = bool(self._message.get("stop_reason"))
            case "message_stop":
                self.stopped = self.over = True

    def body(self) -> dict[str, Json]:
        for block in self._blocks.values():
            if type(text := block.pop("partial_json", None)) is Fragments and any(text):
                block["input"] = parsed_arguments(text)
        usage = {"usage": self._usage} if self._usage else {}
        return self._message | {"content": list(self._blocks.values())} | usage

    def _update(self, fields: dict[str, Json]) -> None:
        self._message |= fields
        self._usage |= without_nulls(fields.get("usage") or {})  # running totals, never to be added up


class _CompletionStream(StreamReader):
    """The chunks of a text completion."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return "completion" in event and "stop_reason" in event

    def add(self, event: dict[str, Json]) -> None:
        if "completion" in event:
            self.stopped = bool(merge(self._body, event, ("completion",)).get("stop_reason"))

    def body(self) -> dict[str, Json]:
        return self._body


def _add_delta(block: dict[str, Json], delta: dict[str, Json]) -> None:
    """Text, thinking, arguments and citations grow. Anything else, such as a signature, comes whole."""
    for key, value in delta.items():
        if key in ("text", "thinking", "partial_json"):
            append(block, key, value)
        elif key == "citation":
            merge(block, {"citations": [value]})
        elif key != "type":
            block[key] = value


PROVIDER = Provider(
    routes=[
        Route("messages", r"/v1/messages", HAS_MESSAGES),
        Route(
            "rawPredict streamRawPredict", r"/models/(?!count-tokens:)([^/:]+):\w+", HAS_MESSAGES
        ),  # Vertex
    ],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_MessageStream, _CompletionStream],
    read_part=_read_part,
)

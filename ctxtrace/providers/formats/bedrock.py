"""Amazon Bedrock's Converse API."""

from ctxtrace.model import Billing, Block, Call, Json, Parameters
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.deltas import Fragments, StreamReader, merge, parsed_arguments
from ctxtrace.providers.provider import HAS_INPUT, Output, Provider, Route
from ctxtrace.values.walk import object_or_empty

_COUNTS = CountNames(
    "inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", includes_cache=False
)
EVENTS = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}
)


def _read_parameters(call: Call, found: Parameters) -> None:
    match call.frame:
        case {"inferenceConfig": {"maxTokens": int(limit)} | {"max_tokens": int(limit)}}:
            found.max_output = limit
    match call.frame:
        case {"toolConfig": {"toolChoice": {"any": _} | {"tool": _}}}:
            found.must_call_tool = True


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"toolUse": {"name": name} as call}:
            found = blocks.tool_call(name, call.get("input", {}), call.get("toolUseId"))
            return blocks.served(found, call.get("type") == "server_tool_use")
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            found = blocks.tool_result(result.get("content"), result.get("toolUseId"), failed=failed)
            return blocks.served(found, role == "assistant")
        case {"reasoningContent": {"reasoningText": {"text": text} as thought}}:
            return blocks.signed(blocks.reasoning(text), thought.get("signature"))
        case {"reasoningContent": redacted}:
            return blocks.signed(blocks.reasoning(None), redacted)
        case {"guardContent": {"text": {"text": str(text)}}}:
            return blocks.said(role, text)
        case {"guardContent": {"image": dict(image)}}:
            return blocks.media(role, {"image": image})
        case {"citationsContent": dict(cited)}:
            return blocks.said(role, blocks.tool_result(cited.get("content") or None, None)[0].text)
        case {"document": {"source": {"text": content} | {"content": content}} as document}:
            return blocks.retrieved(document.get("name") or "document", content, document.get("context"))
        case {"searchResult": {"content": list(passages)} as result}:
            return blocks.retrieved(result.get("source") or "search result", passages)
        case {"toolAddition": {"tool": dict(tool)}} | {"toolRemoval": {"tool": dict(tool)}}:
            return blocks.tool_change(tool.get("name") or tool.get("serverName"), value)
    return None


def _read_tool(value: Json) -> list[Block] | None:
    match value:
        case {"toolSpec": dict(spec)} | {"systemTool": dict(spec)}:
            return blocks.definition(spec)
    return None


def read_output(body: Json) -> Output | None:
    match body:
        case {"output": {"message": message}}:
            counts = object_or_empty(body.get("usage"))
            writes = blocks.objects_in(counts.get("cacheDetails"))
            for_an_hour = sum(figure(write, "inputTokens") for write in writes if write.get("ttl") == "1h")
            usage = usage_of(counts, _COUNTS, cache_write_1h=for_an_hour)
            tier = object_or_empty(body.get("serviceTier")).get("type")
            return Output(message, usage, Billing(tier=label(tier)), sums_rounds=True)
    return None


class _ConverseStream(StreamReader):
    """The events of ConverseStream, each an object with its name as the one key."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._blocks: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return any(name in event for name in ("messageStart", "contentBlockStart", "contentBlockDelta"))

    def add(self, event: dict[str, Json]) -> None:
        match event:
            case {"contentBlockDelta": {"delta": delta}} | {"contentBlockStart": {"start": delta}}:
                fields = event.get("contentBlockDelta") or event["contentBlockStart"]
                block = self._blocks.setdefault(fields.get("contentBlockIndex", 0), {})
                merge(block, _in_place(delta), ("text", "input"))
            case {"messageStop": dict(fields)} | {"metadata": dict(fields)}:
                self._body |= {key: value for key, value in fields.items() if key != "p"}  # padding
                self.stopped |= "messageStop" in event
                self.over = self.stopped and "usage" in self._body

    def body(self) -> dict[str, Json]:
        content = [_finished(block) for block in self._blocks.values()]
        return {"output": {"message": {"role": "assistant", "content": content}}} | self._body


def _in_place(delta: dict[str, Json]) -> dict[str, Json]:
    """A delta in the shape of the block that it adds to."""
    match delta:
        case {"reasoningContent": dict(thought)} if "redactedContent" not in thought:
            return {"reasoningContent": {"reasoningText": thought}}
        case {"toolResult": list(content)}:
            return {"toolResult": {"content": content}}
        case {"citation": citation}:
            return {"citations": [citation]}
    return delta


def _finished(block: dict[str, Json]) -> dict[str, Json]:
    """A streamed block in the shape that Converse gives without streaming."""
    match block:
        case {"toolUse": dict(call)}:
            given = call.get("input", {})
            return {
                "toolUse": call | {"input": parsed_arguments(given) if type(given) is Fragments else given}
            }
        case {"citations": citations}:
            content = [{"text": block.get("text", "")}]
            return {"citationsContent": {"content": content, "citations": citations}}
    return block


PROVIDER = Provider(
    routes=[
        Route("converse converse-stream", r"/model/(.+)/[\w-]+", HAS_INPUT),
    ],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[_ConverseStream],
    read_part=_read_part,
    read_tool=_read_tool,
)

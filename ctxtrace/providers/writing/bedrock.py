"""Writes requests for Amazon Bedrock's Converse API."""

from itertools import pairwise
from urllib.parse import quote

from ctxtrace.model import Json
from ctxtrace.providers.blocks import is_cache_point, listed, objects_in
from ctxtrace.providers.writing.writer import (
    STAND_IN,
    Draft,
    Host,
    Item,
    Object,
    ToolCall,
    Writer,
    as_object,
    tool_names,
    values_in,
    with_members,
    without,
)

_MAKERS = (
    "ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshot|nvidia|openai|qwen|writer"
)
_NO_TOOL = {"name": "no_tool", "description": "Does nothing.", "parameters": {"type": "object"}}
"""Offered where the history holds calls and no tool is left, since Bedrock refuses that."""


class BedrockWriter(Writer):
    """Converse, with a Bedrock API key."""

    name = "Bedrock Converse"
    host = Host(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "https://bedrock-runtime.{region}.amazonaws.com",
        rf"arn:aws[\w-]*:bedrock:|(?:[a-z-]+\.)?(?:{_MAKERS})\.(?!gguf)[a-z]",
    )
    role_names = {"tool": "user"}  # noqa: RUF012
    joins_results_and_text = True
    needs_alternation = True
    needs_unique_ids = True

    def __init__(self, recorded: Object, model: str) -> None:
        super().__init__(recorded, model)
        self._config: Object = self.frame.get("toolConfig") or {}
        contents = [message.get("content") for message in objects_in(recorded.get("messages"))]
        self._cache_points = {
            id(before): point
            for parts in (self._config.get("tools"), recorded.get("system"), *contents)
            for before, point in pairwise(listed(parts))
            if is_cache_point(point)
        }
        """Each cache point, by the `id` of the recorded part that it follows."""

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        config = {"topP" if key == "top_p" else key: value for key, value in sampling.items()}
        return with_members({}, inferenceConfig=with_members(config, maxTokens=max_output))

    def url(self, base: str) -> str:
        # Dots are escaped if the name has nothing else, since ".." would lead to another path.
        model = quote(self.model, safe="") if self.model.strip(".") else self.model.replace(".", "%2E")
        return f"{base}/model/{model}/converse"

    def request(self, draft: Draft) -> Object:
        unused = dict(self._cache_points)

        def marked(parts: list[Json]) -> list[Json]:
            return [each for part in parts for each in (part, *listed(unused.pop(id(part), None)))]

        tools = marked([tool.entry for tool in draft.tools])
        system = marked(self.parts("system", values_in(draft.system)))
        messages = [each | {"content": marked(each["content"])} for each in self.entries(draft.messages)]
        config = self._config | {"tools": tools}
        match config:
            case {"toolChoice": {"tool": {"name": name}}} if name not in tool_names(draft):
                del config["toolChoice"]
        if not tools:
            has_calls = any("toolUse" in part for message in messages for part in message["content"])
            config = {"tools": [self.tool(_NO_TOOL)]} if has_calls else {}
        frame = without(self.frame, "modelId", "model", "stream")
        if isinstance(guardrail := frame.get("guardrailConfig"), dict):
            frame["guardrailConfig"] = without(guardrail, "streamProcessingMode")
        return with_members(frame, toolConfig=config, system=system, messages=messages)

    def content(self, role: str, values: list[Json], recorded: Json) -> Json:
        parts = self.parts(role, values)
        needs_text = any("document" in part for part in parts) and not any("text" in part for part in parts)
        return [*parts, {"text": STAND_IN}] if needs_text else parts

    def text_part(self, role: str, text: str) -> Json:
        return {"text": text}

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        fields = {"toolUseId": call.id, "name": call.name, "input": as_object(arguments, "input")}
        return Item({"toolUse": like.get("toolUse", {}) | fields}, "content")

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        fields = {"toolUseId": call.id, "content": [{"text": text}, *attached]}
        return Item({"toolResult": like.get("toolResult", {}) | fields}, "content")

    def tool(self, spec: Object) -> Json:
        return {"toolSpec": without(spec, "parameters") | {"inputSchema": {"json": spec["parameters"]}}}

    def image(self, media_type: str, data: str) -> Item:
        return Item({"image": {"format": media_type.partition("/")[2], "source": {"bytes": data}}}, "content")

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        return "toolSpec" in entry

"""Writes Gemini generateContent requests. A recorded one may spell each key in camelCase or snake_case."""

import re
from urllib.parse import quote

from ctxtrace.model import Json
from ctxtrace.providers.writing.writer import (
    Draft,
    Host,
    Item,
    Object,
    Tool,
    ToolCall,
    Writer,
    as_object,
    tool_names,
    with_members,
    without,
)

NO_SIGNATURE = "skip_thought_signature_validator"
"""What Google documents as the signature of a call that the model did not make."""


class GeminiWriter(Writer):
    """The Gemini API."""

    name = "Gemini generateContent"
    host = Host(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        r"(?:models/)?gemini-",
    )
    content_key = "parts"
    role_names = {"assistant": "model", "tool": "user", "system": "user"}  # noqa: RUF012

    @classmethod
    def parameters(cls, model: str, sampling: Object, max_output: int) -> Object:
        config = {"topP" if key == "top_p" else key: value for key, value in sampling.items()}
        return with_members({}, generationConfig=with_members(config, maxOutputTokens=max_output))

    def url(self, base: str) -> str:
        model = quote(self.model.removeprefix("models/"), safe="")
        return f"{base}/v1beta/models/{model}:generateContent"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def request(self, draft: Draft) -> Object:
        frame = without(self.frame, "model", "stream")
        tools: Json = list(map(_tool_entry, draft.tools))
        if len(tools) == 1 and isinstance(frame.get("tools"), dict):
            tools = tools[0]
        system = self.entries(draft.system)
        contents = self.entries(draft.messages)
        config, generation = _spelt(frame, "toolConfig"), _spelt(frame, "generationConfig")
        members = {
            _spelt(frame, "systemInstruction"): system
            and system[0] | {"parts": [part for each in system for part in each["parts"]]},
            "contents": contents if re.search(r"gemini-[12]\b", self.model) else _signed(contents),
            "tools": tools,
            config: tools and _tool_config(frame.get(config) or {}, tool_names(draft)),
            generation: without(frame.get(generation) or {}, "candidateCount", "candidate_count"),
        }
        return with_members(frame, **members)

    def content(self, role: str, values: list[Json], recorded: Json) -> Json:
        return self.parts(role, values)

    def text_part(self, role: str, text: str) -> Json:
        return {"text": text}

    def call(self, call: ToolCall, arguments: str, like: Object) -> Item:
        fields = with_members({"name": call.name, "args": as_object(arguments, "input")}, id=call.id)
        return Item(like | {_spelt(like, "functionCall"): fields}, "parts")

    def result(self, call: ToolCall, text: str, attached: list[Json], like: Object) -> Item:
        key = _spelt(like, "functionResponse")
        match like.get(key):
            case {"response": {"output": str()} | {"result": str()} | {"content": str()} as was} if (
                len(was) == 1
            ):
                response: Object = dict.fromkeys(was, text)
            case _:
                response = as_object(text, "output")
        fields = with_members({"name": call.name, "response": response}, id=call.id, parts=attached)
        return Item(like | {key: fields}, "parts")

    def tool(self, spec: Object) -> Json:
        is_openapi = str(spec["parameters"].get("type")).isupper()  # as Google's SDK writes a schema
        schema = {"parameters" if is_openapi else "parametersJsonSchema": spec["parameters"]}
        return {"functionDeclarations": [without(spec, "parameters") | schema]}

    def image(self, media_type: str, data: str) -> Item:
        return Item({"inlineData": {"mimeType": media_type, "data": data}}, "parts")

    def is_applications_tool(self, entry: Json, spec: Object) -> bool:
        return "name" in spec and _spelt(entry, "functionDeclarations") in entry


def _spelt(holder: Object, key: str) -> str:
    """A camelCase key as the object spells it."""
    snake = re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)
    return snake if holder.get(snake) is not None else key


def _tool_entry(tool: Tool) -> Object:
    """An entry with the declarations that are kept, and none of Google's own tools."""
    key = _spelt(tool.entry, "functionDeclarations")
    names = [spec["name"] for spec in tool.specs]
    declared = {spec.get("name"): spec for spec in tool.entry[key] if isinstance(spec, dict)}
    return {key: [declared[name] for name in names]}


def _tool_config(config: Object, names: set[str]) -> Object:
    """The config without the names of missing tools. If it names no other, the model is free to choose."""
    config = without(config, _spelt(config, "includeServerSideToolInvocations"))
    key = _spelt(config, "functionCallingConfig")
    calling = config.get(key) or {}
    allowed = _spelt(calling, "allowedFunctionNames")
    if not calling.get(allowed):
        return config
    kept = [name for name in calling[allowed] if name in names]
    return config | {key: calling | {allowed: kept}} if kept else without(config, key)


def _signed(contents: list[Object]) -> list[Object]:
    """Gives a signature to each first call since the user last spoke, as Gemini 3 and later demand."""
    signed = list(contents)
    for at in reversed(range(len(contents))):
        parts = list(contents[at]["parts"])
        if contents[at].get("role") != "model" and not any(_has(part, "functionResponse") for part in parts):
            break
        first = next((index for index, part in enumerate(parts) if _has(part, "functionCall")), None)
        if first is not None and not _has(parts[first], "thoughtSignature"):
            parts[first] = without(parts[first], "thought_signature") | {"thoughtSignature": NO_SIGNATURE}
            signed[at] = contents[at] | {"parts": parts}
    return signed


def _has(part: Object, key: str) -> bool:
    return bool(part.get(_spelt(part, key)))

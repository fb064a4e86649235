"""Gemini generateContent, which takes each key in camelCase or in snake_case."""

import re
from dataclasses import replace

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Usage
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.deltas import StreamReader, joined_up, merge, without_nulls
from ctxtrace.providers.formats.gemini.partial_arguments import add_argument
from ctxtrace.providers.provider import HAS_INPUT, Output, Provider, Route

_MODEL_PATH = r"/(?:models|tunedModels|endpoints)/([^:]+):\w+"
_COUNTS = CountNames("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
_CHUNK_KEYS = frozenset({"candidates", "usageMetadata", "promptFeedback"})
_TEXT_PART_KEYS = frozenset({"text", "thought", "thoughtSignature"})
_BESIDE_CONTENT = frozenset(
    """thought thoughtSignature mediaResolution mediaProcessing partMetadata videoMetadata speechMetadata
    documentMetadata spreadsheetMetadata audioMetadata imageMetadata audioTranscription""".split()  # noqa: SIM905
)
"""The keys that stand beside a part's content. A part that has only these holds no text."""


def _read_parameters(call: Call, found: Parameters) -> None:
    if "contents" in call.fields:
        found.api = "gemini"
    match (
        call.frame.get("generationConfig") or call.frame.get("generation_config") or call.frame.get("config")
    ):
        case {"maxOutputTokens": int(limit)} | {"max_output_tokens": int(limit)}:
            found.max_output = limit
    match call.frame:
        case {"cachedContent": str(name)} | {"cached_content": str(name)}:
            found.cached_content = name


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value := without_nulls(_camel_case(value)):
        case {"functionCall": {"name": name} as call}:
            found = blocks.tool_call(name, call.get("args") or {}, call.get("id"))
            return blocks.signed(found, value.get("thoughtSignature"))
        case {"functionCall": dict(rest)}:  # more of a streamed call, which a history kept chunk by chunk
            more = _camel_case(rest).get("partialArgs")
            return blocks.served(blocks.tool_call("streamed arguments", more, None)) if more else []
        case {"functionResponse": {"name": name} as result}:
            response = result.get("response")
            failed = isinstance(response, dict) and bool(response.get("error"))
            attached = blocks.attachments(result.get("parts"))
            return blocks.tool_result(_unwrapped(response), result.get("id"), name, failed) + attached
        case {"toolCall": dict(call)} if name := _server_tool(call):
            found = blocks.tool_call(name, call.get("args") or {}, call.get("id"))
            return blocks.served(blocks.signed(found, value.get("thoughtSignature")))
        case {"toolResponse": dict(result)} if name := _server_tool(result):
            content = _unwrapped(result.get("response"))
            return blocks.served(blocks.tool_result(content, result.get("id"), name))
        case {"executableCode": dict(call)}:
            return blocks.served(blocks.tool_call("code_execution", call.get("code") or "", call.get("id")))
        case {"codeExecutionResult": dict(result)}:
            failed = result.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
            found = blocks.tool_result(result.get("output"), result.get("id"), "code_execution", failed)
            return blocks.served(found)
        case {"thought": True, "text": text}:
            return blocks.reasoning(text)
        case {"audioTranscription": {"text": str(text)}}:
            return blocks.media(role, value) + blocks.said(role, text)
        case {"thought": str()}:  # an application's own data
            return None
        case dict() if value and _BESIDE_CONTENT.issuperset(value):
            return blocks.reasoning(None) if value.get("thoughtSignature") or value.get("thought") else []
    return None


def _server_tool(fields: dict[str, Json]) -> str:
    """The name of the tool in a `toolCall` or a `toolResponse`. Empty if that is an application's data."""
    fields = _camel_case(fields)
    if "toolType" not in fields and not fields.keys() <= {"id", "toolName", "args", "response"}:
        return ""
    return str(fields.get("toolType") or fields.get("toolName") or "server tool").lower()


def _read_tool(value: Json) -> list[Block] | None:
    if not isinstance(value, dict):
        return None
    match without_nulls(_camel_case(value)):
        case {"functionDeclarations": list(specs), **others}:
            found = [block for spec in specs for block in blocks.definition(spec)]
            for name, settings in others.items():
                found += blocks.definition({name: settings}, name)
            return found
        case dict(built_in) if len(built_in) == 1 and built_in.keys().isdisjoint({"name", "type"}):
            return blocks.definition(without_nulls(value), next(iter(built_in)))
    return None


def _read_output(body: Json) -> Output | None:
    match body := _camel_case(body):
        case {"candidates": [{"content": dict(content)}, *_]}:
            message: Json = content | {"role": "model"}
        case {"candidates": _} | {"promptFeedback": _} | {"modelVersion": _}:
            message = None
        case _:
            return None
    counts = _camel_case(body.get("usageMetadata"))
    if not isinstance(counts, dict) or not (usage := _usage(counts)):
        return Output(message, None)
    tier = label(counts.get("serviceTier") or counts.get("trafficType")).removeprefix("on_demand_")
    billing = Billing(web_searches=_searches(body), tier=tier)
    if fetched := figure(counts, "toolUsePromptTokenCount"):  # what Google's own tools added
        billing.rounds = [usage, Usage(fetched)]
    return Output(message, usage, billing)


def _usage(counts: dict[str, Json]) -> Usage | None:
    """The usage, with thinking added to the output, and with the tokens of audio and images named."""

    def tokens(key: str, modality: str) -> int:
        details = (_camel_case(item) for item in blocks.objects_in(counts.get(key)))
        return sum(figure(item, "tokenCount") for item in details if item.get("modality") == modality)

    cached_audio = tokens("cacheTokensDetails", "AUDIO")
    usage = usage_of(
        counts,
        _COUNTS,
        input_audio=tokens("promptTokensDetails", "AUDIO") - cached_audio,
        cache_audio_read=cached_audio,
        output_audio=tokens("candidatesTokensDetails", "AUDIO"),
        output_image=tokens("candidatesTokensDetails", "IMAGE"),
    )
    return usage and replace(usage, output=usage.output + figure(counts, "thoughtsTokenCount"))


def _searches(body: dict[str, Json]) -> int:
    """The searches that are billed: each query from Gemini 3 on, and one for a grounded reply before that."""
    queries = set()
    for candidate in blocks.objects_in(body.get("candidates")):
        for grounding in blocks.objects_in(_camel_case(candidate).get("groundingMetadata")):
            queries |= {
                str(query) for query in blocks.listed(_camel_case(grounding).get("webSearchQueries")) if query
            }
    is_older = re.search(r"gemini-[12]\.", str(body.get("modelVersion")))
    return min(len(queries), 1) if is_older else len(queries)


def _unwrapped(response: Json) -> Json:
    """A tool's text without the object, such as `{"output": ...}`, that Gemini requires around it."""
    match response:
        case {"output": str(text)} | {"result": str(text)} | {"content": str(text)} if len(response) == 1:
            return text
    return response


def _camel_case(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {re.sub("_(.)", lambda found: found[1].upper(), key): item for key, item in value.items()}


class _Stream(StreamReader):
    """Each chunk is a whole response that holds the next parts and the usage so far."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._candidates: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return not _CHUNK_KEYS.isdisjoint(event)

    def add(self, event: dict[str, Json]) -> None:
        self._body |= without_nulls(event)
        for chunk in event.get("candidates") or ():
            candidate = self._candidates.setdefault(chunk.get("index") or 0, {})
            candidate |= {key: value for key, value in without_nulls(chunk).items() if key != "content"}
            for part in (chunk.get("content") or {}).get("parts") or ():
                content = candidate.setdefault("content", {"role": "model", "parts": []})
                _add_part(content["parts"], without_nulls(part))
        reasons = [one.get("finishReason") or one.get("finish_reason") for one in self._candidates.values()]
        self.stopped = all(reasons) if reasons else "blockReason" in self._body.get("promptFeedback", ())

    def body(self) -> dict[str, Json]:
        return self._body | ({"candidates": list(self._candidates.values())} if self._candidates else {})


def _add_part(parts: list[Json], part: dict[str, Json]) -> None:
    if part == {"text": ""}:
        return
    if isinstance(_camel_case(part).get("functionCall"), dict):
        _add_call(parts, _camel_case(part))
        return
    if not (parts and _continues(parts[-1], part)):
        parts.append({})
    merge(parts[-1], part, ("text",))


def _add_call(parts: list[Json], part: dict[str, Json]) -> None:
    """Adds a function call. One without a name is more of the last, as Vertex AI streams arguments."""
    call = without_nulls(_camel_case(part["functionCall"]))
    partials = blocks.objects_in(call.pop("partialArgs", None))
    call.pop("willContinue", None)
    whole = next((earlier for earlier in reversed(parts) if "functionCall" in earlier), None)
    if whole is None or call.get("name"):
        whole = {}
        parts.append(whole)
    merge(whole, joined_up(part | {"functionCall": call}))  # a copy, to add to
    for partial in partials:
        add_argument(whole["functionCall"].setdefault("args", {}), without_nulls(_camel_case(partial)))


def _continues(last: dict[str, Json], part: dict[str, Json]) -> bool:
    """Whether `part` is more of the last text, which ends at a signature or where a thought ends."""
    are_text = all("text" in each and _TEXT_PART_KEYS.issuperset(each) for each in (last, part))
    are_alike = bool(last.get("thought")) == bool(part.get("thought"))
    return are_text and are_alike and "thoughtSignature" not in last


PROVIDER = Provider(
    routes=[Route("generateContent streamGenerateContent", _MODEL_PATH, HAS_INPUT)],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    read_part=_read_part,
    read_tool=_read_tool,
)

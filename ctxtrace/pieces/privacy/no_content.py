"""Implements `content = false`: keeps a value's structure, and puts a stub (a size and a hash) for each text.

The providers' keys are spelled out here on purpose, and not taken from `providers/`. The tables are an
allow-list: only the keys and words in them survive, so that an unknown field cannot leak.
"""

import json
import re
from hashlib import sha256

from ctxtrace.model import Json
from ctxtrace.pieces.slots import PARAMETERS
from ctxtrace.providers.media import description, parse_description, replace_payloads
from ctxtrace.providers.streams import folded_stream

STUB = re.compile(
    r"\[not stored: (?P<characters>\d{1,12}) characters, (?P<bytes>\d{1,12}) bytes, [a-z]+-\d+\]"
)
"""What stands in for a text: `[not stored: 8 characters, 12 bytes, kqz-2137]`."""


def _in_both_cases(text: str) -> frozenset[str]:
    """The words of the text, each in camelCase and in snake_case, since Gemini takes either."""
    return frozenset(text.split()) | frozenset(re.sub("(?<=[a-z])[A-Z]", r"_\g<0>", text).lower().split())


_STRUCTURE = PARAMETERS | _in_both_cases(
    """role type status object content parts text refusal name id description message messages choices
    candidates output outputs error Error Message code tools function custom toolCalls functionCall toolCallId
    toolUseId callId isError toolUse toolResult functionResponse executableCode codeExecutionResult outcome
    functionDeclarations toolSpec systemTool thinking thought thoughtSignature signature reasoning summary
    reasoningContent reasoningText reasoningDetails encryptedContent cachePoint guardContent citationsContent
    source data bytes url detail format mediaType mimeType image imageUrl audio inputAudio video file fileData
    inlineData document finishReason stopReason promptFeedback conversation config effort
    outputText googleSearch fileSearch codeExecution urlContext serviceTier
    searchResult toolAddition toolRemoval toolCall toolResponse toolType"""
)
"""The keys of the providers' own structure. They are kept, and their values are looked into."""
_APPLICATION_DATA = _in_both_cases(
    "input args arguments response json parameters inputSchema parametersJsonSchema schema"
)
"""Keys that hold the application's own data, of any shape. Each value becomes one stub."""
_IN_MESSAGES = frozenset(
    {"images", "tool_name", "tool_plan", "tool_results", "result", "added_tools"}
) | frozenset("tool definition tool_changes to current_time execution results".split())  # noqa: SIM905
"""Keys that are kept only beside a `role`, a `type` or a call's id, since any data may have them."""
_IN_FRAMES = frozenset(
    """options think done images suffix documents preamble chat_history tool_results meta generation_id
    inputs agent_id conversation_id completion_args request_id steps errors previous_interaction_id
    inputText textGenerationConfig generation generations results completion response_metadata""".split()  # noqa: SIM905
)
"""Keys that are kept only at the top of a request or a response."""
_SERVER_EDITS = ("context_management", "input_transformations", "thread")
"""Keys at the top of a request or a response that say what the server holds, compacts or clears."""
_IN_SERVER_EDITS = frozenset(
    """type edits applied_edits keep value trigger compact_threshold exclude_tools clear_tool_inputs
    cleared_tool_uses cleared_thinking_turns path reason previous_message_id""".split()  # noqa: SIM905
)
_EDIT_WORD = re.compile(
    r"(?:clear_tool_uses|clear_thinking|compact)_20\d{6}|compaction|create|continue|all|tool_uses|input_tokens"
    r"|thinking_(?:turns|dropped)|(?:model|prefix|organization|end_user)_binding_mismatch"
    r"|messages\.\d+\.content\.\d+"
)
"""A provider's term under those keys, such as `clear_thinking_20251015` or `messages.1.content.0`."""
_USAGE = _in_both_cases("usage usageMetadata") | {"amazon-bedrock-invocationMetrics"}
_LIMITS = _in_both_cases(
    """maxOutputTokens maxTokens topP topK budgetTokens numCtx numPredict maxGenLen maxTokenCount maxNewTokens
    maxTokensToSample promptEvalCount promptEvalCachedCount evalCount promptTokenCount generationTokenCount
    inputTextTokenCount totalOutputTextTokenCount tokenCount"""
)
"""Limits and counts: the keys whose numbers are kept in a frame or a response, besides the `PARAMETERS`."""
_COHERE_COUNTS = ("tokens", "billed_units", "cached_tokens")
_LABELS = _in_both_cases(
    """role type status object outcome finishReason stopReason detail format effort reasoningEffort
    serviceTier trafficType speed ttl modality"""
)
"""Keys whose text is kept if it is made of `_LABEL_WORDS` alone."""
_LABEL_WORDS = _in_both_cases(
    """system developer user human assistant ai model bot tool tools function custom ipython message text
    input output image url audio video file document base64 use result call calls server mcp list web search
    fetch code execution interpreter bash shell local editor computer screenshot generation apply patch
    thinking redacted reasoning summary compaction item reference namespace additional refusal response chat
    completion completed incomplete failed error success ok deadline exceeded stop end turn length max tokens
    ephemeral default json schema object auto none any low medium high enabled disabled
    preview png jpeg gif webp pdf standard flex priority batch fast ultrafast
    on demand 1h 5m advisor fallback
    addition removal listing definition program approval request clock multi agent metadata read
    configuration update trigger current time reminder container upload
    thought interaction google maps
    context retrieval processing agent handoff"""
)
_TOOL_KEYS = _in_both_cases(
    "function custom toolCalls functionCall functionResponse functionDeclarations toolUse toolSpec"
)
"""Keys under which an object's `name` is a tool's."""
_SCHEMA_KEYS = _in_both_cases("parameters inputSchema")
_KNOWN_KEYS = _STRUCTURE | _APPLICATION_DATA | _LIMITS | {"page_content"}
"""Every key that may be kept."""


def stub(value: Json) -> str:
    """The `STUB` for a value, which gives its size and its hash.

    The three letters hash its first 40 bytes without digits, so that a prompt with a clock keeps its lane.
    """
    if _is_stub(value):  # `export` may be given a run that was recorded without content
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    data = text.encode("utf-8", "surrogatepass")
    opening = sha256(re.sub(rb"\d+", b"", data[:200])[:40]).digest()
    letters = "".join(chr(ord("a") + byte % 26) for byte in opening[:3])
    number = int.from_bytes(sha256(data).digest()[:6])
    return f"[not stored: {len(text)} characters, {len(data)} bytes, {letters}-{number}]"


def of_piece(value: Json, key: str = "", keep_numbers: bool = False) -> Json:
    """A piece, or the value under `key` in one, without its text. `keep_numbers` keeps numeric parameters."""
    match value:
        case None | bool() | "":
            return value
        case int() | float() if keep_numbers and (key in PARAMETERS or key in _LIMITS):
            return value
        case _ if key in _APPLICATION_DATA:
            return stub(value)
        case str() if _is_label(key, value) or parse_description(value):
            return value
        case str() if key == "images":
            return _of_image(value)
        case [str(role), content] if role in _LABEL_WORDS and not key:  # a message as a pair
            return [role, of_piece(content)]
        case list():
            return [of_piece(item, key, keep_numbers) for item in value]
        case {"call": dict(call), "outputs": outputs} if key in ("", "tool_results"):  # Cohere's result
            return {"call": of_piece(call), "outputs": stub(outputs)}
        case dict() if not value or not _KNOWN_KEYS.isdisjoint(value):
            return _of_object(value, key, keep_numbers)
    return stub(value)


def of_frame(value: Json) -> Json:
    """A frame without its text. The model, the numeric parameters, the usage and the nulls are kept."""
    if not isinstance(value, dict):
        return of_piece(value)
    kept = {}
    for key, item in value.items():
        if key in _USAGE:
            kept[key] = _of_usage(item)
        elif item is None or (key in ("model", "modelId", "modelVersion") and type(item) is str):
            kept[key] = item
        elif key == "meta" and isinstance(item, dict):
            kept[key] = {name: _of_usage(item[name]) for name in _COHERE_COUNTS if name in item}
        elif key == "parameters" and isinstance(item, dict) and "input" in value:  # DashScope's
            kept[key] = _of_object(item, key, keep_numbers=True)
        elif key in _SERVER_EDITS:
            kept[key] = _of_server_edits(item)
        elif key in _IN_FRAMES:
            kept[key] = of_piece(item, key, keep_numbers=True)
    rest = _of_object({key: item for key, item in value.items() if key not in kept}, "", keep_numbers=True)
    in_order = {key: None for key in value if key in kept or key in rest}
    return in_order | kept | rest


def of_response(value: Json) -> Json:
    """A response body without its text. The model and the usage are kept."""
    if folded := folded_stream(value):  # a stream's chunks cannot be put together once their text is gone
        value = folded.body
    if isinstance(value, list):
        return list(map(of_response, value))
    if isinstance(value, dict):  # `of_frame` would keep the key of every null, even an unknown one
        value = {key: item for key, item in value.items() if item is not None}
    return of_frame(value)


def of_options(options: dict[str, Json]) -> Json:
    """Options with stubs for the goal, the task, the constraints and whatever in `meta` is not a number."""
    hidden: dict[str, Json] = {key: stub(options[key]) for key in ("goal", "task") if options.get(key)}
    if "constraints" in options:
        hidden["constraints"] = list(map(stub, options["constraints"]))
    if "meta" in options:
        labels = options["meta"].items()
        hidden["meta"] = {key: item if isinstance(item, int | float) else stub(item) for key, item in labels}
    return options | hidden


def _of_object(value: dict[str, Json], key: str, keep_numbers: bool) -> dict[str, Json]:
    """An object without its text. Its unknown keys, values and all, become one stub under `other`."""
    is_message = not value.keys().isdisjoint(("role", "type", "tool_call_id"))
    kept = {
        name: stub(item) if name == "result" else of_piece(item, name, keep_numbers)
        for name, item in value.items()
        if name in _KNOWN_KEYS or (is_message and name in _IN_MESSAGES and item is not None)
    }
    if value.get("type") in ("message.output", "function.call") and isinstance(value.get("model"), str):
        kept["model"] = value["model"]  # only here does Mistral's reply name it
    if value.get("clear_at") == "next_user_message":
        kept["clear_at"] = value["clear_at"]
    if value.get("async") is True:
        kept["async"] = True
    if key == "reasoning" and value.get("context") in ("all_turns", "current_turn"):
        kept["context"] = value["context"]
    if "tool_name" in kept and isinstance(value["tool_name"], str):
        kept["tool_name"] = value["tool_name"]
    if isinstance(value.get("name"), str) and _names_a_tool(value, key):
        kept["name"] = value["name"]
    others = {name: item for name, item in value.items() if name not in kept and item not in (None, [])}
    if others.keys() == {"other"} and _is_stub(others["other"]):  # its text was removed before
        return kept | others
    return kept | {"other": stub(others)} if others else kept


def _of_server_edits(value: Json, key: str = "") -> Json:
    """The settings or the report of a server's edits, with their terms, numbers and names of tools kept."""
    if isinstance(value, dict):
        return {
            name: _of_server_edits(item, name) for name, item in value.items() if name in _IN_SERVER_EDITS
        }
    if isinstance(value, list):
        return [_of_server_edits(item, key) for item in value]
    if not isinstance(value, str) or key in ("exclude_tools", "clear_tool_inputs"):
        return value
    return value if _EDIT_WORD.fullmatch(value) else stub(value)


def _of_image(text: str) -> str:
    """The description of an image that is given as bare base64, as Ollama takes it."""
    part = replace_payloads({"format": "image", "base64": text}, lambda _, found: description(found))
    return str(part["base64"]) if parse_description(part["base64"]) else stub(text)


def _is_stub(value: Json) -> bool:
    return isinstance(value, str) and bool(STUB.fullmatch(value))


def _is_label(key: str, text: str) -> bool:
    """Whether a text is a provider's term, and so is kept: `tool_use`, `web_search_20250305`, `resp_a1`."""
    if key in ("id", "previous_response_id"):  # the reader follows these from reply to request
        return bool(re.fullmatch(r"resp_[A-Za-z\d]+", text))
    if key not in _LABELS:
        return False
    return _LABEL_WORDS.issuperset(re.split("[_.]", re.sub(r"_20\d{6}$", "", text.lower())))


def _names_a_tool(value: dict[str, Json], key: str) -> bool:
    """Whether the `name` of this object, which stands under `key`, is a tool's and not, say, a person's."""
    kind = value.get("type")
    return (
        key in _TOOL_KEYS
        or value.get("role") in ("tool", "function")
        or not _SCHEMA_KEYS.isdisjoint(value)
        or (
            isinstance(kind, str)
            and bool(re.search(r"(?:tool_use|[_.]call|^function|^function_result|_20\d{6})$", kind))
        )
    )


def _of_usage(usage: Json, key: str = "") -> Json:
    """Usage with its keys and numbers kept. A string becomes null, unless it is a label or a model."""
    if isinstance(usage, dict):
        return {name: _of_usage(item, name) for name, item in usage.items()}
    if isinstance(usage, list):
        return list(map(_of_usage, usage))
    if isinstance(usage, str) and key != "model" and not _is_label(key, usage):
        return None
    return usage

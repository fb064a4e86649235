"""`content = false`: a value's structure, with sizes and hashes in place of its text.

Only the keys and words listed here survive, so that a field we have never met cannot leak.
"""

import json
import re
from hashlib import sha256

from ctxtrace.model import Json
from ctxtrace.pieces.slots import PARAMETERS
from ctxtrace.values.media import described

STUB = re.compile(
    r"\[not stored: (?P<characters>\d{1,12}) characters, (?P<bytes>\d{1,12}) bytes, [a-z]+-\d+\]"
)


def _names(text: str) -> frozenset[str]:
    """Gemini takes each in either case."""
    return frozenset(text.split()) | frozenset(re.sub("(?<=[a-z])[A-Z]", r"_\g<0>", text).lower().split())


_STRUCTURE = PARAMETERS | _names(
    """role type status object content parts text refusal name id description message messages choices
    candidates output outputs error Error Message code tools function custom toolCalls functionCall toolCallId
    toolUseId callId isError toolUse toolResult functionResponse executableCode codeExecutionResult outcome
    functionDeclarations toolSpec systemTool thinking thought thoughtSignature signature reasoning summary
    reasoningContent reasoningText reasoningDetails encryptedContent cachePoint guardContent citationsContent
    source data bytes url detail format mediaType mimeType image imageUrl audio inputAudio video file fileData
    inlineData document finishReason stopReason promptFeedback conversation config effort
    googleSearch fileSearch codeExecution urlContext"""
)
_APPLICATIONS = _names(
    "input args arguments response json parameters inputSchema parametersJsonSchema schema"
)
"""The application's own data, of any shape: each becomes one stub."""
_USAGE = _names("usage usageMetadata")
_LIMITS = _names("maxOutputTokens maxTokens topP topK budgetTokens")
_LABELS = _names(
    "role type status object outcome finishReason stopReason detail format effort reasoningEffort"
)
_WORDS = _names(
    """system developer user human assistant ai model bot tool tools function custom ipython message text
    input output image url audio video file document base64 use result call calls server mcp list web search
    fetch code execution interpreter bash shell local editor computer screenshot generation apply patch
    thinking redacted reasoning summary compaction item reference namespace additional refusal response chat
    completion completed incomplete failed error success ok deadline exceeded stop end turn length max tokens
    ephemeral default json schema object auto none any low medium high enabled disabled
    preview png jpeg gif webp pdf"""
)
_NAMERS = _names(
    "function custom toolCalls functionCall functionResponse functionDeclarations toolUse toolSpec"
)
_SCHEMAS = _names("parameters inputSchema")


def stub(value: Json) -> str:
    """Its letters hash the opening without digits, so that a prompt with a clock in it keeps its lane."""
    if _is_stub(value):  # `export` may outline a run that was recorded without content
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    data = text.encode("utf-8", "surrogatepass")
    opening = sha256(re.sub(rb"\d+", b"", data[:200])[:40]).digest()
    letters = bytes(97 + byte % 26 for byte in opening[:3]).decode()
    number = int.from_bytes(sha256(data).digest()[:6])
    return f"[not stored: {len(text)} characters, {len(data)} bytes, {letters}-{number}]"


def of_piece(value: Json, key: str = "", numbers: bool = False) -> Json:
    match value:
        case None | bool() | "":
            return value
        case int() | float() if numbers and (key in PARAMETERS or key in _LIMITS):
            return value
        case _ if key in _APPLICATIONS:
            return stub(value)
        case str() if _is_label(key, value) or described(value):
            return value
        case [str(role), content] if role in _WORDS and not key:  # a message as a pair
            return [role, of_piece(content)]
        case list():
            return [of_piece(item, key, numbers) for item in value]
        case dict() if not value or any(map(_is_known, value)):
            return _members(value, key, numbers)
    return stub(value)


def of_frame(value: Json) -> Json:
    """The model, the parameters and the usage are kept."""
    if not isinstance(value, dict):
        return of_piece(value)
    kept = {
        key: _counts(item) if key in _USAGE else item
        for key, item in value.items()
        if item is None
        or key in _USAGE
        or (key in ("model", "modelId", "modelVersion") and type(item) is str)
    }
    rest = _members({key: item for key, item in value.items() if key not in kept}, "", True)
    return {key: None for key in value if key in kept or key in rest} | kept | rest


def of_response(value: Json) -> Json:
    if isinstance(value, list):  # Gemini's chunks
        return list(map(of_response, value))
    if isinstance(value, dict):  # a frame's nulls are the places of its fields, but these are not
        value = {key: item for key, item in value.items() if item is not None}
    return of_frame(value)


def of_options(options: dict[str, Json]) -> Json:
    hidden: dict[str, Json] = {key: stub(options[key]) for key in ("goal", "task") if options.get(key)}
    if "constraints" in options:
        hidden["constraints"] = list(map(stub, options["constraints"]))
    if "meta" in options:
        labels = options["meta"].items()
        hidden["meta"] = {key: item if isinstance(item, int | float) else stub(item) for key, item in labels}
    return options | hidden


def _members(value: dict[str, Json], key: str, numbers: bool) -> dict[str, Json]:
    kept = {name: of_piece(item, name, numbers) for name, item in value.items() if _is_known(name)}
    if isinstance(value.get("name"), str) and _names_a_tool(value, key):
        kept["name"] = value["name"]
    others = {name: item for name, item in value.items() if name not in kept and item not in (None, [])}
    if others.keys() == {"other"} and _is_stub(others["other"]):
        return kept | others
    return kept | {"other": stub(others)} if others else kept


def _is_stub(value: Json) -> bool:
    return isinstance(value, str) and bool(STUB.fullmatch(value))


def _is_known(key: str) -> bool:
    return key in _STRUCTURE or key in _APPLICATIONS or key in _LIMITS or key == "page_content"


def _is_label(key: str, text: str) -> bool:
    if key in ("id", "previous_response_id"):  # the reader follows these from reply to request
        return bool(re.fullmatch(r"resp_[A-Za-z\d]+", text))
    return key in _LABELS and _WORDS.issuperset(re.split("[_.]", re.sub(r"_20\d{6}$", "", text.lower())))


def _names_a_tool(value: dict[str, Json], key: str) -> bool:
    kind = value.get("type")
    return (
        key in _NAMERS
        or value.get("role") in ("tool", "function")
        or not _SCHEMAS.isdisjoint(value)
        or (isinstance(kind, str) and bool(re.search(r"(?:tool_use|_call|^function|_20\d{6})$", kind)))
    )


def _counts(usage: Json) -> Json:
    if isinstance(usage, dict):
        return {key: of_piece(item, key) if key == "type" else _counts(item) for key, item in usage.items()}
    if isinstance(usage, list):
        return list(map(_counts, usage))
    return None if isinstance(usage, str) else usage

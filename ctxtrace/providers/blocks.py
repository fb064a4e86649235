"""Makes the kinds of block that every format has. Each maker returns a list, which may be empty."""

import json
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256

from ctxtrace.model import Block, Json, JsonPath, Media, Source
from ctxtrace.providers import keys
from ctxtrace.providers.media import description, replace_payloads
from ctxtrace.values.text import as_json

SERVER_SUMMARY = "compaction"
"""The name of the block for a readable summary that the provider wrote, and not the application."""

_SOURCE_OF_ROLE = {"system": Source.SYSTEM, "user": Source.USER, "assistant": Source.HISTORY}
_MEDIA = {
    "image": "image image_url input_image computer_screenshot",
    "audio": "audio audio_url input_audio",
    "video": "video video_url input_video_reference",
    "file": """file input_file document document_url container_upload
        inlineData inline_data fileData file_data""",
}
_MEDIA_TYPES = {kind: label for label, kinds in _MEDIA.items() for kind in kinds.split()}
_LABEL_KEYS = {"type", "role", "name", *keys.IDS}
_DOCUMENT_LABELS = ("title", "name", "source", "context", "uri")
_DEEPEST_TEXT = 6
"""Keys from a piece to its text at the most, as in `content[0].toolResult.content[0].text`."""


def said(role: str, text: str) -> list[Block]:
    """Plain text in a message of this role."""
    name = "system prompt" if role == "system" else role
    return [Block(_SOURCE_OF_ROLE.get(role, Source.HISTORY), name, text, role)] if text else []


def reasoning(text: Json) -> list[Block]:
    """The model's reasoning, or a stand-in if there is no text because it came encrypted."""
    if text and isinstance(text, str):
        return [Block(Source.REASONING, "reasoning", text, "assistant")]
    return [Block(Source.REASONING, "reasoning", "[encrypted reasoning]", "assistant", opaque=True)]


def withheld(source: Source, what: str) -> list[Block]:
    """A stand-in for text that the model read and the trace does not hold."""
    return [Block(source, what, f"[{what}]", opaque=True, withheld=True)]


def definition(spec: Json, name: Json = None) -> list[Block]:
    """A tool's definition or an output schema. Without `name` it goes by its own name, or else its type."""
    spec = unmarked(spec)
    match spec:
        case {"name": str(given)} | {"type": str(given)}:
            name = name or given
    return [Block(Source.TOOLS, str(name or "tool"), as_json(spec), data=spec)]


def tool_change(name: Json, change: Json) -> list[Block]:
    """An order in a conversation to offer or withdraw a tool that is defined elsewhere."""
    return [Block(Source.TOOLS, str(name or "tool"), as_json(unmarked(change)))]


def retrieved(name: Json, content: Json, note: Json = None) -> list[Block]:
    """A document or a search result in a message: the application's note on it, its text and its images."""
    text, attached = _text_and_attachments(content)
    found = [Block(Source.RETRIEVAL, str(name), each) for each in (note, text) if each and type(each) is str]
    return found + [replace(block, source=Source.RETRIEVAL, role="") for block in attached]


def tool_call(name: Json, arguments: Json, call_id: Json) -> list[Block]:
    """A call of a tool. Its text is the arguments, which may come as JSON or as a string."""
    text = arguments if isinstance(arguments, str) else as_json(arguments)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    return [Block(Source.TOOL_CALLS, str(name), text, "assistant", data=data, call_id=str(call_id or ""))]


def tool_result(content: Json, call_id: Json, name: Json = None, failed: bool = False) -> list[Block]:
    """A tool's result as one block of text, followed by any images. It is named later, after its call."""
    text, attached = _text_and_attachments(content)
    result = Block(
        Source.TOOL_RESULTS, str(name or ""), text, "tool", call_id=str(call_id or ""), failed=failed
    )
    return [result, *attached]


def _text_and_attachments(content: Json) -> tuple[str, list[Block]]:
    """The text of a string or of a list of parts, and the images and files among them.

    Data that is not made of a provider's parts, such as a list of rows, gives its JSON as the text.
    """
    if content is None or isinstance(content, str):
        return content or "", []
    parts = [inner for part in listed(content) if not is_cache_point(part) for inner in _opened(part)]
    texts, attached, has_data = [], [], False
    for part in parts:
        if (text := _text_in(part)) is not None:
            texts.append(text)
        elif found := media("tool", part):
            attached += found
        else:
            texts.append(as_json(part))
            has_data = True
    if not parts or (has_data and not attached):
        return as_json(content), []
    return "\n".join(texts), attached


def _opened(part: Json) -> list[Json]:
    """The parts of a text document or a search result, after its title. Any other part gives itself."""
    match part:
        case {"type": "search_result", "content": list(inner)} as holder:
            pass
        case {"type": "document", "source": {"type": "text", "data": inner} | {"content": inner}} as holder:
            pass
        case {"type": "resource", "uri": _, "content": dict(inner)} as holder:  # Mistral's
            pass
        case {"searchResult": {"content": list(inner)} as holder} if len(part) == 1:
            pass
        case {"document": {"source": {"text": inner} | {"content": inner}} as holder} if len(part) == 1:
            pass
        case _:
            return [part]
    labels = [holder[key] for key in _DOCUMENT_LABELS if isinstance(holder.get(key), str)]
    return [{"text": item} if isinstance(item, str) else item for item in labels + listed(inner)]


def attachments(parts: Json) -> list[Block]:
    """The images and files among the parts of a tool's result."""
    return [block for part in listed(parts) for block in media("tool", part)]


def served(found: list[Block], by_provider: bool = True) -> list[Block]:
    """Marks whether these calls and results belong to a tool that the provider runs."""
    for block in found:
        block.served = by_provider
    return found


def signed(found: list[Block], signature: Json) -> list[Block]:
    """Marks whether these blocks came with a signature."""
    for block in found:
        block.signed = bool(signature)
    return found


def placed(found: list[Block], part: Json, path: JsonPath = ()) -> list[Block]:
    """Gives each block that was read from `part` its path. `path` leads from the piece to `part`."""
    paths = dict(_strings_in(part, path))
    for block in found:
        block.path = paths.get(block.text, path)
    return found


def _strings_in(value: Json, path: JsonPath) -> Iterator[tuple[str, JsonPath]]:
    """Each string near the top of the value that could be a block's text, with its path."""
    if isinstance(value, str):
        yield value, path
    elif isinstance(value, dict | list) and len(path) < _DEEPEST_TEXT:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _LABEL_KEYS:
                yield from _strings_in(item, (*path, key))


def media(role: str, part: Json) -> list[Block]:
    """A stand-in for an image or a file, with a digest so that a diff can tell two apart."""
    match part:
        case {"type": str(kind)} if kind in _MEDIA_TYPES:
            label = _MEDIA_TYPES[kind]
        case {"type": _}:
            return []
        case dict() if kinds := [key for key in part if key in _MEDIA_TYPES and isinstance(part[key], dict)]:
            label = _MEDIA_TYPES[kinds[0]]
        case _:
            return []
    found: list[Media] = []

    def describe(_: str, payload: Media) -> str:
        found.append(payload)
        return description(payload)

    # Described, a payload is the same whether or not it was stored.
    digest = sha256(
        json.dumps(replace_payloads(unmarked(part), describe), sort_keys=True).encode()
    ).hexdigest()[:8]
    source = Source.TOOL_RESULTS if role == "tool" else _SOURCE_OF_ROLE.get(role, Source.HISTORY)
    block = Block(source, label, f"[{label} {digest}]", role, opaque=True, media=next(iter(found), None))
    match part:
        case {"detail": "low"} | {"image_url": {"detail": "low"}}:
            block.low_detail = True
    return [block]


def unmarked(value: Json) -> Json:
    """The value without its cache marker, which the model does not read."""
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if key not in keys.CACHE_MARKERS}
    return value


def listed(value: Json) -> list[Json]:
    """The value as a list, for fields that hold one item, a list of them or null."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def objects_in(value: Json) -> list[dict[str, Json]]:
    """The JSON objects in a field that holds one item, a list of them or null."""
    return [item for item in listed(value) if isinstance(item, dict)]


def parts_at(message: dict[str, Json], key: str) -> list[tuple[JsonPath, Json]]:
    """Each item of a message's field, with its path."""
    value = message.get(key)
    if isinstance(value, list):
        return [((key, index), item) for index, item in enumerate(value)]
    return [] if value is None else [((key,), value)]


def _text_in(item: Json) -> str | None:
    """The text of one part of a tool's result. None if the part is something else."""
    match item:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "logs", "logs": str(text)}:  # of OpenAI's code interpreter
            return text
        case {"text": str(text)} if len(item) == 1:
            return text
        case {"json": value} if len(item) == 1:
            return as_json(value)
    return None


def is_cache_point(value: Json) -> bool:
    """Whether the value is Bedrock's cache marker, which is an item of its own in a list."""
    return isinstance(value, dict) and value.keys() == {"cachePoint"}

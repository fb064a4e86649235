"""The kinds of block that every format has, whatever it calls them."""

import json
from hashlib import sha256

from ctxtrace.model import Block, Json, Media, Source, Usage
from ctxtrace.values.media import description, swapped
from ctxtrace.values.text import as_json

_SOURCE_OF_ROLE = {"system": Source.SYSTEM, "user": Source.USER, "assistant": Source.HISTORY}
_MEDIA = {
    "image": "image image_url input_image computer_screenshot",
    "audio": "audio audio_url input_audio",
    "video": "video video_url",
    "file": """file input_file document document_url container_upload
        inlineData inline_data fileData file_data""",
}
_MEDIA_TYPES = {kind: label for label, kinds in _MEDIA.items() for kind in kinds.split()}
_MARKERS = ("cache_control", "prompt_cache_breakpoint")


def said(role: str, text: str) -> list[Block]:
    name = "system prompt" if role == "system" else role
    return [Block(_SOURCE_OF_ROLE.get(role, Source.HISTORY), name, text, role)] if text else []


def reasoning(text: Json) -> list[Block]:
    if text and isinstance(text, str):
        return [Block(Source.REASONING, "reasoning", text, "assistant")]
    return [Block(Source.REASONING, "reasoning", "[encrypted reasoning]", "assistant", opaque=True)]


def withheld(source: Source, what: str) -> list[Block]:
    return [Block(source, what, f"[{what}]", opaque=True, withheld=True)]


def definition(spec: Json, name: Json = None) -> list[Block]:
    spec = unmarked(spec)
    match spec:
        case {"name": str(own)} | {"type": str(own)}:
            name = name or own
    return [Block(Source.TOOLS, str(name or "tool"), as_json(spec), data=spec)]


def tool_call(name: Json, arguments: Json, call_id: Json) -> list[Block]:
    text = arguments if isinstance(arguments, str) else as_json(arguments)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    return [Block(Source.TOOL_CALLS, str(name), text, "assistant", data=data, call_id=str(call_id or ""))]


def tool_result(content: Json, call_id: Json, name: Json = None, failed: bool = False) -> list[Block]:
    """The result's text as one block, then any images. Its call names it, once the two are linked."""
    parts = [part for part in listed(content) if not is_cache_point(part)]
    texts = [text for text in map(_text_in, parts) if text is not None]
    attached = [block for part in parts for block in media("tool", part)]
    if content is None or isinstance(content, str):
        text = content or ""
    elif parts and len(texts) + len(attached) == len(parts):
        text = "\n".join(texts)
    else:
        text, attached = as_json(content), []
    result = Block(
        Source.TOOL_RESULTS, str(name or ""), text, "tool", call_id=str(call_id or ""), failed=failed
    )
    return [result, *attached]


def served(found: list[Block], by_provider: bool = True) -> list[Block]:
    for block in found:
        block.served = by_provider
    return found


def signed(found: list[Block], signature: Json) -> list[Block]:
    for block in found:
        block.signed = bool(signature)
    return found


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
    digest = sha256(json.dumps(swapped(unmarked(part), describe), sort_keys=True).encode()).hexdigest()[:8]
    source = Source.TOOL_RESULTS if role == "tool" else _SOURCE_OF_ROLE.get(role, Source.HISTORY)
    block = Block(source, label, f"[{label} {digest}]", role, opaque=True, media=next(iter(found), None))
    match part:
        case {"detail": "low"} | {"image_url": {"detail": "low"}}:
            block.low_detail = True
    return [block]


def usage(
    counts: Json, input: str, cached: str, written: str, output: str, *, inclusive: bool
) -> Usage | None:
    """Figures by dotted path. `inclusive` says whether the format's input already holds the cached tokens."""

    def figure(paths: str) -> int | None:
        for path in paths.split():
            value = counts
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if isinstance(value, int | float) and 0 <= value < 1e12:
                return int(value)
        return None

    fresh, read, wrote = figure(input), figure(cached) or 0, figure(written) or 0
    whole = fresh if inclusive or fresh is None else fresh + read + wrote
    # A host that does not count sends zeros.
    return Usage(whole, read, wrote, figure(output) or 0) if whole else None


def unmarked(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if key not in _MARKERS}
    return value


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text_in(item: Json) -> str | None:
    match item:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"text": str(text)} if len(item) == 1:
            return text
        case {"json": value} if len(item) == 1:
            return as_json(value)
    return None


def is_cache_point(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"cachePoint"}

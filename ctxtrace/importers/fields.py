"""Values that each producer spells in its own way."""

import json
import re
from contextlib import suppress

from ctxtrace.model import Json, Usage

HIDDEN = "__REDACTED__", "<elided>", "redacted-by-litellm", "<truncated due to size exceeding limit>"
"""What loggers write in place of content."""


def first(record: Json, names: str) -> Json:
    """The first of these fields that is not empty. A dot is part of a name, or else steps into an object."""
    if not isinstance(record, dict):
        return None
    for name in names.split():
        value = record.get(name)
        if value is None and "." in name:
            outer, _, inner = name.partition(".")
            value = first(record.get(outer), inner)
        if value:
            return value
    return None


def parsed(value: Json) -> Json:
    """The object or array that a string spells, else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def count(record: Json, names: str) -> int:
    """Numbers may come as strings."""
    try:
        return max(0, int(float(first(record, names))))
    except (TypeError, ValueError, OverflowError):
        return 0


def usage_in(counts: Json) -> Usage | None:
    """As OpenAI, Anthropic or LangChain give it."""
    cached = count(
        counts,
        """prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
        input_token_details.cache_read cache_read_input_tokens""",
    )
    written = count(counts, "input_token_details.cache_creation cache_creation_input_tokens")
    whole = count(counts, "prompt_tokens promptTokens") or (
        count(counts, "input_tokens") + count(counts, "cache_read_input_tokens")
    ) + count(counts, "cache_creation_input_tokens")
    output = count(counts, "completion_tokens completionTokens output_tokens")
    return Usage(whole, cached, written, output) if whole else None


def error_text(error: Json) -> str | None:
    """Without the query string of any address that it quotes."""
    text = first(error, "message error.message type") or error
    return re.sub(r"(?<=[\w/])\?[\w%.-]+=[^\s'\"]*", "", str(text)) if text else None


def texts_in(content: Json) -> list[str]:
    """Of a message's content, be it a string or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str) and text]

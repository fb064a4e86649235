"""Reads values from a log's records, whose keys and types differ from one tool to the next."""

import json
from contextlib import suppress

from ctxtrace.model import Json, Run, Usage
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.formats.openai_chat import chat_usage

REDACTION_MARKERS = (
    "__REDACTED__",
    "<elided>",
    "redacted-by-litellm",
    "<truncated due to size exceeding limit>",
)
"""What loggers write in place of content."""
_WRITTEN_TOKENS = "input_token_details.cache_creation cache_creation_input_tokens"
_BY_LIFETIME = "input_token_details.ephemeral_{0}_input_tokens cache_creation.ephemeral_{0}_input_tokens"
_CACHED_TOKENS = """prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
    input_token_details.cache_read cache_read_input_tokens"""
_QUERY_STRING = lazy_pattern(r"(?<=[\w/])\?[\w%.-]+=[^\s'\"]*")
"""Matches `?key=abc&alt=sse` in `https://host/v1/models?key=abc&alt=sse`."""


def first(record: Json, names: str) -> Json:
    """The value of the first of these space-separated fields that is not empty, or None.

    A dot is part of a key, or else steps into an object: `first(record, "usage.input tokens")` tries
    `record["usage.input"]`, `record["usage"]["input"]` and `record["tokens"]`. A record that is no dict gives
    None.
    """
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
    """The decoded object or array, if the value is a string that holds one as JSON. Else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def listed(value: Json) -> list[Json]:
    """A list as it is, any other value as a list of one, and an empty value as an empty list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def non_empty(**fields: Json) -> dict[str, Json]:
    """The keyword arguments as a dict, without those whose value is empty."""
    return {key: value for key, value in fields.items() if value}


def count(record: Json, names: str) -> int:
    """`first` as an integer, which may be logged as a string. 0 if it is absent, negative or no number."""
    try:
        return max(0, int(float(first(record, names))))
    except (TypeError, ValueError, OverflowError):
        return 0


def usage_in_parts(counts: Json, names: str, run: Run) -> Usage | None:
    """The usage in counts that give the input in three parts. None if they count no input.

    `names` are the fields of the uncached input, the cache's reads, its writes, and the output. If one holds
    no number, the sum would be wrong, so the result is None and the run gets a warning.
    """
    figures = [first(counts, name) or 0 for name in names.split()]
    try:
        fresh, cached, written, output = (max(0, int(float(figure))) for figure in figures)
    except (TypeError, ValueError, OverflowError):
        problem = f"{run.id}: a call's usage holds a count that is no number, so its tokens are estimated."
        if problem not in run.problems:
            run.problems.append(problem)
        return None
    total = fresh + cached + written
    return Usage(total, cached, written, output) if total else None


def usage_in(counts: Json) -> Usage | None:
    """The usage in OpenAI's, Anthropic's or LangChain's token counts. None if they count no input."""
    cached = count(counts, _CACHED_TOKENS)
    # LangChain gives Anthropic's writes either in total or by lifetime.
    for_an_hour = count(counts, _BY_LIFETIME.format("1h"))
    written = count(counts, _WRITTEN_TOKENS) or for_an_hour + count(counts, _BY_LIFETIME.format("5m"))
    # Anthropic's `input_tokens` leaves out the tokens that were read from the cache or written to it.
    beside_input = count(counts, "cache_read_input_tokens") + count(counts, "cache_creation_input_tokens")
    total = count(counts, "prompt_tokens promptTokens") or count(counts, "input_tokens") + beside_input
    output = count(counts, "completion_tokens completionTokens output_tokens")
    if in_chat_format := chat_usage(counts):  # where thinking may be in the total alone
        output = in_chat_format.output
    return Usage(total, cached, written, output, non_empty(cache_write_1h=for_an_hour)) if total else None


def error_text(error: Json) -> str | None:
    """A logged error's message, or None. Query strings, which may hold keys, are cut from its URLs."""
    text = first(error, "message error.message type") or error
    return _QUERY_STRING.sub("", str(text)) if text else None


def texts_in(content: Json) -> list[str]:
    """The non-empty texts in a message's content, which is a string or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str) and text]

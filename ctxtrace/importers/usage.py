"""Reads the token counts in a log. One that is no number spoils its call's usage, and is never taken as 0.

An importer reads counts with `token_count`, in a function that is marked with `@reads_usage`. `RunBuilder`
warns of a call whose usage was spoilt, and its tokens are estimated.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from ctxtrace.importers.fields import first, non_empty
from ctxtrace.model import Json, Outcome, Usage
from ctxtrace.providers.counts import as_count, is_null
from ctxtrace.providers.formats.openai_chat import chat_usage
from ctxtrace.providers.read import read_reply

_P = ParamSpec("_P")

UNREADABLE = Usage(0)
"""Stands for usage with a count that is no number. Unlike None, it still shows that a model was called."""
NO_NUMBER = "unreadable"
"""What stands for the input of `UNREADABLE` where usage is written as JSON again."""

_WRITTEN_TOKENS = "input_token_details.cache_creation cache_creation_input_tokens"
_BY_LIFETIME = "input_token_details.ephemeral_{0}_input_tokens cache_creation.ephemeral_{0}_input_tokens"
_CACHED_TOKENS = """prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
    input_token_details.cache_read cache_read_input_tokens"""
_IN_RESPONSE = "usage usageMetadata usage_metadata"
_COUNT_ENDINGS = ("tokens", "Tokens", "TokenCount", "token_count")


class _NoNumber(ValueError):
    """A token count is logged, but is no number."""


def reads_usage(read: Callable[_P, Usage | None]) -> Callable[_P, Usage | None]:
    """Make a function give `UNREADABLE` if one of the counts that it reads is no number."""

    @wraps(read)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> Usage | None:
        try:
            return read(*args, **kwargs)
        except _NoNumber:
            return UNREADABLE

    return guarded


def token_count(counts: Json, names: str) -> int:
    """The first of these counts that is not empty, or 0. Call it only under `@reads_usage`."""
    if (number := as_count(first(counts, names))) is None:
        raise _NoNumber
    return number


def uncached_count(counts: Json, name: str) -> int:
    """Like `token_count`, for an input to which the cached tokens are added, so that it may not be null.

    JavaScript writes NaN as null. The cached tokens alone would then pass for the whole input.
    """
    if is_null(counts, name):
        raise _NoNumber
    return token_count(counts, name)


@reads_usage
def usage_in_parts(counts: Json, names: str) -> Usage | None:
    """The usage in counts that give the input in three parts. None if they count no input.

    `names` are the fields of the uncached input, the cache's reads, its writes, and the output. `-` stands
    for one that the log lacks.
    """
    uncached, *others = names.split()
    cached, written, output = (token_count(counts, name) for name in others)
    total = uncached_count(counts, uncached) + cached + written
    return Usage(total, cached, written, output) if total else None


@reads_usage
def usage_in(counts: Json) -> Usage | None:
    """The usage in OpenAI's, Anthropic's or LangChain's token counts. None if they count no input."""
    cached = token_count(counts, _CACHED_TOKENS)
    # LangChain gives Anthropic's writes either in total or by lifetime.
    for_an_hour, briefly = (token_count(counts, _BY_LIFETIME.format(span)) for span in ("1h", "5m"))
    written = token_count(counts, _WRITTEN_TOKENS) or for_an_hour + briefly
    total = token_count(counts, "prompt_tokens promptTokens")
    if not total:
        # Anthropic's `input_tokens` leaves out the tokens that were read from the cache or written to it.
        total = sum(token_count(counts, f"cache_{use}_input_tokens") for use in ("read", "creation"))
        total += uncached_count(counts, "input_tokens") if total else token_count(counts, "input_tokens")
    output = token_count(counts, "completion_tokens completionTokens output_tokens")
    if in_chat_format := chat_usage(counts):  # where thinking may be in the total alone
        output = in_chat_format.output
    return Usage(total, cached, written, output, non_empty(cache_write_1h=for_an_hour)) if total else None


def has_spoilt_usage(response: Json) -> bool:
    """Whether a response gives no usage because one of its counts is no number."""
    counts = first(response, _IN_RESPONSE)
    is_odd = _holds_no_number(counts) or is_null(counts, "input_tokens")
    return is_odd and read_reply(Outcome(response)).usage is None


def _holds_no_number(counts: Json, name: str = "") -> bool:
    """Whether anything that is named like a count of tokens is no number, at any depth."""
    if isinstance(counts, dict):
        return any(_holds_no_number(value, key) for key, value in counts.items())
    return name.endswith(_COUNT_ENDINGS) and as_count(counts) is None

"""Recognises a refusal of an input that does not fit the model's window, or a reply that filled it."""

import re
from contextlib import suppress

from ctxtrace.model import Json, Reply
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.failures import as_codes, details_in
from ctxtrace.values.encode import decode

CODES = ("context_length_exceeded", "model_context_window_exceeded", "exceed_context_size_error")
"""As OpenAI and the hosts that follow it, Zhipu and llama.cpp give it. `content = false` keeps these."""
WINDOW_FULL = "model_context_window_exceeded"
"""The reason that Anthropic and Bedrock give for a reply that stopped at the end of the window."""
_STOP_KEYS = ("stop_reason", "stopReason", "finish_reason", "native_finish_reason")
"""Where a reply says why it stopped. A gateway gives the provider's own word under the last."""
_WORDS = lazy_pattern(
    r"""context[ _]?(?:length|window)[ _]?exceed(?:ed|s) | maximum\ (?:context|prompt)\ length
    | (?:prompt|input)\ is\ too\ long | longer\ than\ the\ model's\ context
    | exceeds?\ (?:the\ )?(?:model's\ )?(?:maximum\ |available\ )?context\ (?:window|limit|length|size)
    | input\ token(?:s|\ count).{0,30}exceed | exceeded\ model\ token\ limit
    | range\ of\ input\ length | prompt\ ?超长 | ContextOverflowError
    | (?:输入|上下文|提示词).{0,6}(?:[过太超]长|长度超[过出限])
    | 超[过出].{0,12}(?:上下文|输入)(?:长度|窗口)""",
    re.VERBOSE | re.IGNORECASE,
)
"""For providers that have no such code: "prompt is too long", "Range of input length should be"."""
_LIMIT = lazy_pattern(
    r"""(?: maximum\ (?:context|prompt)\ length\ (?:is|of) | configured\ limit\ of | (?:\d|tokens)\ >
    | tokens\ allowed | available\ context\ size | model\ token\ limit: | should\ be\ \[1,
    | exceeded,\ limit ) \ \(?(\d{3,8})\b""",
    re.VERBOSE | re.IGNORECASE,
)
"""The limit in a refusal: "maximum context length is 128000 tokens", "210000 tokens > 200000 maximum"."""


def is_too_long(reply: Reply) -> bool:
    """Whether the call was refused because its input did not fit. A rate limit on tokens is not that."""
    return reply.error_code in CODES or bool(reply.error and _WORDS.search(reply.error))


def stated_limit(reply: Reply) -> int | None:
    """The window that a refusal for length names. None if it is no such refusal, or names none."""
    found = _LIMIT.search(reply.error) if reply.error and is_too_long(reply) else None
    return int(found[1]) if found else None


def filled_window(body: Json) -> bool:
    """Whether a reply stopped because it reached the end of the window.

    LiteLLM says so, if at all, in the `provider_specific_fields` of the message or of the choice.
    """
    match body:
        case {"choices": [{"message": {"provider_specific_fields": dict(more)}}, *_]} if filled_window(more):
            return True
        case {"choices": [dict(ending), *_]} | {"response_metadata": dict(ending)} | dict(ending):
            places = body, ending, ending.get("provider_specific_fields")
            return any(WINDOW_FULL in map(one.get, _STOP_KEYS) for one in places if isinstance(one, dict))
    return False


def without_words(error: str) -> str | None:
    """A refusal for length as a code and its limit alone: `context_length_exceeded, limit 200000`.

    Any other error gives its `as_codes`. `content = false` stores this, since it keeps no wording.
    """
    reply = Reply(error=error)
    if not is_too_long(reply):
        return as_codes(error)
    limit = stated_limit(reply)
    return f"{CODES[0]}, limit {limit}" if limit else CODES[0]


def code_in(body: Json) -> str | None:
    """The code that a provider gives to an error, or else its type. None if the body has neither."""
    codes = map(details_in(body).get, ("code", "Code", "status", "type", "__type"))
    return next((code for code in codes if code and isinstance(code, str)), None)


def body_for(error: BaseException) -> Json:
    """An error body with the provider's code from an SDK's exception. None if the exception has no code.

    Most SDKs keep what the server sent in `body`, Google's in `details`, and botocore in `response`.
    """
    for name in ("body", "details", "response"):
        with suppress(Exception):  # any exception may come here, with anything under these names
            sent = getattr(error, name)
            if code := code_in(decode(sent.encode()) if isinstance(sent, str) else sent):
                return {"error": {"code": code}}
    return None

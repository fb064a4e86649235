"""Which requests are model calls."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# The body has its say too: an application may have a /responses route of its own, and /invoke also embeds.
_CONVERSATION = re.compile(rb'"(?:messages|max_tokens_to_sample)"\s*:')
_ANY_REQUEST = re.compile(rb'"(?:model|messages|input|contents|prompt|promptVariables|cachedContent)"\s*:')
_ENDPOINTS = {
    "completions": (r"(?:/deployments/([^/]+))?/chat/completions", _CONVERSATION),
    "responses": (r"(?:/deployments/([^/]+))?/responses", _ANY_REQUEST),
    "messages": (r"/v1/messages", _CONVERSATION),
    "generateContent streamGenerateContent": (r"/(?:models|tunedModels|endpoints)/([^:]+):\w+", _ANY_REQUEST),
    "rawPredict streamRawPredict": (r"/models/(?!count-tokens:)([^/:]+):\w+", _CONVERSATION),
    "converse converse-stream": (r"/model/(.+)/[\w-]+", _ANY_REQUEST),
    "invoke invoke-with-response-stream": (r"/model/(.+)/[\w-]+", _CONVERSATION),
}
_BY_LAST_WORD = {word: endpoint for words, endpoint in _ENDPOINTS.items() for word in words.split()}


class Endpoint(NamedTuple):
    path: str
    model: str
    """The model or deployment that the path names, if any."""
    expected: re.Pattern[bytes]
    """What a model call's body holds."""


def endpoint_at(path: str) -> Endpoint | None:
    path = path.rstrip("/")
    known = _BY_LAST_WORD.get(path.rpartition("/")[2].rpartition(":")[2])
    if known and (found := re.search(known[0] + "$", path)):
        return Endpoint(path, unquote(found[1]) if found.lastindex else "", known[1])
    return None

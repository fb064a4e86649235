"""The envelope of Google's Code Assist service, which Gemini CLI calls after a login with Google.

Inside it are an ordinary generateContent request and reply, and those are what is recorded.
"""

from typing import NamedTuple
from urllib.parse import quote

import msgspec

from ctxtrace.model import Json

_PATHS = ("/v1internal:generateContent", "/v1internal:streamGenerateContent")
_AROUND_REPLY = {"response", "traceId", "metadata", "consumedCredits", "remainingCredits"}


class _Envelope(msgspec.Struct):
    model: str
    request: msgspec.Raw


class _Session(msgspec.Struct):
    session_id: str | None = None


class Opened(NamedTuple):
    """A request as it would have been posted to the Gemini API."""

    path: str
    body: bytes
    session: str | None


def is_call(path: str) -> bool:
    """Whether model calls are posted to this path in the envelope."""
    return path.endswith(_PATHS)


def opened_request(body: bytes) -> Opened | None:
    """The request in an envelope, byte for byte. None if the body is not such an envelope."""
    try:
        envelope = msgspec.json.decode(body, type=_Envelope)
        session = msgspec.json.decode(envelope.request, type=_Session).session_id
    except (ValueError, RecursionError):
        return None
    return Opened(f"/models/{quote(envelope.model)}:generateContent", bytes(envelope.request), session)


def opened_reply(value: Json) -> Json:
    """A reply, or a chunk of one, without the envelope. Any other value is returned as it is."""
    match value:
        case {"response": dict(inner)} if value.keys() <= _AROUND_REPLY or "traceId" in value:
            return inner if "candidates" in inner or "usageMetadata" in inner else value
    return value

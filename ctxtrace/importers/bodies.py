"""The request and the response of a logged call, and nothing of what travelled with them."""

from ctxtrace.importers.fields import first
from ctxtrace.importers.messages import holds_messages, plain
from ctxtrace.model import Json
from ctxtrace.pieces.slots import PARAMETERS, SLOT_OF, is_request
from ctxtrace.providers.streams import fold_bytes, fold_events

CONVERSATION = "messages contents input prompt"
# Loggers mix a client's own arguments (keys, headers) into the body, so only known fields are taken.
_FIELDS = {
    *PARAMETERS,
    *(path.partition(".")[0] for path in SLOT_OF),
    *("thinking", "reasoning", "conversation", "truncation", "context_management", "prompt_cache_key"),
}


def request_in(record: Json) -> dict[str, Json] | None:
    if not (isinstance(record, dict) and first(record, CONVERSATION)):
        return None
    extra = record.get("extra_body")
    fields = record | extra if isinstance(extra, dict) else record
    body = {key: value for key, value in fields.items() if key in _FIELDS and value is not None}
    if isinstance(body.get("config"), dict):
        body["config"] = {key: value for key, value in body["config"].items() if not key.startswith("http")}
    for key in ("messages", "input", "prompt"):
        if isinstance(body.get(key), list):
            body[key] = list(map(plain, body[key]))
    return body if is_request(body) else {"model": None} | body


def has_messages(body: Json) -> bool:
    match first(body, CONVERSATION):
        case [{"parts": list()}, *_]:  # Gemini lets a single turn go without its role
            return True
        case turns:
            return holds_messages(turns)


def response_in(value: Json) -> Json:
    """A stream, as text or as a list of its events, is folded into one body. One that broke off says so."""
    data = value.encode(errors="replace") if isinstance(value, str) else value
    folded = (
        fold_bytes(data) if isinstance(data, bytes) else fold_events(data) if isinstance(data, list) else None
    )
    body = folded.body if folded else None if isinstance(value, bytes) else value
    if not isinstance(body, dict):
        return body
    # SDK objects carry the HTTP headers along.
    private = "_", "sdk_http", "sdkHttp", "ResponseMetadata", "hidden_params", "response_headers", "headers"
    body = {key: item for key, item in body.items() if not key.startswith(private)}
    return folded._replace(body=body) if folded and folded.partial else body

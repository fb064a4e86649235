"""Request bodies, as proxies, LiteLLM, Bedrock, batch files and an application's own logger write them.

There is usually one record a line: a bare body, or an object such as `{"request": ..., "response": ...}`.
"""

from collections.abc import Iterator
from urllib.parse import urlsplit

from ctxtrace.importers.bodies import CONVERSATION_KEYS, has_messages, request_at, request_in, response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.conversation import is_by_model
from ctxtrace.importers.fields import REDACTION_MARKERS, count, error_text, first, listed, parsed
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Origin, Run
from ctxtrace.pieces.slots import PARAMETERS
from ctxtrace.providers.endpoints import endpoint_at

FORMAT = "request-log"
_REQUESTS = """request.body request.json request request_body requestBody body params payload kwargs
    proxy_server_request.body proxy_server_request input.inputBodyJson"""
_RESPONSE = """response.body response.body_raw response.json response.chunks response.events
    response_body responseBody output.outputBodyJson result.message response original_response"""
_TIME = "timestamp ts time startTime start_time created_at request.timestamp"
_ERROR = "error error_str result.error"
_OTHER_ENDPOINTS = "embed", "count_tokens", "counttokens", "input_tokens", "moderation", "speech", "image"
"""Words in a URL's path or a `call_type` that mark a request as no model call, as in `/v1/embeddings`."""


def recognises(record: Json) -> bool:
    """Whether a record is or holds a request, and not a saved conversation."""
    record = _entries(record)[0]
    if _body_by_endpoint(record):
        return True
    body = _body(record)
    if not has_messages(body):
        return _is_text_request(body) and bool(
            first(body, "instructions tools previous_response_id") or first(record, "response.usage")
        )
    if body is not record:
        return True
    # A saved conversation may name its model too, or repeat its last reply, but it ends with that reply.
    last = first(record, CONVERSATION_KEYS)[-1]
    if response := first(record, "response"):
        return not (is_by_model(last) and response == first(last, "content"))
    answered = "choices" in record or is_by_model(last)
    return not answered and not PARAMETERS.isdisjoint(record)


def runs(log: Log) -> Iterator[Run]:
    """All the calls in the file as one run, in order of time."""
    builder = RunBuilder(log.stem, FORMAT, exact=True)
    batch: dict[str, Json] = {}
    for record in (entry for value in log for entry in _entries(value)):
        with log.tolerating():
            if id := first(record, "custom_id"):  # a batch's request and its result are separate records
                batch[str(id)] = batch.get(str(id), {}) | record
            else:
                _add_record(record, builder, log)
    for record in batch.values():
        with log.tolerating():
            _add_record(record, builder, log)
    builder.sort_by_time()
    yield builder.run


def _entries(record: Json) -> list[Json]:
    """The requests in a `{"requests": [...]}` batch. Any other record gives a list of itself."""
    match record:
        case {"requests": [{"custom_id": _}, *_] as batch}:
            return list(batch)
    return [record]


def _body(record: Json) -> Json:
    """The request body that is nested in a record, or else the record itself."""
    inner = (parsed(first(record, name)) for name in _REQUESTS.split())
    return next((body for body in inner if first(body, CONVERSATION_KEYS)), record)


def _path(record: Json) -> str:
    """The path of the URL that a record names. Empty if it names none."""
    return urlsplit(str(first(record, "url request.url path request.path endpoint") or "")).path


def _body_by_endpoint(record: Json) -> dict[str, Json] | None:
    """The request body if it is in a format that only its URL tells, such as Cohere's or Titan's."""
    try:
        path = _path(record)
    except ValueError:  # not a URL
        return None
    if first(record, "input.inputBodyJson"):  # Bedrock's log names the model in place of the URL
        path = f"/model/{first(record, 'modelId')}/invoke"
    if not ((endpoint := endpoint_at(path)) and endpoint.has_layout):
        return None
    bodies = (request_at(endpoint, parsed(first(record, name))) for name in _REQUESTS.split())
    return next(filter(None, bodies), None)


def _is_text_request(body: Json) -> bool:
    """Whether a body sends one string, as `input` or `prompt`, to a model that is not for embeddings."""
    model = first(body, "model")
    return isinstance(first(body, "input prompt"), str) and bool(model) and "embed" not in str(model)


def _add_record(record: Json, builder: RunBuilder, log: Log) -> None:
    """Add a record as a call, if it is one. Redacted content marks the whole run as not exact."""
    posted = _body_by_endpoint(record)
    body, path = posted or _body(record), _path(record)
    if any(word in f"{path} {first(record, 'call_type')}".lower() for word in _OTHER_ENDPOINTS):
        return
    if not (posted or has_messages(body) or _is_text_request(body)):
        if not first(body, "model") or first(body, "messages"):
            log.unknown[str(first(record, "type event") or "no request")] += 1
        return
    if isinstance(settings := record.get("model_parameters"), dict):  # LiteLLM keeps the tools here
        body = settings | body
    turns = listed(first(body, CONVERSATION_KEYS))
    is_redacted = any(first(turn, "content") in REDACTION_MARKERS for turn in turns)
    if is_redacted:
        builder.run.origin = Origin(FORMAT, exact=False, lacks=(Lack.CONTENT,))
    builder.add_call(
        posted or request_in(body),
        response_in(first(record, _RESPONSE)),
        time=first(record, _TIME),
        status=count(record, "status status_code response.status_code response.status") or None,
        error=error_text(first(record, _ERROR)),
        options=Options(model=first(body, "model") or first(record, "model modelId")),
        incomplete=is_redacted,
    )

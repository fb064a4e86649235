"""Unpacks spans and their events from the envelopes that exporters put them in."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxtrace.importers.builder import seconds
from ctxtrace.importers.fields import error_text, first, listed, parsed
from ctxtrace.model import Json
from ctxtrace.values.walk import object_or_empty

_ENVELOPE_KEYS = """resourceSpans resource_spans batches scopeSpans scope_spans instrumentationLibrarySpans
    spans resourceLogs resource_logs scopeLogs scope_logs logRecords log_records
    data result trace traces""".split()  # noqa: SIM905
"""The keys under which OTLP, Tempo and Jaeger nest their spans and log records."""
_TRACE = "traceId trace_id traceID context.trace_id"
_SPAN = "spanId span_id spanID context.span_id"
_PARENT = "parentSpanId parent_span_id parentSpanID parent_id parentId parentSpanContext.spanId"
_START = "startTimeUnixNano start_time_unix_nano start_time startTime start_timestamp timestamp"
_END = "endTimeUnixNano end_time_unix_nano end_time endTime end_timestamp"
_NAMESPACES = "llm", "gen_ai", "openinference", "input", "output", "session", "agent"
"""An attribute whose name starts with one of these may be exported as nested objects."""
_JSON_VALUED = ".value", ".json_schema", "parameters", ".arguments", ".content", "_request"
"""An attribute whose name ends with one of these holds a JSON value, which is not flattened."""
_STATUS_ERROR = 2
"""OTLP's status code for a span that failed."""


@dataclass(eq=False, slots=True)
class Span:
    """One span from any exporter. `trace` and `parent` are ids, and times are seconds since 1970."""

    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: dict[str, Json]
    events: list[dict[str, Json]] = field(default_factory=list)
    """Each event's fields, with its name as `event.name`."""
    error: str | None = None
    dropped_attributes: bool = False
    """Whether the SDK dropped attributes that were over its limit."""
    meta: dict[str, Json] | None = None
    is_abridged: bool = False
    """Whether its logger is known to have left out some of the request's messages."""


def records_in(value: Json) -> Iterator[Json]:
    """Yield the spans and log records in a value, which may also be a dict of traces under any names."""
    traces = value.values() if isinstance(value, dict) else ()
    containers = [trace for trace in traces if trace and isinstance(trace, dict | list)]
    is_named = not any(_records(value)) and all(any(_records(trace)) for trace in containers)
    return _records(containers if is_named and containers else value)


def _records(value: Json) -> Iterator[Json]:
    """Yield the spans and log records in a value, through any lists and envelopes."""
    if isinstance(value, list):
        for item in value:
            yield from _records(item)
    elif first(value, _TRACE) and (
        first(value, _SPAN) or ("id" in value and isinstance(first(value, "attributes tags"), dict))
    ):
        yield value
    elif isinstance(value, dict):
        yield from _records([value[key] for key in _ENVELOPE_KEYS if key in value])


def key_of(record: Json) -> tuple[str, str]:
    """The trace id and the span id of a span, or of the span that a log record belongs to."""
    return _hex(first(record, _TRACE)), _hex(first(record, f"{_SPAN} id"))


def is_event(record: Json) -> bool:
    """Whether a record is a log record, which holds an event of a span, and not a span."""
    return "body" in record or bool(first(record, "eventName event_name"))


def span_from(record: Json) -> Span:
    """A span's record as a `Span`, in any exporter's spelling."""
    attributes = attributes_in(record)
    events = list(map(event_from, listed(first(record, "events span_events logs"))))
    parent = first(record, _PARENT) or first((record.get("references") or [None])[0], _SPAN)
    start = _time(first(record, _START))
    end = _time(first(record, _END)) or start + float(first(record, "duration") or 0) / 1e6
    status = first(record, "status.code status.status_code status_code status")
    error = None
    if status == _STATUS_ERROR or "ERROR" in f"{status} {attributes.get('otel.status_code')}".upper():
        error = (
            first(record, "status.message status.description status_message")
            or next(filter(None, (first(event, "exception.message") for event in events)), None)
            or first(attributes, "otel.status_description error.type")
            or "error"
        )
    name = str(first(record, "name operationName span_name"))
    dropped = bool(first(record, "droppedAttributesCount dropped_attributes_count"))
    parent_id, error = _hex(parent), error_text(error)
    return Span(*key_of(record), parent_id, name, start, end, attributes, events, error, dropped)


def event_from(record: Json) -> dict[str, Json]:
    """An event's attributes and the fields of its body in one dict, with its name as `event.name`."""
    fields = attributes_in(record)
    body = parsed(_unwrapped(record.get("body")) or fields.get("gen_ai.event.content"))
    name = first(record, "eventName event_name name") or first(fields, "event.name event")
    return fields | object_or_empty(body) | {"event.name": name}


def attributes_in(record: Json) -> dict[str, Json]:
    """A record's attributes by dotted name, from a list of pairs, or Phoenix's nested objects or columns."""
    logged = parsed(first(record, "attributes tags fields")) or {
        key.removeprefix("attributes."): value for key, value in record.items() if "." in key
    }
    if isinstance(logged, list):
        return {pair["key"]: _unwrapped(pair.get("value")) for pair in logged}
    attributes: dict[str, Json] = {}
    for key, value in logged.items():
        attributes.update(_flattened(key, value))
    return attributes


def _flattened(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    """Yield a nested attribute as dotted ones: `llm` with `{"tools": [{"a": 1}]}` gives `llm.tools.0.a`."""
    indexed = key.startswith(("llm.input_messages", "llm.output_messages", "llm.tools"))
    if isinstance(value, list) and indexed:
        value = dict(enumerate(value))
    if isinstance(value, dict) and key.startswith(_NAMESPACES) and not key.endswith(_JSON_VALUED):
        for inner, item in value.items():
            yield from _flattened(f"{key}.{inner}", item)
    else:
        yield key, value


def _unwrapped(value: Json) -> Json:
    """A value without the wrappers in which OTLP names its type: `{"stringValue": "a"}` gives `"a"`."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    [(kind, inner)] = value.items()
    if kind in ("arrayValue", "array_value"):
        return list(map(_unwrapped, inner.get("values", ())))
    if kind in ("kvlistValue", "kvlist_value"):
        return {pair["key"]: _unwrapped(pair.get("value")) for pair in inner.get("values", ())}
    return inner if kind.endswith(("Value", "_value")) else value


def _time(value: Json) -> float:
    """A time as seconds since 1970. JavaScript's SDK writes a pair of seconds and nanoseconds."""
    return seconds(value[0] + value[1] / 1e9 if isinstance(value, list) else value)


def _hex(id: Json) -> str:
    """An id in hex without `0x`, or "" if there is none. Protobuf's own JSON writes ids in base64."""
    text = str(id or "")
    return b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x")

"""Spans from whatever envelope they were exported in."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxtrace.importers.builder import seconds
from ctxtrace.importers.fields import error_text, first, listed, parsed
from ctxtrace.model import Json

# OTLP, Tempo and Jaeger nest their spans under these.
_NESTS = """resourceSpans resource_spans batches scopeSpans scope_spans instrumentationLibrarySpans spans
    resourceLogs resource_logs scopeLogs scope_logs logRecords log_records
    data result trace traces""".split()  # noqa: SIM905
_TRACE = "traceId trace_id traceID context.trace_id"
_SPAN = "spanId span_id spanID context.span_id"
_PARENT = "parentSpanId parent_span_id parentSpanID parent_id parentId parentSpanContext.spanId"
_START = "startTimeUnixNano start_time_unix_nano start_time startTime start_timestamp timestamp"
_END = "endTimeUnixNano end_time_unix_nano end_time endTime end_timestamp"
_NAMESPACES = "llm", "gen_ai", "openinference", "input", "output", "session", "agent"
_WHOLE = ".value", ".json_schema", "parameters", ".arguments", ".content", "_request"


@dataclass(eq=False, slots=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: dict[str, Json]
    events: list[dict[str, Json]] = field(default_factory=list)
    """Each one's fields, with its name as `event.name`."""
    error: str | None = None
    cut: bool = False
    """The SDK dropped attributes over its limit."""
    meta: dict[str, Json] | None = None


def records_in(value: Json) -> Iterator[Json]:
    """Spans and log records."""
    if isinstance(value, list):
        for item in value:
            yield from records_in(item)
    elif first(value, _TRACE) and (
        first(value, _SPAN) or ("id" in value and isinstance(first(value, "attributes tags"), dict))
    ):
        yield value
    elif isinstance(value, dict):
        yield from records_in([value[key] for key in _NESTS if key in value])


def key_of(record: Json) -> tuple[str, str]:
    return _hex(first(record, _TRACE)), _hex(first(record, f"{_SPAN} id"))


def is_event(record: Json) -> bool:
    return "body" in record or bool(first(record, "eventName event_name"))


def span_from(record: Json) -> Span:
    attributes = attributes_in(record)
    events = list(map(event_from, listed(first(record, "events span_events logs"))))
    parent = first(record, _PARENT) or first((record.get("references") or [None])[0], _SPAN)
    start = _time(first(record, _START))
    end = _time(first(record, _END)) or start + float(first(record, "duration") or 0) / 1e6
    status = first(record, "status.code status.status_code status_code status")
    error = None
    if status == 2 or "ERROR" in f"{status} {attributes.get('otel.status_code')}".upper():
        error = (
            first(record, "status.message status.description status_message")
            or next(filter(None, (first(event, "exception.message") for event in events)), None)
            or first(attributes, "otel.status_description error.type")
            or "error"
        )
    name = str(first(record, "name operationName span_name"))
    cut = bool(first(record, "droppedAttributesCount dropped_attributes_count"))
    return Span(*key_of(record), _hex(parent), name, start, end, attributes, events, error_text(error), cut)


def event_from(record: Json) -> dict[str, Json]:
    fields = attributes_in(record)
    body = parsed(_value(record.get("body")) or fields.get("gen_ai.event.content"))
    name = first(record, "eventName event_name name") or first(fields, "event.name event")
    return fields | (body if isinstance(body, dict) else {}) | {"event.name": name}


def attributes_in(record: Json) -> dict[str, Json]:
    """By dotted name. Phoenix exports them nested, or as columns."""
    given = parsed(first(record, "attributes tags fields")) or {
        key.removeprefix("attributes."): value for key, value in record.items() if "." in key
    }
    if isinstance(given, list):
        return {pair["key"]: _value(pair.get("value")) for pair in given}
    attributes: dict[str, Json] = {}
    for key, value in given.items():
        attributes.update(_flat(key, value))
    return attributes


def _flat(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    indexed = key.startswith(("llm.input_messages", "llm.output_messages", "llm.tools"))
    if isinstance(value, list) and indexed:
        value = dict(enumerate(value))
    if isinstance(value, dict) and key.startswith(_NAMESPACES) and not key.endswith(_WHOLE):
        for inner, item in value.items():
            yield from _flat(f"{key}.{inner}", item)
    else:
        yield key, value


def _value(value: Json) -> Json:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    [(kind, inner)] = value.items()
    if kind in ("arrayValue", "array_value"):
        return list(map(_value, inner.get("values", ())))
    if kind in ("kvlistValue", "kvlist_value"):
        return {pair["key"]: _value(pair.get("value")) for pair in inner.get("values", ())}
    return inner if kind.endswith(("Value", "_value")) else value


def _time(value: Json) -> float:
    """JavaScript writes a pair of seconds and nanoseconds."""
    return seconds(value[0] + value[1] / 1e9 if isinstance(value, list) else value)


def _hex(id: Json) -> str:
    """Protobuf's own JSON writes ids in base64."""
    text = str(id or "")
    return b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x")

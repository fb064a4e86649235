"""OpenTelemetry spans, as the GenAI, OpenInference, Vercel AI SDK and Logfire instrumentations write them.

The file is an OTLP, Jaeger or Tempo export, or flat JSON with a record for each span. `spans` unpacks these,
`facts` and `content` (with `indexed`) read one span's attributes, and `tree` makes the spans into runs.
`monocle` and `adot` first restate the spans of two tools that keep their content elsewhere.
"""

from collections.abc import Iterator

from ctxtrace.importers.formats.otel import adot, monocle
from ctxtrace.importers.formats.otel.spans import Span, event_from, is_event, key_of, records_in, span_from
from ctxtrace.importers.formats.otel.tree import runs_from_spans
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Run
from ctxtrace.store.read import UnreadableTrace

FORMAT = "otel"


def recognises(record: Json) -> bool:
    """Whether a record is or holds a span with attributes.

    An application's own log lines may carry a span's id too, but they have no attributes.
    """
    return any(key.startswith("attributes") or key == "tags" for span in records_in(record) for key in span)


def runs(log: Log) -> Iterator[Run]:
    """One run for each trace or conversation. Events in records of their own are added to their spans."""
    spans: dict[tuple[str, str], Span] = {}
    events: dict[tuple[str, str], list[Json]] = {}
    for envelope in log:
        if not (records := list(records_in(envelope))):
            log.unknown["no spans"] += 1
        for record in records:
            with log.tolerating():
                if is_event(record):
                    events.setdefault(key_of(record), []).append(event_from(record))
                else:
                    spans[key_of(record)] = span_from(record)
    if not spans and any(adot.holds_content(event) for each in events.values() for event in each):
        raise UnreadableTrace(
            f"{log.name} has ADOT's records of content without their spans, which say which are model calls. "
            "Add the spans from the log group aws/spans to the same file."
        )
    for key, span in spans.items():
        span.events += events.get(key, ())
        for event in span.events:  # content may be given in an event, under the same names
            span.attributes |= {name: value for name, value in event.items() if name.startswith("gen_ai.")}
        with log.tolerating():
            monocle.translate(span)
            adot.translate(span)
    return runs_from_spans(spans.values(), FORMAT, log)

"""Traces and observations exported from Langfuse, through its API or its UI.

A record is an observation, a trace with its `observations`, or a list or an API page of either. An
observation is an OpenTelemetry span under other names, so each is converted and left to `otel`.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import seconds
from ctxtrace.importers.fields import error_text, first, non_empty, parsed
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.formats.otel.tree import runs_from_spans
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Run
from ctxtrace.values.walk import object_or_empty

FORMAT = "langfuse"


def recognises(record: Json) -> bool:
    """Whether a record is or holds an observation."""
    return any(_observations(record, None))


def runs(log: Log) -> Iterator[Run]:
    """One run for each trace, except that the traces of one conversation are joined."""
    spans = []
    for record in log:
        if not (observations := list(_observations(record, None))):
            log.unknown["no observations"] += 1
        for observation, trace in observations:
            with log.tolerating():
                spans.append(_span(observation, trace))
    return runs_from_spans(spans, FORMAT, log)


def _observations(value: Json, trace: Json) -> Iterator[tuple[Json, Json]]:
    """Yield each observation in a value, with the trace that encloses it or None.

    An export may list an observation twice. The repeat is dropped later, by its id.
    """
    match value:
        case list():
            for item in value:
                yield from _observations(item, trace)
        case {"id": _, "type": str(kind)} if kind.isupper() and first(value, "startTime start_time"):
            if trace or first(value, "traceId trace_id"):
                yield value, trace
        case {"observations": list(observations)}:
            both_lists = [first(value, "trace.observations"), observations]
            yield from _observations(both_lists, value.get("trace", value))
        case {"data": inner} | {"trace": inner} | {"traces": inner}:
            yield from _observations(inner, trace)


def _span(observation: Json, trace: Json) -> Span:
    """An observation as a span, on top of any original span attributes that its metadata kept."""
    metadata = parsed(observation.get("metadata"))
    original = parsed(first(metadata, "attributes"))
    counts = {
        "input": first(observation, "usage.input usage.promptTokens promptTokens prompt_tokens inputUsage"),
        "output": first(observation, "usage.output completionTokens completion_tokens outputUsage"),
    }
    mapped = {
        "langfuse.observation.type": observation["type"],
        "langfuse.observation.input": observation.get("input"),
        "langfuse.observation.output": observation.get("output"),
        "langfuse.observation.model.name": first(observation, "model providedModelName provided_model_name"),
        "langfuse.observation.usage_details": first(observation, "usageDetails usage_details") or counts,
        "gen_ai.tool.definitions": first(metadata, "tools")
        or first(parsed(first(observation, "modelParameters model_parameters")), "tools"),
        "session.id": first(trace or observation, "sessionId session_id"),
    }
    attributes = object_or_empty(original)
    failed = observation.get("level") == "ERROR"
    return Span(
        str(first(observation, "traceId trace_id") or first(trace, "id") or ""),
        str(observation["id"]),
        str(first(observation, "parentObservationId parent_observation_id")),
        str(observation.get("name") or ""),
        seconds(first(observation, "startTime start_time")),
        seconds(first(observation, "endTime end_time")),
        attributes | non_empty(**mapped),
        error=error_text(first(observation, "statusMessage status_message") or "error") if failed else None,
        meta={key: trace[key] for key in ("name", "release", "version", "environment") if first(trace, key)},
    )

"""MLflow's traces, `{"info": {...}, "data": {"spans": [...]}}`, in version 2 or 3 of its schema.

The spans are OpenTelemetry's, with MLflow's own attributes and every value as JSON inside a string. Each is
restated in the GenAI conventions and left to `otel`. `flavours` knows what each library's autologging writes.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from ctxtrace.importers.bodies import CONVERSATION_KEYS, has_messages
from ctxtrace.importers.fields import first, non_empty
from ctxtrace.importers.formats.mlflow import flavours
from ctxtrace.importers.formats.otel import content, facts
from ctxtrace.importers.formats.otel.spans import Span, attributes_in, is_event, records_in, span_from
from ctxtrace.importers.formats.otel.tree import runs_from_spans
from ctxtrace.importers.log import WRONG_SHAPE, Log
from ctxtrace.importers.usage import NO_NUMBER, UNREADABLE, reads_usage, token_count, usage_in
from ctxtrace.model import Json, Run, Usage

FORMAT = "mlflow"
_MODEL_TYPES = "CHAT_MODEL", "LLM"
_NOT_CALLS = "count_tokens", "_prepare_chat_with_tools", "Transcriptions", "Translations"
"""Spans with one of these in their names have a model's type, but show it no context."""
_CLAUDE_CODE_ROOT = "claude_code_conversation"
"""A model span under this one holds only the messages since the last."""
_MODEL = "mlflow.llm.model invocation_params.model invocation_params.model_name model_name model"


def recognises(record: Json) -> bool:
    """Whether a record is or holds a span that MLflow made."""
    with suppress(*WRONG_SHAPE):
        return "mlflow.traceRequestId" in attributes_in(next(records_in(record), {}))
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each trace, except that the traces of one session are joined."""
    spans = []
    for record in log:
        if not (records := [each for each in records_in(record) if not is_event(each)]):
            log.unknown["no spans"] += 1
        for each in records:
            with log.tolerating():
                spans.append(_span(each, first(record, "info")))
    abridged = {span.trace for span in spans if span.name == _CLAUDE_CODE_ROOT}
    for span in spans:
        span.is_abridged |= span.trace in abridged
    return runs_from_spans(spans, FORMAT, log)


def _span(record: Json, info: Json) -> Span:
    span = span_from(record)
    span.attributes = attributes = {key: _decoded(value) for key, value in span.attributes.items()}
    span.trace = str(attributes.get("mlflow.traceRequestId") or span.trace)
    tags = first(info, "tags")
    if isinstance(tags, dict):
        span.meta = {key: value for key, value in tags.items() if not key.startswith("mlflow.")}
    if session := first(first(info, "trace_metadata request_metadata"), "mlflow.trace.session"):
        attributes["session.id"] = session
    if facts.is_model_call(span) and content.request_of(span)[1]:
        return span  # another instrumentation made it, and its own attributes say more
    kind = attributes.get("mlflow.spanType")
    if kind in _MODEL_TYPES and not any(name in span.name for name in _NOT_CALLS):
        _restate_call(span)
    else:
        attributes["gen_ai.operation.name"] = "agent" if kind == "AGENT" and _names_agent(span) else "other"
    return span


def _names_agent(span: Span) -> bool:
    """Whether a span's name is an agent's. A root has the trace's name, and `Agent.run` is only a method."""
    return bool(span.parent) and "." not in span.name


def _decoded(value: Json) -> Json:
    """An attribute's value. One that is no JSON, or was cut short, stays as it is."""
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _restate_call(span: Span) -> None:
    """Give a model span the GenAI attributes for its request, its reply and its usage."""
    attributes = span.attributes
    inputs, outputs = attributes.get("mlflow.spanInputs"), attributes.get("mlflow.spanOutputs")
    request = flavours.request_in(inputs, attributes)
    span.is_abridged = request is None
    model = first(request, "model modelId") or first(attributes, _MODEL)
    if request and model:
        request["model"] = model
    elif request and not has_messages(request):  # only beside a model is a bare prompt taken for a request
        request = first(request, CONVERSATION_KEYS)
    usage = _usage(attributes, outputs) or Usage(0)
    restated = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.response.id": first(outputs, "id") or attributes.get("id"),
        "gen_ai.input.messages": request or inputs,
        "gen_ai.tool.definitions": attributes.get("mlflow.chat.tools"),
        "model_request_parameters": first(inputs, "model_request_parameters"),
        "output.value": flavours.response_in(outputs),
        "gen_ai.usage.input_tokens": NO_NUMBER if usage is UNREADABLE else usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cached,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_written,
    }
    attributes |= non_empty(**restated)


@reads_usage
def _usage(attributes: dict[str, Json], outputs: Json) -> Usage | None:
    """The fuller of MLflow's usage and the response's own. MLflow's may be absent, or omit the cache."""
    counts = attributes.get("mlflow.chat.tokenUsage")
    cached, written = (
        token_count(counts, "cache_read_input_tokens"),
        token_count(counts, "cache_creation_input_tokens"),
    )
    own = Usage(token_count(counts, "input_tokens"), cached, written, token_count(counts, "output_tokens"))
    reported = usage_in(flavours.counts_in(outputs) or attributes.get("usage"))
    if reported and (reported.input, reported.cached) > (own.input, own.cached):
        return reported
    return own if own.input else reported

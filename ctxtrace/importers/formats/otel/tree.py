"""Makes spans into runs: finds the spans that are model calls, and counts each call once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctxtrace.importers.bodies import CONVERSATION_KEYS
from ctxtrace.importers.builder import RunBuilder, response_of
from ctxtrace.importers.fields import first, listed
from ctxtrace.importers.formats.otel import content, facts, monocle
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import (
    UNREADABLE,
)
from ctxtrace.model import Json, Lack, Options, Origin, Run, Usage
from ctxtrace.providers.keys import PREVIOUS_REPLY

_NEIGHBOURS = 8
"""How many of the latest calls are searched for another span of the same call."""


@dataclass(eq=False, slots=True)
class _SpanCall:
    """A model call as one span recorded it."""

    span: Span
    agent: Json
    usage: Usage | None
    request: dict[str, Json]
    is_complete: bool
    """Whether the request has all its messages, with their text."""
    reply: list[Json]
    reply_model: Json

    def fill_from(self, other: "_SpanCall") -> None:
        """Take the request, tools, usage or reply that this span lacks from another of the same call."""
        if not self.is_complete and other.is_complete:
            self.request, self.is_complete = other.request, True
        elif "tools" in other.request and "tools" not in self.request:
            self.request["tools"] = other.request["tools"]
        self.usage, self.reply = self.usage or other.usage, self.reply or other.reply
        self.reply_model = self.reply_model or other.reply_model


def runs_from_spans(spans: Iterable[Span], format: str, log: Log) -> Iterator[Run]:
    """One run for each trace, except that the traces of one conversation are joined."""
    traces: dict[str, dict[str, Span]] = {}
    for span in spans:
        traces.setdefault(span.trace, {})[span.id] = span
    joined: dict[str, list[str]] = {}
    for id, trace in traces.items():
        names = (facts.conversation(span) for span in trace.values())
        joined.setdefault(str(next(filter(None, names), id)), []).append(id)
    calls_in = {id: _distinct(_innermost(_model_calls(trace, log))) for id, trace in traces.items()}
    repeats = _repeats_by_monocle([call for calls in calls_in.values() for call in calls])
    for name, ids in joined.items():
        recorded = [call for id in ids for call in calls_in.pop(id)]
        calls = [call for call in recorded if call not in repeats]
        if recorded and not calls:
            continue
        calls.sort(key=lambda call: call.span.start)
        _link_to_held_history(calls)
        id = name if len(ids) > 1 else ids[0]
        builder = RunBuilder(id or log.stem, format, exact=True, group=id)
        for call in calls:
            with log.tolerating():
                _add_call(call, builder)
        exact = all(call.is_complete for call in calls)
        lacks = [] if exact else [Lack.CONTENT]
        if any(map(_lacks_tools, calls)):
            lacks.append(Lack.TOOL_DEFINITIONS)
        builder.run.origin = Origin(format, exact, tuple(lacks), keeps_ids=False)
        yield builder.run


def _model_calls(trace: dict[str, Span], log: Log) -> list[tuple[_SpanCall, _SpanCall | None]]:
    """Each model span of a trace with the nearest model span above it, or None. Parents come first.

    A span that names no agent takes the agent of the spans above it.
    """
    children: dict[str | None, list[Span]] = {}
    for span in trace.values():
        parent = span.parent if span.parent in trace and span.parent != span.id else None
        children.setdefault(parent, []).append(span)
    roots = children.get(None, ())
    pending: list[tuple[Span, _SpanCall | None, Json]] = [(span, None, None) for span in roots]
    nested: list[tuple[_SpanCall, _SpanCall | None]] = []
    for span, outer, agent in pending:
        with log.tolerating():
            agent = facts.agent(span) or agent
            if facts.is_model_call(span):
                request, is_complete = content.request_of(span)
                reply, reply_model = content.reply_of(span), facts.response_model(span)
                call = _SpanCall(span, agent, facts.usage(span), request, is_complete, reply, reply_model)
                nested.append((call, outer))
                outer = call
            elif not (outer or span.id in children) and facts.looks_like_call(span):
                log.unknown[facts.kind(span)] += 1  # no span above or below it stands for the call
        pending += [(child, outer, agent) for child in children.get(span.id, ())]
    return nested


def _innermost(nested: list[tuple[_SpanCall, _SpanCall | None]]) -> list[_SpanCall]:
    """The calls from `_model_calls`, without those that only wrap the calls inside them."""
    kept: list[_SpanCall] = []
    kept_under: dict[_SpanCall | None, list[_SpanCall]] = {}
    for call, outer in reversed(nested):
        inner = kept_under.pop(call, [])
        if not (inner and _wraps(call, inner)):
            kept.append(call)
            inner = [call]
        kept_under.setdefault(outer, []).extend(inner)
    return kept[::-1]


def _wraps(outer: _SpanCall, inner: list[_SpanCall]) -> bool:
    """Whether `outer` only records the `inner` calls again. If it matches one, that one is filled from it.

    It does if either side has no readable usage, or if its usage is that of one inner call or their sum.
    Otherwise it is a call of its own, and a tool that it ran made the inner calls.
    """
    if outer.usage is None or any(call.usage is UNREADABLE for call in (outer, *inner)):
        return True
    for call in inner:
        same_input = call.usage and call.usage.input == outer.usage.input
        output_fits = not call.usage or call.usage.output == outer.usage.output
        if same_input or (len(inner) == 1 and output_fits):
            call.fill_from(outer)
            return True
    inputs = [call.usage.input for call in inner if call.usage]
    return not inputs or sum(inputs) == outer.usage.input


def _distinct(calls: list[_SpanCall]) -> list[_SpanCall]:
    """The calls in order of time, merged where two instrumentations recorded one call side by side."""
    kept: list[_SpanCall] = []
    for call in sorted(calls, key=lambda call: call.span.start):
        if twin := next((other for other in kept[-_NEIGHBOURS:] if _is_same_call(other, call)), None):
            twin.fill_from(call)
        else:
            kept.append(call)
    return kept


def _repeats_by_monocle(calls: list[_SpanCall]) -> set[_SpanCall]:
    """Monocle's records of the calls that another instrumentation has too. The other is filled from each.

    Monocle keeps its spans in traces of their own, beside those of a framework such as ADK.
    """
    repeats: set[_SpanCall] = set()
    unmatched: dict[tuple[bool, int, int], list[_SpanCall]] = {}
    for call in sorted(calls, key=lambda call: call.span.start):
        if call.usage is None:
            continue
        is_monocles, counts = monocle.is_call(call.span), (call.usage.input, call.usage.output)
        others = unmatched.get((not is_monocles, *counts), [])
        if twin := next((other for other in others[-_NEIGHBOURS:] if _is_same_call(other, call)), None):
            others.remove(twin)
            kept, repeat = (twin, call) if is_monocles else (call, twin)
            kept.fill_from(repeat)
            repeats.add(repeat)
        else:
            unmatched.setdefault((is_monocles, *counts), []).append(call)
    return repeats


def _is_same_call(earlier: _SpanCall, later: _SpanCall) -> bool:
    """Whether two spans overlap in time and record one call.

    Their response ids decide. Without those, they must have equal token counts and different attribute names,
    since parallel calls that one instrumentation records have the same names.
    """
    if later.span.start >= earlier.span.end:
        return False
    ids = facts.response_id(earlier.span), facts.response_id(later.span)
    if all(ids):
        return bool(ids[0] == ids[1])
    if not (earlier.usage and later.usage):
        return False
    counts = [(usage.input, usage.output) for usage in (earlier.usage, later.usage)]
    return counts[0] == counts[1] and earlier.span.attributes.keys() != later.span.attributes.keys()


def _link_to_held_history(calls: list[_SpanCall]) -> None:
    """Gives each request the id of the response that it continues, unless its span has the whole history.

    If such spans repeat the system prompt, it is taken out of the messages, or the history would pile it up.
    """
    repeats_prompt = False
    for call in calls:
        previous = facts.previous_response_id(call.span)
        roles = [first(turn, "role") for turn in listed(first(call.request, CONVERSATION_KEYS))]
        if isinstance(previous, str) and not (
            "user" in roles and "assistant" in roles[roles.index("user") :]
        ):
            call.request = call.request | {PREVIOUS_REPLY: previous}
            repeats_prompt = repeats_prompt or roles[:1] == ["system"]
    for call in calls if repeats_prompt else ():
        match call.request:
            case {"messages": [{"role": "system", "content": prompt}, *turns]} if (
                "system" not in call.request
            ):
                call.request = call.request | {"system": prompt, "messages": turns}


def _lacks_tools(call: _SpanCall) -> bool:
    """Whether a call's messages or reply use tools although its request defines none."""
    if first(call.request, content.TOOL_KEYS):
        return False
    return any(
        first(message, "tool_calls call_id")
        or any(first(part, "type") == "tool_use" for part in listed(first(message, "content")))
        for message in [*listed(first(call.request, CONVERSATION_KEYS)), *call.reply]
    )


def _add_call(call: _SpanCall, builder: RunBuilder) -> None:
    span = call.span
    builder.add_call(
        call.request,
        response_of(call.reply, call.usage) | {"id": facts.response_id(span), "model": call.reply_model},
        time=span.start,
        error=None if call.reply else span.error,
        options=Options(agent=call.agent, model=facts.model(span), meta=span.meta),
        incomplete=not call.is_complete,
    )

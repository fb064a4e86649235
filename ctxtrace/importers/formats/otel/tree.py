"""Which spans are model calls, each call once, and the runs that they make."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ctxtrace.importers.bodies import CONVERSATION_KEYS
from ctxtrace.importers.builder import RunBuilder, response_of
from ctxtrace.importers.fields import first, listed
from ctxtrace.importers.formats.otel import content, facts
from ctxtrace.importers.formats.otel.spans import Span
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Usage

_NEIGHBOURS = 8


@dataclass(eq=False, slots=True)
class _Call:
    span: Span
    agent: Json
    usage: Usage | None
    request: dict[str, Json]
    whole: bool
    reply: list[Json]

    def fill_from(self, other: "_Call") -> None:
        """Another span of the same call may hold what this one lacks."""
        if not self.whole and other.whole:
            self.request, self.whole = other.request, True
        elif "tools" in other.request and "tools" not in self.request:
            self.request["tools"] = other.request["tools"]
        self.usage, self.reply = self.usage or other.usage, self.reply or other.reply


def runs_from_spans(spans: Iterable[Span], format: str, log: Log) -> Iterator[Run]:
    """One for each trace, except that the traces of one conversation are joined."""
    traces: dict[str, dict[str, Span]] = {}
    for span in spans:
        traces.setdefault(span.trace, {})[span.id] = span
    joined: dict[str, list[str]] = {}
    for id, trace in traces.items():
        names = (facts.conversation(span) for span in trace.values())
        joined.setdefault(str(next(filter(None, names), id)), []).append(id)
    for name, ids in joined.items():
        found = [call for id in ids for call in _distinct(_innermost(traces.pop(id), log))]
        found.sort(key=lambda call: call.span.start)
        id = name if len(ids) > 1 else ids[0]
        builder = RunBuilder(id or log.stem, format, exact=True, group=id)
        for call in found:
            with log.tolerating():
                _add(call, builder)
        lacks = (Lack.CONTENT,) * (not all(call.whole for call in found))
        lacks += (Lack.TOOL_DEFINITIONS,) * any(map(_lacks_tools, found))
        builder.run.origin = replace(
            builder.run.origin, exact=Lack.CONTENT not in lacks, lacks=lacks, keeps_ids=False
        )
        yield builder.run


def _innermost(trace: dict[str, Span], log: Log) -> list[_Call]:
    children: dict[str | None, list[Span]] = {}
    for span in trace.values():
        parent = span.parent if span.parent in trace and span.parent != span.id else None
        children.setdefault(parent, []).append(span)
    pending: list[tuple[Span, _Call | None, Json]] = [(span, None, None) for span in children.get(None, ())]
    nested: list[tuple[_Call, _Call | None]] = []
    for span, outer, agent in pending:
        with log.tolerating():
            agent = facts.agent(span) or agent
            if facts.is_model_call(span):
                call = _Call(
                    span, agent, facts.usage(span), *content.request_of(span), content.reply_of(span)
                )
                nested.append((call, outer))
                outer = call
        pending += [(child, outer, agent) for child in children.get(span.id, ())]
    kept: list[_Call] = []
    under: dict[_Call | None, list[_Call]] = {}
    for call, outer in reversed(nested):
        inner = under.pop(call, [])
        if not (inner and _wraps(call, inner)):
            kept.append(call)
            inner = [call]
        under.setdefault(outer, []).extend(inner)
    return kept[::-1]


def _wraps(outer: _Call, inner: list[_Call]) -> bool:
    """Not if it has a usage of its own: then a tool that it ran made the inner calls."""
    if outer.usage is None:
        return True
    counted = [call.usage for call in inner if call.usage]
    twins = [
        call
        for call in inner
        if (call.usage.input == outer.usage.input if call.usage else len(inner) == 1)
        or (len(inner) == 1 and call.usage and call.usage.output == outer.usage.output)
    ]
    if twins:
        twins[0].fill_from(outer)
    return bool(twins) or not counted or sum(usage.input for usage in counted) == outer.usage.input


def _distinct(calls: list[_Call]) -> list[_Call]:
    """Two instrumentations may each record one call, side by side."""
    kept: list[_Call] = []
    for call in sorted(calls, key=lambda call: call.span.start):
        if twin := next((other for other in kept[-_NEIGHBOURS:] if _same(other, call)), None):
            twin.fill_from(call)
        else:
            kept.append(call)
    return kept


def _same(earlier: _Call, later: _Call) -> bool:
    if later.span.start >= earlier.span.end:
        return False
    ids = facts.response_id(earlier.span), facts.response_id(later.span)
    if all(ids):
        return bool(ids[0] == ids[1])
    if not (earlier.usage and later.usage):
        return False
    counts = [(usage.input, usage.output) for usage in (earlier.usage, later.usage)]
    return counts[0] == counts[1] and earlier.span.attributes.keys() != later.span.attributes.keys()


def _lacks_tools(call: _Call) -> bool:
    if first(call.request, "tools functions config.tools toolConfig"):
        return False
    return any(
        first(message, "tool_calls call_id")
        or any(first(part, "type") == "tool_use" for part in listed(first(message, "content")))
        for message in [*listed(first(call.request, CONVERSATION_KEYS)), *call.reply]
    )


def _add(call: _Call, builder: RunBuilder) -> None:
    span = call.span
    builder.add_call(
        call.request,
        response_of(call.reply, call.usage) | {"id": facts.response_id(span)},
        time=span.start,
        error=None if call.reply else span.error,
        options=Options(agent=call.agent, model=facts.model(span), meta=span.meta),
    )

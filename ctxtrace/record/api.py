"""The public functions that record: `dump_context` and `tag`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, Unpack, overload

from ctxtrace.errors import suggestion
from ctxtrace.model import Source
from ctxtrace.names import SOURCE_NAMED, source_named
from ctxtrace.record import recorder, scope
from ctxtrace.record.guard import harmless
from ctxtrace.record.options import DumpOptions, TraceId, WrapperOptions, check_names, declarations, parse_id
from ctxtrace.record.process_trace import process_scope
from ctxtrace.record.wrapper import Wrapper
from ctxtrace.warn import warn_once

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")
_UNSET = object()


class Dump(NamedTuple):
    """What a dump returns: the trace's file and the context's fingerprint. Both are None if not recorded."""

    path: Path | None = None
    fingerprint: str | None = None


@overload
def dump_context(trace_id: _F, /) -> _F: ...
@overload
def dump_context(trace_id: TraceId | None = None, **options: Unpack[WrapperOptions]) -> Wrapper: ...
@overload
def dump_context(trace_id: TraceId | None, parts: object, **options: Unpack[DumpOptions]) -> Dump: ...
@overload
def dump_context(*, parts: object, **options: Unpack[DumpOptions]) -> Dump: ...
def dump_context(trace_id: Any = None, parts: object = _UNSET, **options: Any) -> Any:
    """Record what a language model is shown, as a trace to read with `ctxtrace view`.

    Without `parts`, it is a context manager and a decorator. It records every model request made inside it
    through httpx, httpx2, requests, aiohttp or botocore, which the providers' SDKs use::

        with dump_context("order-42", goal="Refund order 42") as run:
            client.chat.completions.create(model="gpt-4o", messages=messages)
        print(run.id, run.path)

        @dump_context  # each call is a trace with a fresh id
        def answer(question): ...

    With `parts`, it appends one step to the trace at once::

        path, fingerprint = dump_context("claim", {"system": prompt, "history": turns, "query": question})

    A failure to record gives one `RuntimeWarning`, and never raises.

    Args:
        trace_id: A string, an integer or a UUID. Using an id again adds steps to that trace. Left out, it
            is the enclosing trace's id, or else a fresh one.
        parts: The context: a request body, a list of messages, a string, or a dict of named parts in the
            order that you assemble them.
        goal: What the run is for. The rule `goal-visible` follows it.
        constraints: Sentences that must stay in the context. The rule `constraints-intact` follows them.
        task: A label. A new value starts a new task, and ends the last one's goal and constraints.
        agent: A name for the agent that makes these calls, which keeps its steps apart from other agents'.
        model: The model's name, where the request does not give it or gives it wrongly.
        window: The model's context window in tokens, for the rule `near-limit`.
        meta: Labels of your own, such as a version or a score.
        response: Only with `parts`: the reply as a body or an SDK's object, or the exception raised instead.
        dropped: Only with `parts`: named parts that you left out for lack of room.

    Returns:
        Without `parts`, a wrapper that has the trace's `id` and `path`. With `parts`, a named tuple of the
        trace's `path` and the context's `fingerprint`; both are None if nothing was recorded.

    Raises:
        TypeError: An option is unknown or needs `parts`, or the parts stand in place of the id.
    """
    check_names(options, has_parts=parts is not _UNSET)
    if parts is not _UNSET:
        return _dump(parse_id(trace_id), parts, options) or Dump()
    if callable(trace_id) or isinstance(trace_id, classmethod):
        return Wrapper(None, declarations(options))(trace_id)
    return Wrapper(parse_id(trace_id), declarations(options))


def tag(value: _T, source: str, name: str | None = None) -> _T:
    """Mark where a text came from, so that it counts as `source` wherever it is pasted into a prompt.

    Call it inside `with dump_context(...):`, or anywhere under `ctxtrace run`::

        policy = tag(search(question), "retrieval", name="refund-policy")
        prompt = f"Be brief. {policy}"

    The text is found again in a larger message, even re-indented or JSON-escaped, and only that span changes
    source. `ctxtrace show` lists the tags that were never found.

    Args:
        value: The text. A list is tagged item by item.
        source: What kind of content it is, such as "retrieval", "memory", "profile" or "summary". An unknown
            source counts as "other", with a warning.
        name: A name for the section that the text becomes.

    Returns:
        `value` itself, unchanged.
    """
    enclosing = scope.current() or process_scope()
    if enclosing is None:
        if recorder.active_settings():
            warn_once("tag outside", "tag() does nothing outside `with dump_context(...):`.")
    elif enclosing.settings and value is not None:
        source, name = str(source), str(name) if name else None
        if (known := source_named(source)) is None:
            advice = suggestion(source, SOURCE_NAMED)
            warn_once("tag source", f"{source!r} is not a source, so its text counts as 'other'.{advice}")
            known, name = Source.OTHER, name or source
        recorder.record_tag(enclosing, value, known, name)
    return value


@harmless
def _dump(trace_id: str | None, parts: object, options: dict[str, Any]) -> Dump | None:
    """Record `parts` as one step, with its response if the options have one. None if it was not recorded."""
    target = scope.current()
    scope.mark_used(target)
    if parts is None:
        warn_once("no parts", "dump_context was given parts=None, so it recorded nothing.")
        return None
    target = target or process_scope()
    if target is None or trace_id not in (None, target.trace_id):
        wrappers = target.wrappers if target else {}
        trace_id = trace_id or scope.fresh_id()
        target = scope.Scope(trace_id, recorder.active_settings(trace_id), wrappers, target)
        scope.mark_used(target)
    if target.settings is None:
        return None
    sent = recorder.record_parts(target, parts, declarations(options), options.get("dropped"))
    if sent is None:
        return None
    if (response := options.get("response")) is not None:
        sent.finish_dump(response)
    return Dump(sent.writer.path, sent.fingerprint)

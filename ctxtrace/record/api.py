"""dump_context and tag."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, Unpack, overload

from ctxtrace.errors import suggestion
from ctxtrace.model import Source
from ctxtrace.names import SOURCE_NAMED, source_named
from ctxtrace.record import recorder, scope
from ctxtrace.record.guard import harmless
from ctxtrace.record.options import (
    DumpOptions,
    TraceId,
    WrapperOptions,
    check_names,
    checked_id,
    declarations,
)
from ctxtrace.record.process_trace import process_scope
from ctxtrace.record.scope import Scope
from ctxtrace.record.wrapper import Wrapper
from ctxtrace.values.encode import decode, snapshot
from ctxtrace.warn import warn_once

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")
_UNSET = object()


class Dump(NamedTuple):
    """Both are None if nothing was recorded."""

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
    """Record what a model is shown.

    With `parts` (named parts, a request body, a message list or a string), append one step to the trace
    and return its file and the context's fingerprint. Without, return a context manager and decorator
    that records every model request made inside it. No id means the enclosing trace, else a fresh one.

    Options: `goal`, `constraints`, `task`, `agent`, `model`, `window` and `meta`; with `parts`, also
    `response` and `dropped`.
    """
    check_names(options, has_parts=parts is not _UNSET)
    if parts is not _UNSET:
        return _dump(checked_id(trace_id), parts, options) or Dump()
    if callable(trace_id) or isinstance(trace_id, classmethod):
        return Wrapper(None, declarations(options))(trace_id)
    return Wrapper(checked_id(trace_id), declarations(options))


def tag(value: _T, source: str, name: str | None = None) -> _T:
    """Mark where text came from, so that it counts as `source` wherever it is pasted. Returns `value`."""
    enclosing = scope.current() or process_scope()
    if enclosing is None:
        if recorder.active_settings():
            warn_once("tag outside", "tag() does nothing outside `with dump_context(...):`.")
    elif enclosing.settings and value is not None:
        source = str(source)
        if (known := source_named(source)) is None:
            advice = suggestion(source, SOURCE_NAMED)
            warn_once("tag source", f"{source!r} is not a source, so its text counts as 'other'.{advice}")
        label = name or (None if known else source)
        recorder.record_tag(enclosing, value, known or Source.OTHER, None if label is None else str(label))
    return value


@harmless
def _dump(trace_id: str | None, parts: object, options: dict[str, Any]) -> Dump | None:
    target = scope.current()
    if target:
        scope.mark_used(target)
    if parts is None:
        warn_once("no parts", "dump_context was given parts=None, so it recorded nothing.")
        return None
    target = target or process_scope()
    if target is None or trace_id not in (None, target.trace_id):
        wrappers = target.wrappers if target else {}
        trace_id = trace_id or scope.fresh_id()
        target = Scope(trace_id, recorder.active_settings(trace_id), wrappers, target)
        scope.mark_used(target)
    if target.settings is None:
        return None
    sent = recorder.record_parts(target, parts, declarations(options), options.get("dropped"))
    if sent is None:
        return None
    if (response := options.get("response")) is not None:
        _answer(sent, response)
    return Dump(sent.writer.path, sent.fingerprint)


@harmless
def _answer(sent: recorder.Sent, response: object) -> None:
    if isinstance(response, BaseException):
        sent.fail(response)
    else:
        sent.finish(decode(response) if isinstance(response, bytes) else snapshot(response))

"""Checking what an application passes to dump_context."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict
from uuid import UUID

from ctxtrace.errors import suggestion
from ctxtrace.model import Json
from ctxtrace.values.encode import snapshot
from ctxtrace.warn import warn_once

TraceId = str | int | UUID


class WrapperOptions(TypedDict, total=False):
    goal: str | None
    constraints: str | Iterable[str] | None
    task: TraceId | None
    agent: str | None
    model: str | None
    window: int | None
    meta: Mapping[str, object] | None


class DumpOptions(WrapperOptions, total=False):
    response: object
    dropped: object


def checked_id(trace_id: object) -> str | None:
    if isinstance(trace_id, Mapping | list | tuple):
        raise TypeError(
            f"dump_context takes the trace id first, not a {type(trace_id).__name__}. "
            'Write dump_context("order-42", parts), or dump_context(parts=parts).'
        )
    return None if trace_id is None else str(trace_id) or None


def check_names(options: Mapping[str, object], has_parts: bool) -> None:
    """A wrong name fails on the first run, as with any function; a wrong value never raises."""
    for name in options:
        if name not in DumpOptions.__annotations__:
            raise TypeError(
                f"dump_context has no option {name!r}.{suggestion(name, DumpOptions.__annotations__)}"
            )
        if name not in WrapperOptions.__annotations__ and not has_parts:
            raise TypeError(f"{name}= belongs to one call. Write dump_context(trace_id, parts, {name}=...).")


def declarations(options: Mapping[str, object]) -> dict[str, Json]:
    """A snapshot of the declarations, in the types that the file promises."""
    declared = {}
    for name, value in options.items():
        if value is not None and name in WrapperOptions.__annotations__:
            try:
                declared[name] = _converted(name, value)
            except Exception:
                warn_once(name, f"{name}= is ignored: it cannot be this {type(value).__name__}.")
    return declared


def _converted(name: str, value: Any) -> Json:
    match name:
        case "constraints":
            return [value] if isinstance(value, str) else [str(item) for item in value]
        case "meta":
            return snapshot(dict(value))
        case "window" if int(value) <= 0:
            raise ValueError
        case "window":
            return int(value)
    return str(value)

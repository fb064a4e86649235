"""Checks and converts the trace id and the options that an application passes to `dump_context`."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict
from uuid import UUID

from ctxtrace.errors import suggestion
from ctxtrace.model import Json
from ctxtrace.values.encode import snapshot
from ctxtrace.warn import warn_once

TraceId = str | int | UUID


class WrapperOptions(TypedDict, total=False):
    """The declarations, which both a wrapper and a dump take."""

    goal: str | None
    constraints: str | Iterable[str] | None
    task: TraceId | None
    agent: str | None
    model: str | None
    window: int | None
    meta: Mapping[str, object] | None


class DumpOptions(WrapperOptions, total=False):
    """The declarations, and the options that belong to one call."""

    response: object
    dropped: object


def parse_id(trace_id: object) -> str | None:
    """A trace id as a string, or None if it is None or empty. Raises TypeError for parts in its place."""
    if isinstance(trace_id, (Mapping, list, tuple)):
        raise TypeError(
            f"dump_context takes the trace id first, not a {type(trace_id).__name__}. "
            'Write dump_context("order-42", parts), or dump_context(parts=parts).'
        )
    text = "" if trace_id is None else str(trace_id)
    return text or None


def check_names(options: Mapping[str, object], has_parts: bool) -> None:
    """Raise TypeError for an unknown or misplaced option, as any function would. A bad value only warns."""
    for name in options:
        if name not in DumpOptions.__annotations__:
            advice = suggestion(name, DumpOptions.__annotations__)
            raise TypeError(f"dump_context has no option {name!r}.{advice}")
        if name not in WrapperOptions.__annotations__ and not has_parts:
            raise TypeError(f"{name}= belongs to one call. Write dump_context(trace_id, parts, {name}=...).")


def declarations(options: Mapping[str, object]) -> dict[str, Json]:
    """A copy of the declarations among the options, as JSON. A bad value is left out, with a warning."""
    declared = {}
    for name, value in options.items():
        if value is not None and name in WrapperOptions.__annotations__:
            try:
                declared[name] = _converted(name, value)
            except Exception:
                warn_once(name, f"{name}= is ignored: it cannot be this {type(value).__name__}.")
    return declared


def _converted(name: str, value: Any) -> Json:
    """A declaration's value in the type that the trace file gives it. Raises if it cannot be converted."""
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

"""The wrapper that `dump_context` returns when it is given no parts."""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Self, TypeVar, cast

from ctxtrace.model import Json
from ctxtrace.record import hooks, lifetime, scope
from ctxtrace.record.decorator import decorated
from ctxtrace.record.generators import is_generator
from ctxtrace.record.recorder import active_settings
from ctxtrace.record.scope import Scope
from ctxtrace.warn import warn_once

_F = TypeVar("_F", bound=Callable[..., Any])


class Wrapper:
    """A context manager and decorator that records every model request made inside it.

    One wrapper may be entered many times, also by several threads or tasks at once. Each entry has a scope.
    """

    def __init__(self, trace_id: str | None, options: dict[str, Json]) -> None:
        self._trace_id, self._options = trace_id, options
        self._used = False
        self._open: list[Scope] = []
        self._latest: Scope | None = None
        self._promised_id: str | None = None
        """The trace id that `id` has given out for the next entry."""

    @property
    def id(self) -> str:
        """The trace's id. Read before entry, it is the one that the first entry will use."""
        if entry := self._running_scope() or self._latest:
            return entry.trace_id
        self._promised_id = self._next_id(scope.current())
        return self._promised_id

    @property
    def path(self) -> Path | None:
        """The trace's file, or None while nothing has been recorded."""
        entry = self._running_scope() or self._latest
        return entry.path if entry else None

    def __enter__(self) -> Self:
        return self._enter(sys._getframe(1))

    def __exit__(self, kind: object, *_: object) -> None:
        # No token is reset: a generator may be closed in another task than the one that entered it.
        if entry := self._running_scope() or next(reversed(self._open), None):
            self._open.remove(entry)
            lifetime.end(entry, failed=kind is not None)
            scope.entered.set(scope.in_context())

    async def __aenter__(self) -> Self:
        return self._enter(sys._getframe(1))

    async def __aexit__(self, kind: object, *_: object) -> None:
        self.__exit__(kind)

    def __call__(self, function: _F) -> _F:
        """Decorate a function, a coroutine function or a generator function. Each call is one entry."""
        self._used = True
        if isinstance(function, staticmethod | classmethod):
            return cast(_F, type(function)(self(function.__func__)))
        code = getattr(inspect.unwrap(function), "__code__", None)
        return cast(_F, decorated(function, lambda: self._begin(scope.current(), code, generator=None)))

    def __del__(self) -> None:
        if not self._used:
            warn_once(
                "never entered",
                "dump_context() without parts records nothing by itself. Write `with dump_context(...):`, "
                "use it as a decorator, or pass the parts to dump.",
            )

    def _enter(self, frame: FrameType) -> Self:
        """Open a scope for the `with` statement that is running in the stack frame `frame`."""
        generator = frame if is_generator(frame) else None
        parent = scope.current()
        while generator and parent and _is_suspended_sibling(parent.generator, generator):
            parent = parent.parent
        entry = self._begin(parent, frame.f_code, generator)
        self._open.append(entry)
        scope.entered.set(entry)
        return self

    def _running_scope(self) -> Scope | None:
        """The scope of this wrapper's `with` block that the running code is inside, if there is one."""
        entry = scope.current()
        while entry and entry not in self._open:
            entry = entry.parent
        return entry

    def _next_id(self, parent: Scope | None) -> str:
        """The trace id for the next entry: the given one, the promised one, the parent's or a fresh one."""
        return self._trace_id or self._promised_id or (parent.trace_id if parent else scope.fresh_id())

    def _begin(self, parent: Scope | None, code: CodeType | None, generator: FrameType | None) -> Scope:
        """Make and register the scope of one entry, and install the hooks. The caller makes it current."""
        trace_id = self._next_id(parent)
        self._used, self._promised_id = True, None
        settings = parent.settings if parent and parent.trace_id == trace_id else active_settings(trace_id)
        if settings:
            hooks.install()
        wrappers = (parent.wrappers if parent else {}) | {os.urandom(6).hex(): self._options}
        self._latest = entry = Scope(trace_id, settings, wrappers, parent, generator=generator)
        lifetime.begin(entry, code)
        return entry


def _is_suspended_sibling(other: FrameType | None, frame: FrameType) -> bool:
    """Whether `other` is a suspended generator of the same sync generator function as `frame`.

    Generators that take turns in one thread leave their scopes in each other's context, but are not nested.
    """
    if other is None or other.f_back:  # only a running generator has a caller
        return False
    return other.f_code is frame.f_code and bool(frame.f_code.co_flags & inspect.CO_GENERATOR)

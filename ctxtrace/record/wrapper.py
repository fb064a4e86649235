"""dump_context without parts: a context manager and a decorator."""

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
from ctxtrace.record.frames import is_generator
from ctxtrace.record.recorder import active_settings
from ctxtrace.record.scope import Scope
from ctxtrace.warn import warn_once

_F = TypeVar("_F", bound=Callable[..., Any])


class Wrapper:
    """Records every model request made inside it."""

    def __init__(self, trace_id: str | None, options: dict[str, Json]) -> None:
        self._trace_id, self._options = trace_id, options
        self._used = False
        self._open: list[Scope] = []
        self._latest: Scope | None = None
        self._promised_id: str | None = None

    @property
    def id(self) -> str:
        """The trace's id. Read before entry, it is the one that the first entry will use."""
        if own := self._own() or self._latest:
            return own.trace_id
        self._promised_id = self._next_id(scope.current())
        return self._promised_id

    @property
    def path(self) -> Path | None:
        """The trace's file, or None while nothing has been recorded."""
        own = self._own() or self._latest
        return own.path if own else None

    def __enter__(self) -> Self:
        return self._enter(sys._getframe(1))

    def __exit__(self, kind: object, *_: object) -> None:
        # No token is reset: a generator may be closed in another task than the one that entered it.
        if own := self._own() or next(reversed(self._open), None):
            self._open.remove(own)
            lifetime.end(own, failed=kind is not None)
            scope.entered.set(scope.in_context())

    async def __aenter__(self) -> Self:
        return self._enter(sys._getframe(1))

    async def __aexit__(self, kind: object, *_: object) -> None:
        self.__exit__(kind)

    def __call__(self, function: _F) -> _F:
        self._used = True
        if isinstance(function, staticmethod | classmethod):
            return cast(_F, type(function)(self(function.__func__)))
        code = getattr(inspect.unwrap(function), "__code__", None)
        return cast(_F, decorated(function, lambda: self._begin(scope.current(), code)))

    def __del__(self) -> None:
        if not self._used:
            warn_once(
                "never entered",
                "dump_context() without parts records nothing by itself. Write `with dump_context(...):`, "
                "use it as a decorator, or pass the parts to dump.",
            )

    def _enter(self, frame: FrameType) -> Self:
        generator = frame if is_generator(frame) else None
        parent = scope.current()
        while generator and parent and _is_waiting_twin(parent.generator, generator):
            parent = parent.parent
        own = self._begin(parent, frame.f_code, generator)
        self._open.append(own)
        scope.entered.set(own)
        return self

    def _own(self) -> Scope | None:
        """The entry that the running code is inside: threads and tasks may share one wrapper."""
        own = scope.current()
        while own and own not in self._open:
            own = own.parent
        return own

    def _next_id(self, enclosing: Scope | None) -> str:
        return self._trace_id or self._promised_id or (enclosing.trace_id if enclosing else scope.fresh_id())

    def _begin(
        self, parent: Scope | None, code: CodeType | None, generator: FrameType | None = None
    ) -> Scope:
        trace_id = self._next_id(parent)
        self._used, self._promised_id = True, None
        settings = parent.settings if parent and parent.trace_id == trace_id else active_settings(trace_id)
        if settings:
            hooks.install()
        wrappers = (parent.wrappers if parent else {}) | {os.urandom(6).hex(): self._options}
        self._latest = own = Scope(trace_id, settings, wrappers, parent, generator=generator)
        lifetime.begin(own, code)
        return own


def _is_waiting_twin(other: FrameType | None, frame: FrameType) -> bool:
    """Generators that take turns in one thread leave their wrappers in each other's context."""
    return bool(
        other
        and other.f_code is frame.f_code
        and not other.f_back
        and frame.f_code.co_flags & inspect.CO_GENERATOR
    )

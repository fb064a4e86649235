"""Decorates a function of any kind, so that its scope is current only while its own code runs."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import wraps
from typing import Any

from ctxtrace.record import lifetime
from ctxtrace.record.scope import Scope, entered


class _Running:
    """A `with` block that makes a decorated call's scope current. A generator enters it for each resume.

    Not a `@contextmanager`, which fails on an exception that is a frozen dataclass.
    """

    def __init__(self, call_scope: Scope) -> None:
        self._innermost: Scope | None = call_scope

    def __enter__(self) -> None:
        self._token = entered.set(self._innermost)

    def __exit__(self, *_: object) -> None:
        self._innermost = entered.get()  # a generator may be suspended inside a wrapper of its own
        with suppress(ValueError):  # an abandoned coroutine is closed in whatever context collects it
            entered.reset(self._token)


class _Lifetime:
    """A `with` block around the whole of a decorated call or generator, which ends its scope on exit."""

    def __init__(self, call_scope: Scope) -> None:
        self._scope = call_scope

    def __enter__(self) -> _Running:
        return _Running(self._scope)

    def __exit__(self, kind: object, *_: object) -> None:
        lifetime.end(self._scope, failed=kind is not None)


def decorated(function: Callable[..., Any], begin: Callable[[], Scope]) -> Callable[..., Any]:
    """A function of the same kind that runs `function` inside a new scope from `begin` on each call.

    A generator's scope begins when it is first resumed. What is sent or thrown into it is passed on.
    """

    def plain(*args: Any, **kwargs: Any) -> Any:
        with _Lifetime(begin()) as running, running:
            return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with _Lifetime(begin()) as running, running:
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        resume, argument = inner.send, None
        with _Lifetime(begin()) as running:
            while True:
                try:
                    with running:
                        item = resume(argument)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, argument = inner.send, (yield item)
                except BaseException as thrown:
                    resume, argument = inner.throw, thrown

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        resuming = _start_hidden(inner)
        with _Lifetime(begin()) as running:
            while True:
                try:
                    with running:
                        item = await resuming
                except StopAsyncIteration:
                    return
                try:
                    resuming = inner.asend((yield item))
                except BaseException as thrown:
                    resuming = inner.athrow(thrown)

    if inspect.isasyncgenfunction(function):
        return wraps(function)(async_generator)
    if inspect.isgeneratorfunction(function):
        return wraps(function)(generator)
    return wraps(function)(coroutine if inspect.iscoroutinefunction(function) else plain)


def _start_hidden(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """The awaitable that starts an async generator, made so that the event loop does not learn of it.

    At shutdown a loop closes all the generators that it knows at once. This one is closed by its decorator.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)

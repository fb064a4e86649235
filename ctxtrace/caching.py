"""Caches that do not keep a trace, or its text, alive after the work on it is done.

A module-level `lru_cache` holds its arguments and results for as long as the process runs. Use one of the
three decorators here instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, AnyStr, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])
_Result = TypeVar("_Result")

LONGEST_KEPT = 300
"""Characters or bytes. The result for a longer text is dropped when the `cache_scope` ends."""

_open_caches: ContextVar[dict[object, Any] | None] = ContextVar("open_caches", default=None)
"""The cache of each function in the open scope. None if no scope is open."""
_text_caches: list["_ShortTexts"] = []


@contextmanager
def cache_scope() -> Iterator[None]:
    """Turns scoped caches on for one job, such as a check or a diff, and drops them at its end.

    A scope inside another shares the outer one's caches. It can also decorate a function, but no generator.
    """
    outer = _open_caches.get()
    token = _open_caches.set({} if outer is None else outer)
    try:
        yield
    finally:
        _open_caches.reset(token)


def scoped_cache(maxsize: int) -> Callable[[_Function], _Function]:
    """An `lru_cache` that lasts as long as the open `cache_scope`. Outside a scope nothing is cached.

    The function must be called with positional arguments only.
    """

    def decorate(function: Any) -> Any:
        @wraps(function)
        def cached(*arguments: object) -> object:
            caches = _open_caches.get()
            if caches is None:
                return function(*arguments)
            if function not in caches:
                caches[function] = lru_cache(maxsize)(function)
            return caches[function](*arguments)

        return cached

    return decorate


def trace_cache(function: _Function) -> _Function:
    """Keeps a function's results in its first argument, a `Trace`, so that they last as long as the trace.

    The function must be called with positional arguments only.
    """

    @wraps(function)
    def cached(trace: Any, *arguments: object) -> object:
        key = function, arguments
        if key not in trace.cache:
            trace.cache[key] = function(trace, *arguments)
        return trace.cache[key]

    return cast("_Function", cached)


def text_cache(maxsize: int) -> Callable[[Callable[[AnyStr], _Result]], Callable[[AnyStr], _Result]]:
    """A cache for a function of one word or sentence. It lasts, except for texts over `LONGEST_KEPT`."""
    return lambda function: _ShortTexts(function, maxsize).__getitem__


def clear_text_caches() -> None:
    """Empties every `text_cache`, for a long job that will not meet the same sentences again."""
    for cache in _text_caches:
        cache.clear()


class _ShortTexts(dict[Any, Any]):
    """A function's results by text, emptied when full. A dict, so that a hit runs no Python code."""

    def __init__(self, function: Callable[[Any], Any], maxsize: int) -> None:
        self._function, self._maxsize = function, maxsize
        self._for_long_text = scoped_cache(maxsize)(function)
        _text_caches.append(self)

    def __missing__(self, text: str | bytes) -> Any:
        if len(text) > LONGEST_KEPT:
            return self._for_long_text(text)
        if len(self) >= self._maxsize:
            self.clear()
        result = self[text] = self._function(text)
        return result

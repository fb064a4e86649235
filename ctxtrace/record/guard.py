"""Turns the recorder's own failures into warnings, so that none reaches the application."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from ctxtrace.errors import CtxtraceError
from ctxtrace.warn import warn_once

_P = ParamSpec("_P")
_R = TypeVar("_R")


def harmless(work: Callable[_P, _R]) -> Callable[_P, _R | None]:
    """Make a function return None where it would raise. Each type of exception gives one warning."""

    @wraps(work)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R | None:
        try:
            return work(*args, **kwargs)
        except Exception as error:
            cause = str(error) if isinstance(error, OSError | CtxtraceError) else repr(error)
            warn_once(type(error).__name__, f"could not record, and the application goes on. {cause}")
            return None

    return guarded

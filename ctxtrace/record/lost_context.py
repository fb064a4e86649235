"""Telling a call that has lost its wrapper from one that was never meant to have any.

All of this only decides whether to warn. No call is given a trace on such evidence.
"""

import re
import threading
from contextvars import ContextVar
from types import CodeType
from typing import TYPE_CHECKING

from ctxtrace.record import process
from ctxtrace.record.frames import is_generator, stack

if TYPE_CHECKING:
    from ctxtrace.record.scope import Scope

_Place = tuple[str, int]

# Set once, here. Tasks and copied contexts inherit it, and a thread that was given no context does not.
_inherited = ContextVar("ctxtrace inherited", default=False)
_inherited.set(True)
_threads: dict["Scope", str] = {}
"""The name of the thread that entered each open wrapper."""
_wrapping: dict[_Place, CodeType] = {}
"""The functions that have held a wrapper."""
_ran_inside: set[_Place] = set()
"""The generator functions that have made a call inside one."""


def opened(entry: "Scope", code: CodeType | None) -> None:
    _threads[entry] = threading.current_thread().name
    if code:
        _wrapping[_place(code)] = code


def closed(entry: "Scope") -> None:
    _threads.pop(entry, None)


def called_inside() -> None:
    _ran_inside.update(_place(frame.f_code) for frame in stack() if is_generator(frame))


def from_thread() -> list["Scope"]:
    """The open wrappers that may have handed work to this thread, if it has no context."""
    thread = threading.current_thread()
    if _inherited.get() or thread is threading.main_thread() or thread.name == "AnyIO worker thread":
        return []
    # A thread of the same pool is serving another request.
    pool = _pool(thread.name)
    return [entry for entry, name in _threads.copy().items() if _pool(name) != pool]


def late_generator() -> str | None:
    """The name of a running generator that a wrapping function made, and returned before it ran."""
    frames = list(stack())
    running = {_place(frame.f_code) for frame in frames}
    for code in (frame.f_code for frame in frames if is_generator(frame)):
        if _place(code) not in _ran_inside and any(
            place not in running and _mentions(maker, code) for place, maker in _wrapping.copy().items()
        ):
            return code.co_name
    return None


def _mentions(maker: CodeType, code: CodeType) -> bool:
    return code.co_name in maker.co_names + maker.co_freevars or any(code is own for own in maker.co_consts)


def _place(code: CodeType) -> _Place:
    """Cheaper to hash than the code."""
    return code.co_filename, code.co_firstlineno


def _pool(thread_name: str) -> str:
    return re.sub(r"\d+(?=\D*$)", "", thread_name)


process.on_fork(_threads.clear)

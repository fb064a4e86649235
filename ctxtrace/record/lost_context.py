"""Warns of a call that was probably meant to be inside a wrapper, but ran without the wrapper's context.

The evidence kept here only decides whether to warn. No call is given a trace because of it.
"""

import re
import threading
from contextvars import ContextVar
from types import CodeType

from ctxtrace.record import process
from ctxtrace.record.generators import is_generator, stack
from ctxtrace.record.scope import Scope, entered
from ctxtrace.warn import has_warned, warn_once

_Place = tuple[str, int]

_has_context = ContextVar("ctxtrace inherited", default=False)
"""True in the importing thread's context and in copies of it. False in a thread that was given no context."""
_has_context.set(True)
_threads: dict[Scope, str] = {}
"""The name of the thread that entered each open scope."""
_wrapping: dict[_Place, CodeType] = {}
"""The functions that have entered a wrapper or are decorated with one."""
_ran_inside: set[_Place] = set()
"""The generator functions that have made a call inside a wrapper."""


def opened(scope: Scope, code: CodeType | None) -> None:
    """Remember the thread that has entered a scope, and `code`, the function that the wrapper is in or on."""
    _threads[scope] = threading.current_thread().name
    if code:
        _wrapping[_place(code)] = code


def closed(scope: Scope) -> None:
    """Forget a scope that has ended."""
    _threads.pop(scope, None)


def called_inside() -> None:
    """Remember that the running generators made a call inside a wrapper, so that they are never suspected."""
    if not has_warned("escaped generator"):
        _ran_inside.update(_place(frame.f_code) for frame in stack() if is_generator(frame))


def called_outside(fate: str) -> None:
    """Warn if a call outside any wrapper seems to belong in one. `fate` is such as "was not recorded"."""
    if ended := entered.get():
        if ended.settings:
            warn_once(
                "escaped task",
                f"a model call {fate}: its task or worker outlived the wrapper of {ended.trace_id!r}. "
                "Wait for it inside the wrapper, or give it a wrapper of its own.",
            )
    elif suspects := _scopes_behind_thread():
        for suspect in suspects:
            suspect.used = True  # spares it a second warning for the same mistake
        warn_once(
            "escaped thread",
            f"a model call {fate}: a wrapper is open, but this thread was not given its context. "
            "If the call belongs in it, write `pool.submit(contextvars.copy_context().run, function, ...)`.",
        )
    elif not has_warned("escaped generator") and (name := _late_generator()):
        warn_once(
            "escaped generator",
            f"a model call {fate}: the generator {name}() outlived the wrapper that it was made in, "
            "as a streaming response does. Put @dump_context on the generator itself.",
        )


def _scopes_behind_thread() -> list[Scope]:
    """The open scopes that may have handed work to this thread. Empty if the thread was given a context."""
    thread = threading.current_thread()
    if _has_context.get() or thread is threading.main_thread() or thread.name == "AnyIO worker thread":
        return []
    # A scope in another thread of the same pool is serving another request.
    pool = _pool_name(thread.name)
    return [scope for scope, name in _threads.copy().items() if _pool_name(name) != pool]


def _late_generator() -> str | None:
    """The name of a running generator that a function with a wrapper made and has returned, if there is one.

    An example is `body` after a wrapped handler has done `return StreamingResponse(body())`.
    """
    frames = list(stack())
    running = {_place(frame.f_code) for frame in frames}
    for code in (frame.f_code for frame in frames if is_generator(frame)):
        returned = (function for place, function in _wrapping.copy().items() if place not in running)
        if _place(code) not in _ran_inside and any(_mentions(function, code) for function in returned):
            return code.co_name
    return None


def _mentions(function: CodeType, generator: CodeType) -> bool:
    """Whether a function uses a generator function's name, or defines it in its body."""
    is_named = generator.co_name in function.co_names + function.co_freevars
    return is_named or any(constant is generator for constant in function.co_consts)


def _place(code: CodeType) -> _Place:
    """A function's file and first line, which identify it and are cheaper to hash than its code."""
    return code.co_filename, code.co_firstlineno


def _pool_name(thread_name: str) -> str:
    """A thread's name without its last number: `ThreadPoolExecutor-0_3` gives `ThreadPoolExecutor-0_`."""
    return re.sub(r"\d+(?=\D*$)", "", thread_name)


process.on_fork(_threads.clear)

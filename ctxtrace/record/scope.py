"""Which wrapper, if any, the running code is inside."""

import os
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from mmap import mmap
from pathlib import Path
from types import FrameType

from ctxtrace.model import Json
from ctxtrace.record import lost_context, process
from ctxtrace.record.frames import stack
from ctxtrace.record.guard import harmless, has_warned, warn_once
from ctxtrace.settings import Settings


@dataclass(eq=False, slots=True)
class Scope:
    """One entry into a wrapper."""

    trace_id: str
    settings: Settings | None
    """As they were on entry, so that a change of directory cannot split the trace. None records nothing."""
    wrappers: dict[str, dict[str, Json]]
    """The options of this entry and of those round it, by an id for each."""
    parent: "Scope | None"
    path: Path | None = None
    began: float = field(default_factory=time.time)
    ended: bool = False
    used: bool = False
    """It saw a call or a dump, or cannot tell that it did not."""
    generator: FrameType | None = None
    """The generator whose `with` block this is, while it is open."""
    ended_in_parent: mmap | None = None
    """One byte shared with forked workers, which keep their copy of the context for life."""

    @property
    def is_open(self) -> bool:
        return not (self.ended or (self.ended_in_parent and self.ended_in_parent[0]))

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


entered: ContextVar[Scope | None] = ContextVar("ctxtrace", default=None)
in_generators: dict[FrameType, list[Scope]] = {}
"""The open `with` blocks of each generator, outermost first."""
unused: dict[str, set[Scope]] = {}
"""By trace id, the open wrappers that have seen nothing yet."""
capturing: Scope | None = None
"""In a test's snapshot block, what takes the calls that are outside any wrapper, in every thread."""


def in_context() -> Scope | None:
    """The context's innermost open wrapper. A task keeps its copy of the context after one has ended."""
    scope = entered.get()
    while scope and not scope.is_open:
        scope = scope.parent
    return scope


def current() -> Scope | None:
    """The innermost open wrapper."""
    scope = in_context()
    if in_generators:
        # A generator may be resumed in a context that lacks its wrapper, or that has another generator's.
        own = next((held for frame in stack() for held in in_generators.get(frame, [])[-1:]), None)
        if own and own.is_open and (scope is None or scope.generator or scope in own.outwards()):
            return own
    return scope


@harmless
def for_model_call() -> Scope | None:
    """The scope that a hook should record a model request under."""
    if scope := current():
        mark_used(scope)
        if not has_warned("escaped generator"):
            lost_context.called_inside()
        return scope
    scope = of_process()
    _warn_if_escaped(f"went to the process's trace {scope.trace_id!r}" if scope else "was not recorded")
    return scope


def of_process() -> Scope | None:
    """Under `ctxtrace run` or in a snapshot block, what takes the calls that are outside any wrapper."""
    if capturing or not process.run_notes:
        return capturing
    from ctxtrace.record.launch.process_trace import process_scope

    return process_scope()


def mark_used(scope: Scope) -> None:
    """A call counts for the wrappers round it, and for any other that has the id of one of those."""
    for own in scope.outwards():
        own.used = True
        for other in tuple(unused.pop(own.trace_id, ())):
            other.used = True
        if process.run_notes and own.settings:
            process.note_folder(own.settings.dir)


def fresh_id() -> str:
    return f"{time.strftime('%m%d-%H%M%S')}-{os.urandom(5).hex()}"


def _warn_if_escaped(fate: str) -> None:
    if ended := entered.get():
        if ended.settings:
            warn_once(
                "escaped task",
                f"a model call {fate}: its task or worker outlived the wrapper of {ended.trace_id!r}. "
                "Wait for it inside the wrapper, or give it a wrapper of its own.",
            )
    elif suspects := lost_context.from_thread():
        for suspect in suspects:
            suspect.used = True  # one cause, one warning
        warn_once(
            "escaped thread",
            f"a model call {fate}: a wrapper is open, but this thread was not given its context. "
            "If the call belongs in it, write `pool.submit(contextvars.copy_context().run, function, ...)`.",
        )
    elif not has_warned("escaped generator") and (name := lost_context.late_generator()):
        warn_once(
            "escaped generator",
            f"a model call {fate}: the generator {name}() outlived the wrapper that it was made in, "
            "as a streaming response does. Put @dump_context on the generator itself.",
        )


@harmless
def _before_fork() -> None:
    # After a bare os.fork() the child leaves the wrapper by itself. A multiprocessing worker never does.
    is_worker = any(frame.f_code.co_filename.endswith("popen_fork.py") for frame in stack())
    for own in scope.outwards() if (scope := current()) else ():
        own.used = True
        if is_worker and own.ended_in_parent is None:
            own.ended_in_parent = mmap(-1, 1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)

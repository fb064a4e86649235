"""Recording all that a process sends for a while, apart from the user's own traces."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.record import hooks, scope
from ctxtrace.record.scope import Scope


@contextmanager
def capture(folder: Path) -> Iterator[None]:
    """The application's wrappers keep their own traces. Calls outside them share a fresh one."""
    if scope.capturing:
        raise CtxtraceError("a context_snapshot block is open already, and blocks cannot overlap.")
    # A wrapper holds on to the settings that it was entered with, as one in a fixture does.
    enclosing = scope.current()
    held = [(own, own.settings, own.path) for own in (enclosing.outwards() if enclosing else ())]
    with settings.overriding(dir=folder, disable=False, content=True, sample=1, max_bytes=None):
        whole = settings.current()
        hooks.install()
        scope.capturing = Scope(scope.fresh_id(), whole, {}, None)
        for own, *_ in held:
            own.settings = whole
        try:
            yield
        finally:
            scope.capturing = None
            for own, before, path in held:
                own.settings, own.path = before, path

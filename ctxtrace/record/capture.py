"""Records every call of the process for a while, apart from the user's traces. Snapshot tests use this."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.record import hooks, process_trace, scope


@contextmanager
def capture(folder: Path) -> Iterator[None]:
    """In the block, record every call into `folder`, with its text, whatever the settings say but `redact`.

    The application's wrappers keep their own trace ids. Calls outside them share one new trace.
    """
    if process_trace.capturing:
        raise CtxtraceError("a context_snapshot block is open already, and blocks cannot overlap.")
    # A wrapper that is open already, as one in a fixture is, keeps the settings that it was entered with.
    saved = [(each, each.settings, each.path) for each in scope.outwards(scope.current())]
    with settings.overriding(dir=folder, disable=False, content=True, sample=1, max_bytes=None):
        block_settings = settings.current()
        hooks.install()
        process_trace.capturing = scope.Scope(scope.fresh_id(), block_settings)
        for enclosing, *_ in saved:
            enclosing.settings = block_settings
        try:
            yield
        finally:
            process_trace.capturing = None
            for enclosing, saved_settings, saved_path in saved:
                enclosing.settings, enclosing.path = saved_settings, saved_path

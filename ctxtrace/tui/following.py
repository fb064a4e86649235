"""Keeps screens up to date with trace files that are being written.

The system's notifications say when a folder has changed. The files are also polled, at a small share of a
core, because no notification comes from a network drive, or from a folder that does not exist yet.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.screen import View
from ctxtrace.tui.work import off_thread

_POLL_SECONDS = 0.5
"""The shortest wait between two looks at the trace files."""
_POLL_SHARE = 0.01
"""The share of a core that may be spent on looking at files without a notification."""
_GATHER_MILLISECONDS = 200
"""The longest that a notification is held back while more changes keep coming."""


async def follow(watcher: TraceWatcher, screens: Callable[[], Iterable[object]]) -> None:
    """Tell the screens each time that the files change. Files that are slow to read are read less often."""
    notifier = _Notifier(watcher.place)
    seconds_spent = 0.0
    try:
        while True:
            await asyncio.sleep(max(_POLL_SECONDS, 2 * seconds_spent))
            await notifier.wait(watcher.listing_seconds / _POLL_SHARE - _POLL_SECONDS)
            began = time.monotonic()
            with suppress(CtxtraceError, OSError):  # a file that is half written, or gone, is read next time
                if await off_thread(watcher.refresh, "live"):
                    for screen in screens():
                        if isinstance(screen, View):
                            await screen.update_runs(watcher.runs)
            seconds_spent = time.monotonic() - began
    finally:
        notifier.stop()


class _Notifier:
    """Waits for the system to say that something in a folder has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._loop, self._changed = folder, asyncio.get_running_loop(), asyncio.Event()
        self._thread: threading.Thread | None = None
        self._is_stopped = False

    async def wait(self, seconds: float) -> None:
        """Return once there has been a change since the last call, or after `seconds` at the latest."""
        if seconds <= 0:
            return
        if not self._is_stopped and not (self._thread and self._thread.is_alive()) and self._folder.is_dir():
            # It is no daemon, because Python can crash if it exits while a thread is in native code.
            self._thread = threading.Thread(target=self._listen, daemon=False)
            self._thread.start()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)
        self._changed.clear()

    def stop(self) -> None:
        """Stop listening for good."""
        self._is_stopped = True

    def is_set(self) -> bool:
        """Whether to stop listening. watchfiles asks this of its `stop_event` many times a second."""
        return self._is_stopped or not threading.main_thread().is_alive()

    def _listen(self) -> None:
        """Pass notifications on until the folder is deleted. If the system gives none, polling remains."""
        from watchfiles import watch

        try:
            changes = watch(
                self._folder,
                watch_filter=None,
                debounce=_GATHER_MILLISECONDS,
                stop_event=self,
                rust_timeout=_GATHER_MILLISECONDS,
                yield_on_timeout=True,
                force_polling=False,
                ignore_permission_denied=True,
            )
            for number, changed in enumerate(changes):
                if changed or number == 0:  # a change may also have come before the listening began
                    self._loop.call_soon_threadsafe(self._changed.set)
                if not self._folder.is_dir():
                    break
        except (OSError, RuntimeError):  # such as the system's limit on watched folders
            self.stop()

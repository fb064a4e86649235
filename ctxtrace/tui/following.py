"""Keeps screens up to date with trace files that are being written."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from ctxtrace.errors import CtxtraceError
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.screen import View
from ctxtrace.tui.work import off_thread

_POLL_SECONDS = 0.5
"""The shortest wait between two looks at the trace files."""


async def follow(watcher: TraceWatcher, screens: Callable[[], Iterable[object]]) -> None:
    """Tell the screens each time that the files change. Files that are slow to read are read less often."""
    seconds_spent = 0.0
    while True:
        await asyncio.sleep(max(_POLL_SECONDS, 2 * seconds_spent))
        began = time.monotonic()
        with suppress(CtxtraceError, OSError):  # a file that is half written, or gone, is read next time
            if await off_thread(watcher.refresh, "live"):
                for screen in screens():
                    if isinstance(screen, View):
                        await screen.update_runs(watcher.runs)
        seconds_spent = time.monotonic() - began

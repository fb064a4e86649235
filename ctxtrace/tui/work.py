"""Runs slow jobs on background threads, so that the UI keeps answering keys."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar, cast

from textual.dom import DOMNode
from textual.worker import WorkType

from ctxtrace.errors import CtxtraceError
from ctxtrace.report.style import visible

_T = TypeVar("_T")
_queue_locks: dict[str, threading.Lock] = {}


async def off_thread(job: Callable[[], _T], queue: str) -> _T:
    """Run a job on a new thread and return its result.

    Jobs with the same `queue` name run one at a time, and one that is cancelled while it waits never runs.
    The thread is a daemon, unlike an executor's, so that quitting does not wait for a long job.
    """
    future: Future[_T] = Future()

    def run() -> None:
        with _queue_locks.setdefault(queue, threading.Lock()):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def start_job(
    node: DOMNode,
    queue: str,
    job: Callable[[], _T],
    on_result: Callable[[_T], object],
    on_end: Callable[[], object] = lambda: None,
) -> None:
    """Start a job in the background, and pass its result to `on_result` on the UI thread.

    A newer job from the same node and queue cancels this one, and then neither callback is called.
    An expected error is shown as a notification. `on_end` is called after the result or the error.
    """

    async def deliver() -> None:
        try:
            result = await off_thread(job, queue)
        except (CtxtraceError, OSError, RecursionError) as error:
            node.app.notify(visible(str(error)), severity="error", markup=False)
        else:
            on_result(result)
        on_end()

    node.run_worker(cast(WorkType[None], deliver), group=queue, exclusive=True)

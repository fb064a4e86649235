"""Runs jobs in several processes. Results and warnings come back in the order of the jobs."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from logging.handlers import BufferingHandler
from typing import TypeVar

from ctxtrace import settings
from ctxtrace.caching import cache_scope, clear_text_caches
from ctxtrace.errors import CtxtraceError

_Job = TypeVar("_Job")
_Value = TypeVar("_Value")
Done = tuple[_Value, list[str]]
"""A job's result, and the warnings that the job logged."""

_BYTES_PER_WORKER = 3 << 20
"""Bytes that take about as long to analyse as a worker takes to start."""
_BATCH = 1 << 20
"""Bytes. Jobs are sent to a worker in batches of at least this weight."""
_BATCHES_AHEAD = 4
"""How many batches may be waiting for each worker."""
_TIDY_EVERY = 8 << 20
"""Bytes of input between garbage collections."""
_MOST_WORKERS = 61
"""Windows allows no more."""

_bytes_since_tidy = 0


def workers_for(weight: int) -> int:
    """How many processes to use for `weight` bytes of input: at least one, and at most one a core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, weight // _BYTES_PER_WORKER, _MOST_WORKERS))


class Workers(AbstractContextManager["Workers"]):
    """A pool of processes, used as a context manager. With a count of 1, jobs run in this process.

    If the block ends with an exception, the workers are terminated at once.
    """

    def __init__(self, count: int) -> None:
        self._ahead = _BATCHES_AHEAD * count
        self._earlier_children = set(multiprocessing.active_children())
        context = multiprocessing.get_context("spawn")  # the one way that every platform has
        self._pool = None
        if count > 1:
            self._pool = ProcessPoolExecutor(count, context, _start_worker, (settings.current(),))

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._pool:
            with _uninterrupted():
                if error:
                    for worker in set(multiprocessing.active_children()) - self._earlier_children:
                        worker.terminate()
                self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenExecutor):
            raise CtxtraceError("a worker process was killed, perhaps for lack of memory.") from None

    def map(self, work: Callable[[_Job], _Value], jobs: Iterable[tuple[_Job, int]]) -> Iterator[Done[_Value]]:
        """Runs `work` on each job. Takes each job with its size in bytes."""
        waiting: deque[Future[list[Done[_Value]]]] = deque()
        for batch, weight in _batches(jobs):
            if self._pool is None:
                yield from _run_batch(work, batch, weight)
                continue
            with _uninterrupted():  # a worker starts here, and must not meet Ctrl-C while it imports
                waiting.append(self._pool.submit(_run_batch, work, batch, weight))
            if len(waiting) > self._ahead:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _batches(jobs: Iterable[tuple[_Job, int]]) -> Iterator[tuple[list[_Job], int]]:
    """Groups consecutive jobs into batches, each with its total weight."""
    batch, total = [], 0
    for job, weight in jobs:
        batch.append(job)
        total += weight
        if total >= _BATCH:
            yield batch, total
            batch, total = [], 0
    if batch:
        yield batch, total


def _run_batch(work: Callable[[_Job], _Value], batch: list[_Job], weight: int) -> list[Done[_Value]]:
    """Runs the jobs of a batch, and collects the warnings of each instead of printing them."""
    logger, results = logging.getLogger("ctxtrace"), []
    before = logger.handlers, logger.propagate
    try:
        with cache_scope(), settings.fixed(settings.current()):
            for job in batch:
                warnings = BufferingHandler(capacity=sys.maxsize)
                warnings.setLevel(logging.WARNING)
                logger.handlers, logger.propagate = [warnings], False
                results.append((work(job), [record.getMessage() for record in warnings.buffer]))
    finally:
        logger.handlers, logger.propagate = before
    _tidy(weight)
    return results


def _tidy(weight: int) -> None:
    """Counts `weight` more bytes as done, and frees memory after every `_TIDY_EVERY`.

    The collector and the caches go by the number of objects, so the text of finished traces would pile up.
    """
    global _bytes_since_tidy
    _bytes_since_tidy += weight
    if _bytes_since_tidy >= _TIDY_EVERY:
        _bytes_since_tidy = 0
        clear_text_caches()
        gc.collect()


def _start_worker(shared: settings.Settings) -> None:
    """Sets up a worker process: it ignores Ctrl-C, has the parent's settings and ends with the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings.configure(**vars(shared))
    gc.set_threshold(50_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Waits for the parent process to end, and then ends this one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends, and from any process started in it. Not on Windows."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

"""Work on many files, shared among the cores. Results and warnings come in order, however many there are."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.errors import CtxtraceError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_WORTH_A_WORKER = 3 << 20
"""Bytes that take about as long to analyse as a worker takes to start."""
_BATCH = 256 << 10
_BATCHES_AHEAD = 8
_TIDY_EVERY = 8 << 20
_MOST_WORKERS = 61
"""Windows allows no more."""

_untidy = 0


def workers_for(weight: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, weight // _WORTH_A_WORKER, _MOST_WORKERS))


class Workers:
    """One worker is this process itself. Leaving the block ends the others, whatever they are doing."""

    def __init__(self, count: int) -> None:
        self._ahead = _BATCHES_AHEAD * count
        self._others = set(multiprocessing.active_children())
        context = multiprocessing.get_context("spawn")  # the one way that every platform has
        self._pool = ProcessPoolExecutor(count, context, _start, (settings.current(),)) if count > 1 else None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._pool:
            with _uninterrupted():
                for worker in set(multiprocessing.active_children()) - self._others if error else ():
                    worker.terminate()
                self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenExecutor):
            raise CtxtraceError("a worker process was killed, perhaps for lack of memory.") from None

    def map(
        self, work: Callable[[_Job], _Result], jobs: Iterable[tuple[_Job, int]]
    ) -> Iterator[tuple[_Result, list[str]]]:
        """Each job comes with its weight in bytes, and each result with the warnings that it gave."""
        waiting: deque[Future[list[tuple[_Result, list[str]]]]] = deque()
        for batch, weight in _batches(jobs):
            if self._pool is None:
                yield from _work_through(work, batch, weight)
                continue
            with _uninterrupted():  # a worker starts here, and must not meet Ctrl-C while it imports
                waiting.append(self._pool.submit(_work_through, work, batch, weight))
            if len(waiting) > self._ahead:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _batches(jobs: Iterable[tuple[_Job, int]]) -> Iterator[tuple[list[_Job], int]]:
    batch, total = [], 0
    for job, weight in jobs:
        batch.append(job)
        if (total := total + weight) >= _BATCH:
            yield batch, total
            batch, total = [], 0
    if batch:
        yield batch, total


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.heard.append(record.getMessage())


def _work_through(
    work: Callable[[_Job], _Result], batch: list[_Job], weight: int
) -> list[tuple[_Result, list[str]]]:
    logger, results = logging.getLogger("ctxtrace"), []
    before = logger.handlers, logger.propagate
    try:
        with cache_scope():
            for job in batch:
                logger.handlers, logger.propagate = [warnings := _Warnings()], False
                results.append((work(job), warnings.heard))
    finally:
        logger.handlers, logger.propagate = before
    _tidy(weight)
    return results


def _tidy(weight: int) -> None:
    """Frees finished traces. The collector goes by numbers of objects, so their text would pile up."""
    global _untidy
    if (_untidy := _untidy + weight) < _TIDY_EVERY:
        return
    _untidy = 0
    gc.collect()


def _start(shared: settings.Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings.configure(**vars(shared))
    gc.set_threshold(50_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the block ends, and never reaches a process started in it."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

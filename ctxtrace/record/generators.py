"""Looks at Python's stack frames to see which generators are running.

A generator runs in the context of whoever resumes it, so only its stack frame tells it from other generators.
"""

import contextlib
import sys
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import FrameType


def is_generator(frame: FrameType) -> bool:
    """Whether a running stack frame is a generator's, sync or async.

    A `@contextmanager` function does not count: it stays suspended so that its wrapper covers its caller.
    """
    if not frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        return False
    return frame.f_back is None or frame.f_back.f_globals is not vars(contextlib)


def stack() -> Iterator[FrameType]:
    """The running stack frames of this thread, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back

"""A generator borrows the context of whoever resumes it, so only its frame tells it from others."""

import contextlib
import sys
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import FrameType


def is_generator(frame: FrameType) -> bool:
    """Not one behind @contextmanager, which stays suspended so that its wrapper holds for its caller."""
    return bool(frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)) and not (
        frame.f_back and frame.f_back.f_globals is vars(contextlib)
    )


def stack() -> Iterator[FrameType]:
    """The running frames, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back

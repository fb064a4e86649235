"""Tells whether the process that wrote a file has ended, as far as this machine can tell."""

import os
import re
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from ctxtrace.model import Json


def writer_mark() -> str:
    """This process as `PID@MACHINE`, for the `writer` key of a trace's header."""
    return f"{os.getpid()}@{_pid_space()}"


def has_ended(header: dict[str, Json]) -> bool:
    """Whether the process that wrote a trace with this header has certainly ended.

    False when in doubt: for a header with no `writer`, another machine or container, or a reused process id.
    """
    match = re.fullmatch(r"([1-9]\d{0,8})@(\w+)", str(header.get("writer")))
    if not match or match[2] != _pid_space() or os.name != "posix":  # on Windows, signal 0 is Ctrl-C
        return False
    try:
        os.kill(int(match[1]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@cache
def _pid_space() -> str:
    """A hash of the host, the boot and the PID namespace: equal for processes that share their process ids.

    The host's name alone would not do, since containers can share one.
    """
    facts = [os.uname().nodename] if hasattr(os, "uname") else []
    with suppress(OSError):
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
        facts += [boot_id, str(Path("/proc/self/ns/pid").readlink())]
    return sha256(ascii(facts).encode()).hexdigest()[:8]

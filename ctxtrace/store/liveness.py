"""Whether the process that wrote a file has ended, as far as this machine can tell."""

import os
import re
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from ctxtrace.model import Json


def writer_mark() -> str:
    """For the header's `writer` key."""
    return f"{os.getpid()}@{_pid_space()}"


def has_ended(header: dict[str, Json]) -> bool:
    """False when in doubt: for no mark, another machine or container, or a number given out again."""
    found = re.fullmatch(r"([1-9]\d{0,8})@(\w+)", str(header.get("writer")))
    if not found or found[2] != _pid_space() or os.name != "posix":  # on Windows, signal 0 is Ctrl-C
        return False
    try:
        os.kill(int(found[1]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@cache
def _pid_space() -> str:
    """Alike for processes that know each other by the same numbers. Containers can share a host name."""
    facts = [os.uname().nodename] if hasattr(os, "uname") else []
    with suppress(OSError):
        facts += [
            Path("/proc/sys/kernel/random/boot_id").read_text(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return sha256(ascii(facts).encode()).hexdigest()[:8]

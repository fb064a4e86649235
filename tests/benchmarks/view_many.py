"""What `view` costs on a large folder, against a small one: python tests/benchmarks/view_many.py

Each figure is the processor time of a fresh process in a pseudo-terminal. It needs Linux's /proc.
"""

import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ctxtrace

MOST_GROWTH = 2
"""For the first screen of a hundred times the traces."""
MOST_IDLE_SHARE = 0.05
"""Of a core."""
IDLE_SECONDS = 15


def seconds_used(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def costs(folder, idle_seconds=0):
    """The processor time until the first row shows, and that used in `idle_seconds` once rows are checked."""
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
    command = [sys.executable, "-m", "ctxtrace", "view", folder]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=variables)
    seen = b""

    def read_until(is_done):
        nonlocal seen
        while not is_done():
            assert process.poll() is None, seen
            seen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.02)[0] else b""
        return seconds_used(process)

    try:
        first = read_until(lambda: b"gpt-4o" in seen)
        if not idle_seconds:
            return first, 0
        checked, end = read_until(lambda: b"pass" in seen), time.monotonic() + idle_seconds
        return first, read_until(lambda: time.monotonic() > end) - checked
    finally:
        process.kill()
        process.wait()


def main():
    firsts = []
    for count in (200, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            ctxtrace.configure(dir=folder)
            for number in range(count):
                messages = [{"role": "user", "content": f"Where is order {number}?"}]
                ctxtrace.dump_context(f"chat-{number}", {"model": "gpt-4o", "messages": messages})
            firsts.append(statistics.median(costs(folder)[0] for _ in range(3)))
            share = costs(folder, IDLE_SECONDS)[1] / IDLE_SECONDS
            print(f"{count:,} traces: first screen {firsts[-1]:.1f} s, idle {share:.1%} of a core")
    sys.exit(firsts[1] > MOST_GROWTH * firsts[0] or share > MOST_IDLE_SHARE)


if __name__ == "__main__":
    main()

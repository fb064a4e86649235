"""Runs a command as if it had been started directly: with the same streams, signals and exit status."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from ctxtrace.errors import CtxtraceError

_PASSED_ON_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2") if os.name == "posix" else ()
_PASSED_ON = [signal.Signals[name] for name in _PASSED_ON_NAMES]
_FROM_KEYBOARD = [each for each in signal.Signals if each.name in ("SIGINT", "SIGQUIT", "SIGBREAK")]
_PROBE_CODE = "import os, _signal; _signal.signal(_signal.SIGINT, _signal.SIG_DFL); os.read(0, 1)"
_PROBE_WAIT_SECONDS = 0.2


def status_of(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a command, passing signals on to it, and return its exit status: negative if a signal ended it."""
    relay = _Relay()
    # The keyboard signals the child as well. A signal that is ignored, as under nohup, stays ignored.
    handlers = dict.fromkeys(_FROM_KEYBOARD, _do_nothing) | dict.fromkeys(_PASSED_ON, relay.receive)
    before = {}
    for number, handler in handlers.items():
        if signal.getsignal(number) is not signal.SIG_IGN:
            before[number] = signal.signal(number, handler)
    try:
        return relay.wait_for(_start(command, environment))
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
        relay.probe.communicate()


def end_with(status: int) -> NoReturn:
    """End this process as the command ended: with its exit status, or by the signal that killed it.

    A shell stops its script only if a command really died of Ctrl-C, so a status alone will not do.
    """
    if -status in _PASSED_ON:
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(128 - status if status < 0 else status)


def _start(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start a command. Raises CtxtraceError if it cannot be started."""
    program = command[0]
    if sys.platform == "win32":  # Windows itself finds only .exe files, and not a shim such as poetry.cmd
        program = shutil.which(program) or program
    try:
        return subprocess.Popen([program, *command[1:]], env=environment, close_fds=False)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) or not command[0]
        cause = "there is no such command" if missing else error.strerror
        advice = f" Write `ctxtrace run -- python {command[0]}`." if command[0].endswith(".py") else ""
        raise CtxtraceError(f"cannot run {command[0]!r}: {cause}.{advice}") from None


def _do_nothing(*_: object) -> None:
    """A handler that ignores a signal. Unlike SIG_IGN, the child does not inherit it."""


def _start_probe() -> subprocess.Popen[bytes]:
    """Start a process that is idle until a signal kills it or its standard input closes."""
    command, null = [sys.executable, "-ISc", _PROBE_CODE], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=null, stderr=null)


class _Relay:
    """Passes a signal on to the child if it was sent to this process alone.

    One sent to the process group, as Ctrl-C is, has reached the child, and a second would cut its clean-up
    short. The probe, an idle process in the group, tells the two apart: only a signal to the group kills it.
    """

    def __init__(self) -> None:
        self.probe = _start_probe()
        self._child: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []

    def wait_for(self, child: subprocess.Popen[bytes]) -> int:
        """Send the child the signals that came before it started, and wait for its exit status."""
        self._child = child
        for number in self._early:
            child.send_signal(number)
        return child.wait()

    def receive(self, number: int, _frame: object) -> None:
        """The signal handler. Keeps a signal for later if the child has not started yet."""
        if self._child is None:
            self._early.append(number)
            return
        with suppress(subprocess.TimeoutExpired):
            self.probe.wait(_PROBE_WAIT_SECONDS)
        was_sent_to_group = self.probe.returncode == -number
        if self.probe.returncode is not None:
            self.probe.communicate()
            self.probe = _start_probe()
        with suppress(ProcessLookupError):
            if not (was_sent_to_group and os.getpgid(self._child.pid) == os.getpgrp()):
                self._child.send_signal(number)

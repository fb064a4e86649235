"""Running a command as if we were not there: same streams, same signals, same end."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from ctxtrace.errors import CtxtraceError

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2") if os.name == "posix" else ()
_PASSED_ON = [signal.Signals[name] for name in _NAMES]
_FROM_KEYBOARD = [each for each in signal.Signals if each.name in ("SIGINT", "SIGQUIT", "SIGBREAK")]
_WITNESS = "import os, _signal; _signal.signal(_signal.SIGINT, _signal.SIG_DFL); os.read(0, 1)"


def status_of(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Negative if a signal ended it."""
    relay = _Relay()
    # The keyboard sends these to the child as well. One that is ignored, as under nohup, stays ignored.
    handlers = dict.fromkeys(_FROM_KEYBOARD, _shrug)
    before = {
        number: signal.signal(number, handler)
        for number, handler in (handlers | dict.fromkeys(_PASSED_ON, relay.receive)).items()
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        return relay.wait_for(_start(command, environment))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        relay.witness.communicate()


def end_with(status: int) -> NoReturn:
    """A shell stops its script only if a command really died of Ctrl-C, so a status alone will not do."""
    if -status in _PASSED_ON:
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(128 - status if status < 0 else status)


def _start(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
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


def _shrug(*_: object) -> None:
    """Unlike SIG_IGN, the child does not inherit this."""


class _Relay:
    """Passes on a signal that was sent to us alone.

    One sent to the process group, as Ctrl-C is, has reached the child, and a second would cut its clean-up
    short. An idle process in the group tells the two apart, by dying or not.
    """

    def __init__(self) -> None:
        self.witness = self._new_witness()
        self._child: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []

    def wait_for(self, child: subprocess.Popen[bytes]) -> int:
        self._child = child
        for number in self._early:
            child.send_signal(number)
        return child.wait()

    def receive(self, number: int, _frame: object) -> None:
        if self._child is None:
            return self._early.append(number)
        with suppress(subprocess.TimeoutExpired):
            self.witness.wait(0.2)
        to_group = self.witness.returncode == -number
        if self.witness.returncode is not None:
            self.witness.communicate()
            self.witness = self._new_witness()
        with suppress(ProcessLookupError):
            if not (to_group and os.getpgid(self._child.pid) == os.getpgrp()):
                self._child.send_signal(number)
        return None

    @staticmethod
    def _new_witness() -> subprocess.Popen[bytes]:
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            [sys.executable, "-ISc", _WITNESS], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
        )

"""Runs a command so that each Python in it records itself, and any other program goes through the proxy."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxtrace import settings
from ctxtrace.record import claims
from ctxtrace.record.launch import child, programs, startup, summary
from ctxtrace.record.launch.redirect import Redirect


def run_recorded(
    command: list[str], use_proxy: bool | None, tell: Callable[[str], object]
) -> tuple[int, list[str]]:
    """Run a command to its end. Returns its exit status, and sentences that say what it recorded.

    `use_proxy` of None leaves that to the kind of program. `tell` gets what should be known before it starts.
    The status is negative if a signal ended it. Raises CtxtraceError if it cannot be started.
    """
    chosen, began = settings.current(), time.time()
    program = programs.recognise(command)
    if use_proxy is None:
        use_proxy = program.needs_proxy
    sentences: list[str] = []
    with TemporaryDirectory(prefix="ctxtrace-run-", ignore_cleanup_errors=True) as notes:
        python_path = os.pathsep.join(filter(None, [*startup.__path__, os.environ.get("PYTHONPATH")]))
        variables = {"CTXTRACE_RUN": notes, "PYTHONPATH": python_path}
        # These two keep their values wherever the program changes directory to. Privacy settings always do.
        with settings.overriding(dir=chosen.dir, max_bytes=chosen.max_bytes):
            if use_proxy and not chosen.disable:
                status, proxy_reason = _run_through_proxy(command, program, variables, Path(notes), tell)
            else:
                status, proxy_reason = child.status_of(command, os.environ | variables), None
        with suppress(OSError):  # a note that cannot be read must not change the status
            sentences += summary.describe(Path(notes), chosen, began, proxy_reason)
    return status, sentences


def _run_through_proxy(
    command: list[str],
    program: programs.Program,
    variables: dict[str, str],
    notes: Path,
    tell: Callable[[str], object],
) -> tuple[int, str]:
    """Run a command that is pointed at a proxy. Returns its status, and why the proxy may have no call."""
    from ctxtrace.record.proxy import Proxy  # which a Python program need not wait for

    name = re.sub(r"\W+", "_", program.name)
    claims_file = notes / "claims"
    with Proxy(f"{name}-{time.strftime('%m%d-%H%M%S')}-{os.getpid()}", claims_file) as proxy:
        redirect = Redirect(command[: program.length], command[program.length :], proxy.relay_to, notes)
        program.point(redirect)
        redirect.exempt_loopback()
        for remark in redirect.remarks:
            tell(remark)
        for reason in redirect.left_alone:
            tell(f"some calls will not be recorded: {reason}.")
        environment = os.environ | variables | redirect.variables | {claims.VARIABLE: str(claims_file)}
        status = child.status_of([*redirect.program, *redirect.arguments], environment)
    return status, redirect.left_alone[0] if redirect.left_alone else proxy.why_nothing()

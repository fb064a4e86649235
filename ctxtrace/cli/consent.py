"""Asks before anything is sent to a model."""

import sys
from collections.abc import Sequence

from ctxtrace.cli.output import Output, wipe_progress
from ctxtrace.client.sender import Sender
from ctxtrace.errors import CtxtraceError
from ctxtrace.report.consent import consent_lines
from ctxtrace.report.style import inert


def confirm(sender: Sender, most_calls: int, yes: bool, notes: Sequence[str] = ()) -> None:
    """Shows on standard error what would be sent, and where. Raises CtxtraceError unless the user agrees."""
    wipe_progress()
    for line in consent_lines(sender, most_calls, Output().width, notes):
        print(inert(line.plain), file=sys.stderr)
    if not yes and not _is_agreed():
        raise CtxtraceError("nothing was sent.")
    print(file=sys.stderr)


def _is_agreed() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise CtxtraceError("nothing was sent: there is no terminal to ask on. Add --yes to agree.")
    try:
        print("Send? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes", "是")
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return False

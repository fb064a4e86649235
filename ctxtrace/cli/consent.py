"""Asks before anything is sent to a model."""

import sys
from typing import TYPE_CHECKING

from rich.text import Text

from ctxtrace.cli.output import Output, wipe_progress
from ctxtrace.errors import CtxtraceError
from ctxtrace.report.style import hanging, inert

if TYPE_CHECKING:
    from ctxtrace.client.sender import Sender


def confirm(sender: "Sender", most_calls: int, yes: bool) -> None:
    """Shows on standard error what would be sent, and where. Raises CtxtraceError unless the user agrees."""
    original, cost = sender.original, sender.most_cost(most_calls)
    price = "at no known price" if cost is None else f"about ${max(cost, 0.01):,.2f} at list prices"
    facts = [
        ("Step", original.ref),
        ("To", sender.address),
        ("Model", original.model),
        ("Calls", f"at most {most_calls:,}, {price}"),
        *(("Note", note) for note in original.notes),
    ]
    wipe_progress()
    width = Output().width
    for label, fact in facts:
        for line in hanging(Text(f"{label:7}"), fact, width):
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

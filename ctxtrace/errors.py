"""The one exception that ctxtrace raises for its users, and a helper for its messages."""

from collections.abc import Iterable


class CtxtraceError(Exception):
    """ctxtrace could not do its job. The message is one line that names the cause."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence such as " Did you mean 'goal'?" to append to a message. Empty if no known name is close."""
    from difflib import get_close_matches

    close = get_close_matches(typed, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""

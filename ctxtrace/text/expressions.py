"""Users' regular expressions. The package `regex` runs them, since `re` cannot stop a slow one."""

import regex  # type: ignore[import-untyped, unused-ignore]

from ctxtrace.errors import CtxtraceError

SECONDS_PER_TEXT = 2.0
_LONG_TEXT = 100_000
"""A search may take `SECONDS_PER_TEXT`, and as long again for each this many characters of the text."""


def expression_of(given: str, where: str) -> regex.Pattern:
    """The pattern that the flag or setting `where` gives. Raises if it is malformed, or matches any text."""
    try:
        pattern = regex.compile(given)
    except Exception as error:  # besides its own error, `regex` raises ValueError, KeyError and others
        raise CtxtraceError(f"{where}: '{given}' is not a regular expression: {error}.") from None
    if pattern.fullmatch("") and pattern.match("\0\0", pos=1):  # `a*` or `a|`, but not `^\s*$`
        raise CtxtraceError(f"{where}: '{given}' matches any text. Make it need at least one character.")
    return pattern


def seconds_for(text: str) -> float:
    """The `timeout` for a search of this text."""
    return SECONDS_PER_TEXT * (1 + len(text) / _LONG_TEXT)


def too_slow(pattern: regex.Pattern, text: str) -> str:
    """The message for a search that ran out of time or memory."""
    return (
        f"'{pattern.pattern}' was stopped, since it takes too long on a text of {len(text):,} characters. "
        "Look for a repeat inside a repeat, as in (\\w+ ?)+, or a leading .*"
    )


def first_match(pattern: regex.Pattern, text: str) -> regex.Match | None:
    """Searches a text. Raises CtxtraceError if that takes too long."""
    try:
        return pattern.search(text, timeout=seconds_for(text))
    except (TimeoutError, MemoryError):
        raise CtxtraceError(too_slow(pattern, text)) from None

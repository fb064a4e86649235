"""Compiles a user's regular expression with the package `regex`, whose searches can be given a time limit."""

import regex  # type: ignore[import-untyped, unused-ignore]

from ctxtrace.errors import CtxtraceError


def expression_of(given: str, where: str) -> regex.Pattern:
    """The pattern that the flag or setting `where` gives. Raises if it is malformed, or matches any text."""
    try:
        pattern = regex.compile(given)
    except Exception as error:  # besides its own error, `regex` raises ValueError, KeyError and others
        raise CtxtraceError(f"{where}: '{given}' is not a regular expression: {error}.") from None
    if pattern.fullmatch("") and pattern.match("\0\0", pos=1):  # `a*` or `a|`, but not `^\s*$`
        raise CtxtraceError(f"{where}: '{given}' matches any text. Make it need at least one character.")
    return pattern

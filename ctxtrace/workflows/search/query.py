"""What `search` looks for, and where a text matches it."""

import re
from typing import NamedTuple, Protocol

from ctxtrace.analysis.search import pattern_of
from ctxtrace.errors import CtxtraceError
from ctxtrace.values.text import readings_of

MAX_QUERY = 2000
"""In characters."""
SECONDS_PER_TEXT = 2.0
_LONG_TEXT = 1_000_000
"""A regular expression may take `SECONDS_PER_TEXT`, and as long again for each this many characters."""


class Match(NamedTuple):
    """The first place at which a text matches."""

    text: str
    """The text, with its JSON escapes undone if it matches only so."""
    start: int
    end: int


class Query(Protocol):
    """Something to search for."""

    clues: list[re.Pattern[str]]
    """Patterns that all occur in any run that has a match. Empty if nothing is known."""

    def match(self, text: str) -> Match | None:
        """Where the text first matches, or None."""


def query_of(text: str, is_regex: bool = False) -> Query:
    """The query for what a user typed. Raises `CtxtraceError` if it is empty, too long or malformed."""
    if len(text) > MAX_QUERY:
        raise CtxtraceError(f"the text to search for is longer than the limit of {MAX_QUERY:,} characters.")
    if not (text if is_regex else text.strip()):
        raise CtxtraceError("give some text to search for.")
    return _Expression(text) if is_regex else _Words(text)


class _Words:
    """Plain words, in any case and spacing."""

    def __init__(self, text: str) -> None:
        self._pattern = pattern_of(text, MAX_QUERY)
        # A marker such as [masked:redact] may be in no file, since masking is also done on reading.
        words = [] if "masked" in text.lower() else dict.fromkeys(re.findall(r"\w+", text))
        self.clues = [re.compile(word, re.IGNORECASE) for word in words]

    def match(self, text: str) -> Match | None:
        for reading in readings_of(text):
            if found := self._pattern.search(reading):
                return Match(reading, *found.span())
        return None


class _Expression:
    """A regular expression. The package `regex` runs it, since `re` cannot stop one that takes for ever."""

    def __init__(self, source: str) -> None:
        from ctxtrace.text.expressions import expression_of

        self.clues: list[re.Pattern[str]] = []
        self._pattern = expression_of(source, "--regex")

    def match(self, text: str) -> Match | None:
        seconds = SECONDS_PER_TEXT * (1 + len(text) / _LONG_TEXT)
        try:
            for reading in readings_of(text):
                if found := self._pattern.search(reading, timeout=seconds):
                    return Match(reading, *found.span())
        except (TimeoutError, MemoryError):
            raise CtxtraceError(
                f"'{self._pattern.pattern}' was stopped, since it takes too long on a text of "
                f"{len(text):,} characters. Look for a repeat inside a repeat, as in (\\w+ ?)+"
            ) from None
        return None

"""What `search` looks for, and where a text matches it."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ctxtrace.analysis.search import pattern_of
from ctxtrace.errors import CtxtraceError
from ctxtrace.values.text import readings_of

MAX_QUERY = 2000
"""In characters."""


class Match(NamedTuple):
    """The first place at which a text matches."""

    text: str
    """The text, with its JSON escapes undone if it matches only so."""
    start: int
    end: int


class Query(NamedTuple):
    """Something to search for."""

    search: Callable[[str], re.Match[str] | None]
    clues: list[re.Pattern[str]]
    """Patterns that all occur in any run that has a match. Empty if nothing is known."""

    def match(self, text: str) -> Match | None:
        """Where the text first matches, or None."""
        for reading in readings_of(text):
            if found := self.search(reading):
                return Match(reading, *found.span())
        return None


def query_of(text: str, is_regex: bool = False) -> Query:
    """The query for a regular expression, or for plain words in any case and spacing.

    Raises `CtxtraceError` if the text is empty, too long or malformed.
    """
    if len(text) > MAX_QUERY:
        raise CtxtraceError(f"the text to search for is longer than the limit of {MAX_QUERY:,} characters.")
    if not (text if is_regex else text.strip()):
        raise CtxtraceError("give some text to search for.")
    if is_regex:
        from ctxtrace.text.expressions import expression_of, first_match  # `regex` is slow to import

        return Query(partial(first_match, expression_of(text, "--regex")), clues=[])
    # A marker such as [masked:redact] may be in no file, since masking is also done on reading.
    words = [] if "masked" in text.lower() else dict.fromkeys(re.findall(r"\w+", text))
    return Query(pattern_of(text, MAX_QUERY).search, [re.compile(word, re.IGNORECASE) for word in words])

"""Where the user's `redact` patterns match a text that may have been masked before."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

_OURS = re.compile(
    r"""\[masked:[a-z-]+\]
    | \[not\ stored:\ \d{1,12}\ characters,\ \d{1,12}\ bytes,\ [a-z]{3}-\d{1,15}\]""",
    re.VERBOSE,
)
"""A mask's marker, or the stub of a text that was not stored."""
_PLACEHOLDER = "\ufffc"


def own_matches(patterns: Sequence[re.Pattern[str]], text: str) -> Iterator[tuple[int, int]]:
    r"""The start and end of each match. Markers and stubs are not the user's text, so masking twice is safe.

    The patterns see each of them as one placeholder character. So `[a-z]+:\w+` finds nothing in
    `[masked:token]`, and `Customer: .*` still takes the whole of a line that has a marker in it.
    """
    if not patterns:
        return
    places, shifts = [], [0]
    for found in _OURS.finditer(text):
        places.append(found.start() - shifts[-1])
        shifts.append(shifts[-1] + len(found[0]) - 1)
    shown = _OURS.sub(_PLACEHOLDER, text) if places else text
    for pattern in patterns:
        for found in pattern.finditer(shown):
            start, end = found.span()
            ours_before, ours_through = bisect_left(places, start), bisect_left(places, end)
            if end - start > ours_through - ours_before:  # it holds more than placeholders
                yield start + shifts[ours_before], end + shifts[ours_through]

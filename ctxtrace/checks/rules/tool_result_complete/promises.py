"""Finds a cut by a count that a result announces and then does not deliver."""

from collections import deque

from ctxtrace.patterns import lazy_pattern

_HUNK = lazy_pattern(r"(?m)^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*")
"""The head of a diff's hunk. The groups count its old and its new lines, where that is not 1."""
_CONTEXT_LINES = 3
"""The unchanged lines that end a hunk. If they are blank, they may have been stripped as white space."""
_COUNTED_LIST = lazy_pattern(r"Found (\d{1,9}) \w+:?\n(\S++(?:\n\S++)*+)\n?")
"""A count, and then nothing but one name on each line: "Found 2 files\\na.py\\nb.py"."""


def broken_promise(text: str) -> str | None:
    """What a text announces and leaves out, in words that follow "The result". None if nothing is missing."""
    if counted := _COUNTED_LIST.fullmatch(text):
        announced, listed = int(counted[1]), counted[2].count("\n") + 1
        if listed < announced:
            return f"lists {listed:,} of the {announced:,} items that it announces"
    return "stops before the end of a diff's hunk" if "@@ -" in text and _is_cut_hunk(text) else None


def _is_cut_hunk(text: str) -> bool:
    """Whether a text ends in a hunk that has fewer lines than its head counts."""
    if not (last := deque(_HUNK.finditer(text), maxlen=1)):
        return False
    head = last[0]
    marks = [line[:1] or " " for line in text[head.end() :].split("\n")[1:]]
    if not set(marks) <= set(" +-\\"):
        return False  # other output follows the diff
    old = int(head[1] or 1) - marks.count(" ") - marks.count("-")
    new = int(head[2] or 1) - marks.count(" ") - marks.count("+")
    return max(old, new) > (_CONTEXT_LINES if old == new else 0)

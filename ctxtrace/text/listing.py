"""Lists a few of many names in a message."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int) -> str:
    """At most `most` of the names, and a count of the rest: "a, b, c and 2 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed

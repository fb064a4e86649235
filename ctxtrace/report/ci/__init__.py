"""The CI formats of `check` and `diff`. Each keeps a trace's text from being read as its own syntax."""

from collections.abc import Iterable

from rich.text import Text

WIDTH = 100
"""The width at which text is wrapped, since there is no terminal to measure."""


def unstyled(lines: Iterable[Text]) -> str:
    """The lines as one string, without styles or trailing spaces."""
    return "\n".join(line.plain.rstrip(" ") for line in lines)

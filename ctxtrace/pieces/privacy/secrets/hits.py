"""The types that all finders share."""

from collections.abc import Callable, Iterator

Hit = tuple[int, int, str]
"""A credential's start, end and kind."""
Finder = Callable[[str], Iterator[Hit]]
"""A function that finds one sort of credential in a text."""

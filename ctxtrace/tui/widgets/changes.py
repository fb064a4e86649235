"""Draws a diff's changes as pager items, unified or side by side."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.text import Text

from ctxtrace.analysis.diff import Change
from ctxtrace.report.diff import change_lines
from ctxtrace.tui.widgets.pager import Item, predrawn

SPLIT_WIDTH = 150
"""From this width in cells on, edits are shown side by side by default."""
_LONG_EDIT_CHARS = 20_000
"""An edit to a longer text is too slow to draw as it scrolls into view."""


def change_item(change: Change, width: int, split: bool, target: object = None, note: str = "") -> Item:
    """An item that shows one change: its heading, an optional note, and the text that changed.

    With `split`, an edit is shown side by side. A long edit is drawn at once, so call this off the UI thread.
    """

    def draw(width: int) -> list[Text]:
        text_width = (width - len(" │ ")) // 2 if is_split else width
        heading, *body = change_lines(change, text_width, excerpt=max(4, width // 16))
        if is_split:
            heading = next(change_lines(change, width))  # it spans both columns
            body = list(_side_by_side(body, text_width))
        if note:
            body.insert(0, Text(f"  {note}", "dim"))
        return [heading, *body, Text()]

    is_edit = change.kind == "edited"
    is_split = split and is_edit
    is_long = any(len(side.text) > _LONG_EDIT_CHARS for side in (change.before, change.after) if side)
    return predrawn(draw, width, target) if is_edit and is_long else Item(draw, target)


def _side_by_side(lines: Iterable[Text], column_width: int) -> Iterator[Text]:
    """Put each group of "-" lines beside the "+" lines that follow it. Other lines stay as they are."""
    columns: dict[str, list[Text]] = {"-": [], "+": []}

    def flush() -> Iterator[Text]:
        for left, right in zip_longest(*columns.values(), fillvalue=Text()):
            yield Text.assemble(left, " " * (column_width - left.cell_len), (" │ ", "dim"), right)
        columns.update({"-": [], "+": []})

    for line in lines:
        sign = line.plain[:1]
        if sign not in columns or (sign == "-" and columns["+"]):
            yield from flush()
        if sign in columns:
            columns[sign].append(line)
        else:
            yield line
    yield from flush()

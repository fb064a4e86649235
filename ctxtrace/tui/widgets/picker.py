"""A pager with a cursor, for choosing and opening items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.events import Click
from textual.message import Message

from ctxtrace.tui.widgets.pager import Item, Pager

_MARGIN_LINES = 2
"""How much is kept in view above and below the chosen item."""


class Picker(Pager):
    """A pager whose cursor moves between the items that have a target. Each choice calls `on_choice`."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"picker--cursor"}
    BINDINGS: ClassVar = [Binding("enter", "open", "Open", tooltip="Open the chosen row")]

    @dataclass
    class Opened(Message):
        """Posted when the chosen item is opened, by Enter or by a click."""

        target: Any

    def __init__(self, id: str | None = None, on_choice: Callable[[], None] = lambda: None) -> None:
        super().__init__(id)
        self._report_choice = on_choice
        self.cursor = -1
        """The index of the chosen item, or -1 if there is none."""
        self._must_reveal = False
        """The cursor is to be scrolled into view once the widget has a size."""

    @property
    def target(self) -> object:
        """The chosen item's target, or None if no item is chosen."""
        return self.items[self.cursor].target if 0 <= self.cursor < len(self.items) else None

    def offer(self, items: Sequence[Item], cursor: int = 0, keep_scroll: bool = False) -> None:
        """Replace the items, and choose the first that has a target from index `cursor` on.

        With `keep_scroll`, the view moves only as far as it must to show the chosen item.
        """
        self.items, self._must_reveal = items, False
        self.cursor = self.find_target(cursor, 1)
        self.show(items, None if keep_scroll else 0)
        if cursor or keep_scroll:
            self._reveal_cursor()
        self._report_choice()

    def find_target(self, start: int, by: int) -> int:
        """The first index from `start` on, going down (1) or up (-1), whose item has a target. -1 if none."""
        indexes = range(start, len(self.items) if by > 0 else -1, by)
        return next((index for index in indexes if self.items[index].target is not None), -1)

    def choose(self, index: int) -> None:
        """Move the cursor to an item and scroll it into view."""
        self.cursor = index
        self._reveal_cursor()
        self._report_choice()

    def redraw(self) -> None:
        """Draw the items afresh, and keep the cursor in view if it was."""
        was_in_view = self.cursor > 0 and any(index == self.cursor for index, _ in self._rows)
        super().redraw()
        if self._must_reveal or was_in_view:
            self._reveal_cursor()

    def action_move(self, by: int) -> None:
        """Choose the next target down (1) or up (-1) if it is in view or just outside. Else scroll a line.

        So the lines between two distant targets scroll by, and none is out of reach.
        """
        index, rows = self.find_target(self.cursor + by, by), self._rows or [(0, 0)]
        edge_item, edge_line = rows[-1] if by > 0 else rows[0]
        outermost_line = len(self._lines(edge_item)) - 1 if by > 0 else 0
        items_in_reach = 1 if edge_line == outermost_line else 0
        if index >= 0 and (index - edge_item) * by <= items_in_reach:
            self.choose(index)
        else:
            self.scroll_lines(by)

    def action_page(self, pages: int) -> None:
        """Scroll by pages, and choose the first target to come into view. At an end, choose the outermost."""
        old_top = self._top
        super().action_page(pages)
        self._choose_in_view(last=pages > 0 if self._top == old_top else pages < 0)

    def action_end(self, last: bool) -> None:
        """Scroll to the end or the start, and choose the last or the first target in view."""
        super().action_end(last)
        self._choose_in_view(last)

    def action_open(self) -> None:
        """Post `Opened` for the chosen item, if there is one."""
        if self.target is not None:
            self.post_message(self.Opened(self.target))

    def on_click(self, click: Click) -> None:
        """Choose the clicked item, or open it if it was chosen already."""
        if click.x < self.size.width - 1 and click.y < len(self._rows):
            if (index := self._rows[click.y][0]) == self.cursor:
                self.action_open()
            elif self.items[index].target is not None:
                self.cursor = index
                self.refresh()
                self._report_choice()

    def _choose_in_view(self, last: bool) -> None:
        """Choose the last or the first target in view, without scrolling."""
        if in_view := [index for index, _ in self._rows if self.items[index].target is not None]:
            self.cursor = in_view[-1] if last else in_view[0]
            self._report_choice()

    def _reveal_cursor(self) -> None:
        """Scroll as little as possible to show the chosen item and a margin, or a long item's start."""
        height, start = self.size.height, (self.cursor, 0)
        self._must_reveal = not height  # a hidden pane has no size yet
        if self.cursor >= 0 and height:
            latest_top = self._moved(start, -min(_MARGIN_LINES, height // 4))
            earliest_top = self._moved(start, min(0, len(self._lines(self.cursor)) + _MARGIN_LINES - height))
            self._top = max(earliest_top, min(self._top, latest_top))
            self.scroll_lines(0)

    def _styled_row(self, index: int, line: int) -> tuple[Text, Style]:
        """Mark the chosen item with a bar in the gutter, and shade its first line. Blank lines get no bar."""
        content = self._lines(index)[line : line + 1]
        if index != self.cursor or not any(content):
            return super()._styled_row(index, line)
        style = self.rich_style if line else self.get_component_rich_style("picker--cursor")
        return Text.assemble(("▌", "bold"), *content), style

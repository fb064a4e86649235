"""A scrolling list whose items are made and drawn only when they come into view."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.events import Click
from textual.strip import Strip
from textual.widget import Widget

from ctxtrace.tui.widgets.canvas import Draw, strip_of

HIT = "bold reverse yellow"
"""The style of a search hit or of evidence. The pager finds hits by this style."""
_WHEEL_LINES = 3
_MAX_CACHED_ITEMS = 500
Position = tuple[int, int]
"""The index of an item, and of a line within that item."""


class Item(NamedTuple):
    """One entry of a pager, which may take any number of lines."""

    lines: Draw
    target: object = None
    """What the item stands for, such as a finding. A picker's cursor skips items without a target."""


def fixed(*lines: Text) -> Item:
    """An item that has the same lines at any width."""
    return Item(lambda _: lines)


def predrawn(draw: Draw, width: int, target: object = None) -> Item:
    """An item that is drawn right away for the expected width, so that a background job can do the work."""
    lines = list(draw(width))
    return Item(lambda actual_width: lines if actual_width == width else draw(actual_width), target)


class LazyItems(Sequence[Item]):
    """A sequence that calls `make_item` with an index each time that an item is asked for."""

    def __init__(self, length: int, make_item: Callable[[int], Item]) -> None:
        self._length, self._make_item = length, make_item

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._make_item(range(self._length)[index])


class Pager(Widget, can_focus=True):
    """Scrolls through items, with a one-cell gutter on the left and a scroll bar on the right.

    The scroll position is an item and a line within it, so items that are out of view need not be drawn.
    """

    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("up,k", "move(-1)", show=False, tooltip="Up"),
        Binding("down,j", "move(1)", show=False, tooltip="Down"),
        Binding("pageup,ctrl+u", "page(-1)", show=False, tooltip="A page up"),
        Binding("pagedown,ctrl+d", "page(1)", show=False, tooltip="A page down"),
    ]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.items: Sequence[Item] = ()
        self._drawn: dict[int, list[Text]] = {}
        self._top: Position = (0, 0)
        self._must_scroll_to_hit = False
        self._rows: list[Position] = []
        """What each row of the widget shows."""
        self._thumb = range(0)
        """The rows that the scroll bar's thumb covers. Empty if everything is in view."""

    def show(self, items: Sequence[Item], start: int | None = 0) -> None:
        """Replace the items and scroll to the one at index `start`. With None, keep the scroll position.

        For any item but the first, the view goes to the item's first highlighted line.
        """
        self.items, self._must_scroll_to_hit, self._rows = items, bool(start), []
        if start is not None:
            self._top = (start, 0)
        self.redraw()

    def on_resize(self) -> None:
        """Draw the items again at the new size."""
        self.redraw()

    def on_show(self) -> None:
        """Draw the items, which cannot be done while the widget is hidden and has no size."""
        self.redraw()

    def redraw(self) -> None:
        """Draw the items in view afresh. A hit that was asked for is put a third of the way down."""
        self._drawn = {}
        if self._must_scroll_to_hit and self.size.height:
            index, self._must_scroll_to_hit = self._top[0], False
            hits = (number for number, line in enumerate(self._lines(index)) if _has_hit(line))
            self._top = self._moved((index, next(hits, 0)), -(self.size.height // 3))
        self.scroll_lines(0)

    def scroll_lines(self, lines: int) -> None:
        """Scroll down by some lines, or up if negative, never past either end. 0 only updates the view."""
        if not (height := self.size.height):
            return
        if len(self._drawn) > _MAX_CACHED_ITEMS:
            self._drawn = {}
        self._top = self._moved(self._top, lines)
        self._rows = list(islice(self._positions_from_top(), height))
        if len(self._rows) < height:
            self._top = self._moved(self._top, len(self._rows) - height)
            self._rows = list(islice(self._positions_from_top(), height))
        start, end = self._shares_in_view() if self._rows else (0, 1)
        first = min(height - 1, int(start * height))
        self._thumb = range(0) if (start, end) == (0, 1) else range(first, max(first + 1, int(end * height)))
        self.refresh()

    def action_move(self, by: int) -> None:
        """Scroll one line down (1) or up (-1)."""
        self.scroll_lines(by)

    def action_page(self, pages: int) -> None:
        """Scroll by whole pages, which overlap by one line."""
        self.scroll_lines(pages * max(1, self.size.height - 1))

    def action_end(self, last: bool) -> None:
        """Scroll to the very end if `last`, else to the start."""
        self._top = (len(self.items) if last else 0, 0)
        self.scroll_lines(0)

    def on_mouse_scroll_down(self) -> None:
        """Scroll down by one notch of the wheel."""
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        """Scroll up by one notch of the wheel."""
        self.scroll_lines(-_WHEEL_LINES)

    def on_click(self, click: Click) -> None:
        """Jump to the clicked point of the scroll bar."""
        if click.x == self.size.width - 1:
            self._top = (click.y * len(self.items) // max(1, self.size.height - 1), 0)
            self.scroll_lines(0)

    def render_line(self, y: int) -> Strip:
        """Paint one row, with its cell of the scroll bar."""
        text, style = self._styled_row(*self._rows[y]) if y < len(self._rows) else (Text(), self.rich_style)
        thumb = Strip([Segment("▐" if y in self._thumb else " ", self.rich_style + Style(dim=True))], 1)
        return Strip.join([strip_of(text, self, style, self.size.width - 1), thumb])

    def _styled_row(self, index: int, line: int) -> tuple[Text, Style]:
        """The gutter and one line of an item, and the base style to paint them in."""
        return Text.assemble(" ", *self._lines(index)[line : line + 1]), self.rich_style

    def _lines(self, index: int) -> list[Text]:
        """An item's lines at the current width, from the cache if possible. Empty past the last item."""
        if index not in self._drawn:
            lines = self.items[index].lines(self.size.width - 2) if index < len(self.items) else ()
            self._drawn[index] = list(lines)
        return self._drawn[index]

    def _moved(self, position: Position, lines: int) -> Position:
        """The position some lines further down, or up if negative. The lowest is `(len(items), 0)`."""
        end = (len(self.items), 0)
        index, line = min(position, end)
        line += lines
        while line < 0 and index > 0:
            index -= 1
            line += len(self._lines(index))
        while index < len(self.items) and line >= len(self._lines(index)):
            index, line = index + 1, line - len(self._lines(index))
        return min((index, max(0, line)), end)

    def _positions_from_top(self) -> Iterator[Position]:
        """The position of every line from the top of the view to the end of the items."""
        first, skipped = self._top
        for index in range(first, len(self.items)):
            for line in range(skipped if index == first else 0, len(self._lines(index))):
                yield index, line

    def _shares_in_view(self) -> tuple[float, float]:
        """Where the view starts and ends, from 0 to 1. Each item counts the same, however long it is."""
        (first, first_line), (last, last_line) = self._rows[0], self._rows[-1]
        start = first + first_line / len(self._lines(first))
        end = last + (last_line + 1) / len(self._lines(last))
        return start / len(self.items), end / len(self.items)


def _has_hit(line: Text) -> bool:
    return any(span.style == HIT for span in line.spans)

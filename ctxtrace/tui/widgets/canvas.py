"""A widget for a few lines that do not scroll, and helpers for drawing a line."""

from collections.abc import Callable, Iterable

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.strip import Strip
from textual.widget import Widget

Draw = Callable[[int], Iterable[Text]]
"""A function that takes a width in cells and gives the lines to show at that width."""


def strip_of(line: Text, widget: Widget, style: Style, width: int) -> Strip:
    """A line as Textual paints it: on top of a base style, and cut or padded to `width` cells."""
    segments = Text.assemble(line).render(widget.app.console)  # `render` alone drops the line's own style
    return Strip(Segment.apply_style(segments, style)).adjust_cell_length(width, style)


def button(label: Text, action: str) -> Text:
    """Make a label run a Textual action when it is clicked. Never build `action` from a trace's text."""
    label.stylize(Style.from_meta({"@click": action}))
    return label


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with a text at each end. The left one is cut short if both do not fit."""
    left, gap = left.copy(), " " if right else ""
    left.truncate(max(0, width - right.cell_len - len(gap)), overflow="ellipsis", pad=True)
    return Text.assemble(left, gap, right)


class Canvas(Widget):
    """Shows the lines of a `Draw` function. `on_click` is called with the column of each click."""

    ALLOW_SELECT = False

    def __init__(self, id: str, on_click: Callable[[int], None] = lambda _: None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._report_click = on_click
        self._draw: Draw = lambda _: ()
        self._lines: list[Text] | None = None
        """None until the lines are next painted."""

    def show(self, draw: Draw) -> None:
        """Replace the content. `draw` is not called until the widget is painted."""
        self._draw, self._lines = draw, None
        self.refresh()

    def on_resize(self) -> None:
        """Draw the same content again at the new size."""
        self.show(self._draw)

    def on_click(self, click: Click) -> None:
        """Report the clicked column, counted from inside the padding."""
        self._report_click(click.x - self.gutter.left)

    def render_line(self, y: int) -> Strip:
        """Paint one line, which is blank below the end of the content."""
        if self._lines is None:
            self._lines = list(self._draw(self.size.width))
        line = self._lines[y] if y < len(self._lines) else Text()
        return strip_of(line, self, self.rich_style, self.size.width)

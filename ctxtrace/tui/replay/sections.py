"""The two halves of the Context pane: the list of sections, and the reader that shows one."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding

from ctxtrace.tui.widgets.pager import Pager
from ctxtrace.tui.widgets.picker import Picker


class Sections(Picker):
    """The list of sections. It has the focus, so it also takes the keys that scroll the reader."""

    BINDINGS: ClassVar = [
        Binding("enter", "open", "Read", tooltip="Read the section across the pane, or list all of a source"),
        Binding("K", "text(-1)", show=False, tooltip="Scroll the text up"),
        Binding("J", "text(1)", show=False, tooltip="Scroll the text down"),
        Binding("pageup,ctrl+u", "text_page(-1)", show=False, tooltip="A page up in the text"),
        Binding("pagedown,ctrl+d", "text_page(1)", show=False, tooltip="A page down in the text"),
        Binding("comma", "page(-1)", show=False, tooltip="A page up in the list"),
        Binding("full_stop", "page(1)", show=False, tooltip="A page down in the list"),
    ]

    def __init__(self, reader: Pager, on_choice: Callable[[], None]) -> None:
        super().__init__(on_choice=on_choice)
        self._reader = reader

    def action_text(self, lines: int) -> None:
        """Scroll the reader by lines."""
        self._reader.scroll_lines(lines)

    def action_text_page(self, pages: int) -> None:
        """Scroll the reader by pages."""
        self._reader.action_page(pages)


class Reader(Pager):
    """The text of the chosen entry. It can take the focus only while it fills the pane."""

    BINDINGS: ClassVar = [
        Binding("home,g", "end(False)", show=False),
        Binding("end,G", "end(True)", show=False),
        Binding("escape,enter", "leave", "Sections"),
    ]

    def __init__(self, leave: Callable[[], None]) -> None:
        super().__init__()
        self._leave, self.can_focus = leave, False

    def action_leave(self) -> None:
        """Go back to the list."""
        self._leave()

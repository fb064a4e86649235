"""A one-line input at the foot of the screen."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label


class Prompt(ModalScreen[str | None]):
    """Asks for a line of text. Its result is the text, or None if it was cancelled.

    `on_edit` is called with the text each time that it changes.
    """

    BINDINGS: ClassVar = [Binding("escape", "dismiss"), Binding("enter", "submit", priority=True)]

    def __init__(self, label: str, value: str, on_edit: Callable[[str], None] = lambda _: None) -> None:
        super().__init__()
        self._label, self._value, self._report_edit = label, value, on_edit
        self.ready = asyncio.Event()
        """Set once the input can take keys."""

    def compose(self) -> ComposeResult:
        """Put the label before the input."""
        # The text is selected by `on_mount`. Selecting on focus comes later, and would cover the first keys.
        self._input = Input(self._value, compact=True, select_on_focus=False)
        yield Horizontal(Label(self._label, markup=False), self._input)

    def on_mount(self) -> None:
        """Focus the input and select its text, so that typing replaces it."""
        self.set_focus(self._input)
        self._input.select_all()
        self.ready.set()

    def type(self, text: str) -> None:
        """Put some text at the cursor, in place of any that is selected."""
        self._input.replace(text, *self._input.selection)

    def on_input_changed(self, changed: Input.Changed) -> None:
        """Report the text so far, unless the prompt has been closed meanwhile."""
        if self.is_active:
            self._report_edit(changed.value)

    def action_submit(self) -> None:
        """Close, with the stripped text as the result."""
        self.dismiss(self._input.value.strip())


def ask(widget: Widget, label: str, value: str, on_answer: Callable[[str], None]) -> None:
    """Open a prompt that holds `value`. Call `on_answer` unless it is cancelled or left empty."""
    widget.app.push_screen(Prompt(label, value), lambda answer: on_answer(answer) if answer else None)

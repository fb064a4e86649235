"""The terminal application, which holds the screens and watches the trace files."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from ctxtrace.errors import CtxtraceError
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.screen import Help, View, key_descriptions
from ctxtrace.tui.work import off_thread

_POLL_SECONDS = 0.5
"""The shortest wait between two looks at the trace files."""


class Viewer(App[None]):
    """The terminal UI. It starts on the screen `first`. With a `watcher`, it follows files as they grow."""

    TITLE = "ctxtrace"
    CSS_PATH = "viewer.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012 - not a ClassVar in Textual
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar = [
        Binding("escape", "back", "Back", tooltip="Back"),
        Binding("question_mark", "help", "Keys", tooltip="Show the keys"),
        Binding("ctrl+p", "command_palette", show=False, tooltip="Find a command by name"),
        Binding("t", "toggle_dark", show=False, tooltip="Light or dark"),
        Binding("q,ctrl+c", "quit", "Quit", tooltip="Quit"),
    ]

    def __init__(self, first: View, watcher: TraceWatcher | None = None) -> None:
        super().__init__()
        self._first, self._watcher = first, watcher

    def get_default_screen(self) -> Screen[None]:
        """Start on the screen that was given."""
        return self._first

    def on_mount(self) -> None:
        """Start watching the files. The task is stored because asyncio holds it only weakly."""
        if self._watcher:
            self._polling = asyncio.create_task(self._poll(self._watcher))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer "Back" only when there is a screen to go back to."""
        return action != "back" or len(self.screen_stack) > 1

    def action_help(self) -> None:
        """Show the keys of the current screen."""
        if isinstance(self.screen, View):
            self.push_screen(Help({**self.screen.keys(), "Everywhere": self.BINDINGS}))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Fill the command palette with each active binding that has a tooltip."""
        active = {(node, binding.action): binding for node, binding, _, _ in screen.active_bindings.values()}
        for (node, action), binding in active.items():
            if action != "command_palette":
                for keys, tooltip in key_descriptions([binding]):
                    yield SystemCommand(tooltip, keys, partial(self.run_action, action, node))

    async def _poll(self, watcher: TraceWatcher) -> None:
        """Tell every open screen when the files change. Files that are slow to read are read less often."""
        seconds_spent = 0.0
        while True:
            await asyncio.sleep(max(_POLL_SECONDS, 2 * seconds_spent))
            began = time.monotonic()
            with suppress(CtxtraceError, OSError):  # a file that is half written, or gone, is read next time
                if await off_thread(watcher.refresh, "live"):
                    for screen in self.screen_stack:
                        if isinstance(screen, View):
                            await screen.update_runs(watcher.runs)
            seconds_spent = time.monotonic() - began

"""The terminal application that holds the screens."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ctxtrace.errors import CtxtraceError
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.screen import Help, View, described
from ctxtrace.tui.work import off_thread

_LOOK_EVERY = 0.5
"""Seconds. A trace that is slow to read is looked at less often."""


class Viewer(App[None]):
    TITLE = "ctxtrace"
    CSS_PATH = "viewer.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012 - Textual declares it so
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back", tooltip="Back"),
        Binding("question_mark", "help", "Keys", tooltip="Show the keys"),
        Binding("ctrl+p", "command_palette", show=False, tooltip="Find a command by name"),
        Binding("t", "toggle_dark", show=False, tooltip="Light or dark"),
        Binding("q,ctrl+c", "quit", "Quit", tooltip="Quit"),
    ]

    def __init__(self, first: View, watcher: TraceWatcher | None = None) -> None:
        """With a shelf, it follows the files as they are written."""
        super().__init__()
        self._first, self._watcher = first, watcher

    def get_default_screen(self) -> Screen[None]:
        return self._first

    def on_mount(self) -> None:
        if self._watcher:
            self._following = asyncio.create_task(self._follow(self._watcher))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or len(self.screen_stack) > 1

    def action_help(self) -> None:
        if isinstance(self.screen, View):
            self.push_screen(Help({**self.screen.keys(), "Everywhere": self.BINDINGS}))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        active = {(node, key.action): key for node, key, _, _ in screen.active_bindings.values()}
        for (node, action), binding in active.items():
            for keys, does in described([binding]) if action != "command_palette" else ():
                yield SystemCommand(does, keys, partial(self.run_action, action, node))

    async def _follow(self, watcher: TraceWatcher) -> None:
        spent = 0.0
        while True:
            await asyncio.sleep(max(_LOOK_EVERY, 2 * spent))
            began = time.monotonic()
            with suppress(CtxtraceError, OSError):  # a file that is half written, or gone, is read next time
                if await off_thread(watcher.refresh, "live"):
                    for screen in self.screen_stack:
                        if isinstance(screen, View):
                            await screen.reread(watcher.runs)
            spent = time.monotonic() - began

"""The terminal application, which holds the screens and watches the trace files."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.events import Event, Key, Paste
from textual.screen import Screen

from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.following import follow
from ctxtrace.tui.screen import Help, View, key_descriptions
from ctxtrace.tui.widgets.prompt import Prompt


class Viewer(App[None]):
    """The terminal UI. It starts on the screen `first`. With a `watcher`, it follows files as they grow.

    An `offer` is a screen that lies over the first from the start. It brings its own runs, and follows them.
    With a `demo_url`, a step that is sent again goes there with no key, whatever the user's variables say.
    """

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

    def __init__(
        self,
        first: View,
        watcher: TraceWatcher | None = None,
        offer: View | None = None,
        demo_url: str | None = None,
    ) -> None:
        super().__init__()
        self._first, self._watcher, self._offer = first, watcher, offer
        self.demo_url = demo_url

    def get_default_screen(self) -> Screen[None]:
        """Start on the screen that was given."""
        return self._first

    def on_mount(self) -> None:
        """Start watching the files. The task is stored because asyncio holds it only weakly."""
        if self._offer:
            self.push_screen(self._offer)
        if self._watcher:
            self._polling = asyncio.create_task(follow(self._watcher, self._watching_screens))

    async def on_event(self, event: Event) -> None:
        """Act on each key before the next is read, so that keys typed in a burst go where they are meant to.

        Textual would pass them all to the focused widget first, and only then see that `/` opens a prompt.
        """
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            if isinstance(self.screen, Prompt):
                await self.screen.ready.wait()
            if isinstance(event, Key) and self.app_focus and await self._press(event):
                return
        await super().on_event(event)

    async def _press(self, key: Key) -> bool:
        """Type a key into an open prompt, or run its binding. Returns False to leave the key to Textual."""
        screen = self.screen
        if isinstance(screen, Prompt) and key.character and key.is_printable:
            screen.type(key.character)
            return True
        if isinstance(screen, View | Prompt) and screen.is_mounted:
            active = screen.active_bindings.get(key.key)
            return active is not None and await self.run_action(active.binding.action, active.node)
        return False

    def _watching_screens(self) -> Iterable[object]:
        """The open screens that show the watcher's runs: all but those that were opened from the offer."""
        stack = self.screen_stack
        return stack[: stack.index(self._offer) + 1] if self._offer in stack else stack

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

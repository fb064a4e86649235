"""The line at the foot of each screen, which shows the keys that work there."""

from collections.abc import Iterator

from rich.text import Text
from textual.binding import Binding

from ctxtrace.tui.widgets.canvas import Canvas, button, spread

_GAP = Text("  ")


class Footer(Canvas):
    """One line of clickable keys.

    Textual's own footer mounts a widget for each key whenever the focus moves, which is slower than a step.
    """

    def on_mount(self) -> None:
        """Draw the keys, and again whenever the active bindings change."""
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.show(self._key_line))
        self.show(self._key_line)

    def _key_line(self, width: int) -> Iterator[Text]:
        """One key for each action that is to be shown, with help and quit at the right.

        Where they do not all fit, the last ones are left out, but never Escape.
        """
        bindings: dict[str, Binding] = {}
        for _, binding, _, _ in self.screen.active_bindings.values():
            if binding.show:
                bindings.setdefault(binding.action, binding)
        buttons = {action: self._button(binding) for action, binding in bindings.items()}
        right = [buttons.pop(action) for action in bindings if action in ("help", "quit")]
        spare = [action for action in buttons if bindings[action].key != "escape"]
        while spare and _GAP.join([*buttons.values(), *right]).cell_len > width:
            del buttons[spare.pop()]
        yield spread(_GAP.join(buttons.values()), _GAP.join(right), width)

    def _button(self, binding: Binding) -> Text:
        """A key and its description. A click on them presses the key."""
        label = Text.assemble((self.app.get_key_display(binding), "bold"), (f" {binding.description}", "dim"))
        return button(label, f"app.simulate_key({binding.key!r})")

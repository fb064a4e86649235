"""The base class of the screens, and the help that lists their keys.

The help, the command palette and the docs all take the keys from the real bindings.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.keys import format_key
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from ctxtrace.model import Run
from ctxtrace.report.style import hanging
from ctxtrace.tui.widgets.pager import Item, Pager

KeyGroups = Mapping[str, Iterable[BindingType]]
"""Key bindings, by their heading in the help."""


class View(Screen[None]):
    """One of the viewer's main screens: the list of traces, a replay or a comparison."""

    PARTS: ClassVar[Mapping[str, Sequence[type[Widget]]]] = {}
    """The screen's widgets that have keys of their own, by their heading in the help."""

    @classmethod
    def keys(cls) -> KeyGroups:
        """The screen's own bindings under its title, then those of its `PARTS`."""
        groups = {cls.TITLE or "": cls.BINDINGS}
        for heading, widgets in cls.PARTS.items():
            groups[heading] = [binding for widget in widgets for binding in widget.BINDINGS]
        return groups

    async def update_runs(self, runs: Sequence[Run]) -> None:
        """Receive all the watched runs after their files have changed. By default, do nothing."""


def key_descriptions(bindings: Iterable[BindingType]) -> Iterator[tuple[str, str]]:
    """The keys and the tooltip of each binding that has a tooltip, such as ("↑ k", "Up")."""
    for binding in bindings:
        if isinstance(binding, Binding) and binding.tooltip:
            yield " ".join(map(format_key, binding.key.split(","))), binding.tooltip


class Help(ModalScreen[None]):
    """The box that `?` opens, which lists keys and what they do."""

    BINDINGS: ClassVar = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, groups: KeyGroups) -> None:
        super().__init__()
        self._groups = groups

    def compose(self) -> ComposeResult:
        """Put the list in a pager with a titled border."""
        pager = Pager()
        pager.border_title, pager.border_subtitle = "Keys", "↓ for more, esc to close"
        pager.show([Item(self._lines)])
        yield pager

    def _lines(self, width: int) -> Iterator[Text]:
        """Each group's heading and keys, with a blank line between groups."""
        for index, (heading, bindings) in enumerate(self._groups.items()):
            if index:
                yield Text()
            yield Text(heading, "dim")
            for keys, tooltip in key_descriptions(bindings):
                yield from hanging(Text.assemble((f"{keys:<14}", "bold")), tooltip, width)

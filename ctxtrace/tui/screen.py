"""The keys of a screen, taken from its real bindings, for `?`, the command palette and the docs."""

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

Keys = Mapping[str, Iterable[BindingType]]
"""By heading."""


class View(Screen[None]):
    """One of the viewer's screens."""

    PARTS: ClassVar[Mapping[str, Sequence[type[Widget]]]] = {}
    """The widgets on it that have keys of their own, by heading."""

    @classmethod
    def keys(cls) -> Keys:
        parts = {title: [key for part in own for key in part.BINDINGS] for title, own in cls.PARTS.items()}
        return {cls.TITLE or "": cls.BINDINGS, **parts}

    async def reread(self, runs: Sequence[Run]) -> None:
        """The files have changed."""


def described(bindings: Iterable[BindingType]) -> Iterator[tuple[str, str]]:
    for binding in bindings:
        if isinstance(binding, Binding) and binding.tooltip:
            yield " ".join(map(format_key, binding.key.split(","))), binding.tooltip


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, keys: Keys) -> None:
        super().__init__()
        self._keys = keys

    def compose(self) -> ComposeResult:
        pager = Pager()
        pager.border_title, pager.border_subtitle = "Keys", "↓ for more, esc to close"
        pager.show([Item(self._lines)])
        yield pager

    def _lines(self, width: int) -> Iterator[Text]:
        for number, (title, bindings) in enumerate(self._keys.items()):
            yield from [Text()] * bool(number) + [Text(title, "dim")]
            for keys, does in described(bindings):
                yield from hanging(Text.assemble((f"{keys:<14}", "bold")), does, width)

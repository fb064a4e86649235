"""The Changes pane: this step against the previous one, or against a pinned one."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from ctxtrace.analysis.diff import Change, step_changes
from ctxtrace.model import Step
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.events import origin_lines, step_story
from ctxtrace.report.style import counted, fit
from ctxtrace.tui.widgets.changes import WIDE, change_item
from ctxtrace.tui.widgets.pager import Item
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import later


class ChangesPane(Picker):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "split", "Split", tooltip="Changes unified, or side by side")
    ]

    def __init__(self) -> None:
        super().__init__("changes")
        self._split: bool | None = None

    def show_step(self, step: Step, base: Step | None) -> None:
        self._steps, width = (step, base), self.screen.size.width - 2
        split = self._split = width >= WIDE if self._split is None else self._split
        later(self, "changes", lambda: _items(step, base, width, split), self.offer)

    def action_split(self) -> None:
        self._split = not self._split
        self.show_step(*self._steps)


def _items(step: Step, base: Step | None, width: int, split: bool) -> list[Item]:
    """What is new comes first: it is what the model now has in place of the rest."""

    def opening(width: int) -> Iterator[Text]:
        yield from step_story(step, width) if base is step.previous else ()
        if base:
            since = f"{'since' if base is step.previous else 'from the pinned'} step {base.number}"
            yield Text(
                f"{counted(len(changes), 'change')} {since}, {step.total - base.total:+,} tokens", "dim"
            )
        else:
            yield Text(f"This step opens lane {fit(step.lane, 24)}, so all of its context is new.", "dim")
            yield from origin_lines(step.trace, width)
        yield Text()

    def place(change: Change) -> Place:
        section = change.after or change.before
        assert section and base
        return Place((step if change.after else base).number, section.block, words=section.text[:2000])

    changes = sorted(step_changes(base, step) if base else [], key=lambda change: change.kind == "removed")
    return [Item(opening), *(change_item(change, width, split, place(change)) for change in changes)]

"""The Changes pane: what changed since the previous step, or since a pinned one."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding

from ctxtrace.analysis.diff import Change, step_changes
from ctxtrace.model import Step
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.events import origin_lines, step_event_lines
from ctxtrace.report.style import counted, fit
from ctxtrace.tui.widgets.changes import SPLIT_WIDTH, change_item
from ctxtrace.tui.widgets.pager import Item
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import start_job


class ChangesPane(Picker):
    """Lists a step's changes. Opening one goes to its section."""

    BINDINGS: ClassVar = [Binding("s", "split", "Split", tooltip="Changes unified, or side by side")]

    def __init__(self) -> None:
        super().__init__("changes")
        self._split: bool | None = None
        """Whether edits are side by side. None until the screen's width first decides it."""

    def show_step(self, step: Step, base: Step | None) -> None:
        """Start listing what changed from `base` to `step`. No `base` means that the step opens its lane."""
        self._steps, width = (step, base), self.screen.size.width - 2
        if self._split is None:
            self._split = width >= SPLIT_WIDTH
        start_job(self, "changes", partial(_items, step, base, width, self._split), self.offer)

    def action_split(self) -> None:
        """Switch edits between unified and side by side."""
        self._split = not self._split
        self.show_step(*self._steps)


def _items(step: Step, base: Step | None, width: int, split: bool) -> list[Item]:
    """A heading, then an item for each change. Removals come last, after whatever replaced them."""
    changes = sorted(step_changes(base, step) if base else [], key=lambda change: change.kind == "removed")
    items = [change_item(change, width, split, _place_of(change, base, step)) for change in changes]
    return [Item(partial(_heading_lines, step, base, len(changes))), *items]


def _heading_lines(step: Step, base: Step | None, count: int, width: int) -> Iterator[Text]:
    """The step's events, unless the base is a pinned step, and the number of changes."""
    if base is step.previous:
        yield from step_event_lines(step, width)
    if base:
        since, growth = "since" if base is step.previous else "from the pinned", step.total - base.total
        yield Text(f"{counted(count, 'change')} {since} step {base.number}, {growth:+,} tokens", "dim")
    else:
        yield Text(f"This step opens lane {fit(step.lane, 24)}, so all of its context is new.", "dim")
        yield from origin_lines(step.trace, width)
    yield Text()


def _place_of(change: Change, base: Step | None, step: Step) -> Place:
    """Where to read a changed section: at `step`, or at `base` if it was removed."""
    section = change.after or change.before
    assert section and base
    return Place((step if change.after else base).number, section.block, words=section.text)

"""The Lanes pane: who started whom, and when each was at work."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from ctxtrace.analysis.metrics.subagents import Branch
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.style import fit
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item

_DEEPEST = 6
_WIDEST = 4
"""Cells for a step."""


def lane_items(study: ReplayData) -> tuple[list[Item], dict[str, int]]:
    """The rows, and each lane's place among them."""
    children: dict[str | None, list[str]] = {}
    for name, branch in sorted(study.branches.items(), key=lambda lane: lane[1].steps[0].number):
        children.setdefault(branch.started_by.lane if branch.started_by else None, []).append(name)
    items, places = [Item(_head)], {}
    waiting = [(name, "", "") for name in reversed(children.get(None, []))]
    while waiting:
        name, twig, trunk = waiting.pop()
        branch, places[name] = study.branches[name], len(items)
        row = partial(_row, twig[-3 * _DEEPEST :] + fit(name, 40), branch, len(study.trace.steps))
        items.append(Item(row, Place(branch.steps[0].number)))
        for at, child in enumerate(reversed(children.get(name, []))):
            waiting.append((child, trunk + ("├─ " if at else "└─ "), trunk + ("│  " if at else "   ")))
    return items, places


def _head(width: int) -> Iterator[Text]:
    line = _columns("lane", "steps", "consumed", "handed back", width).append("when")
    line.stylize("dim")
    yield line


def _row(label: str, branch: Branch, total: int, width: int) -> Iterator[Text]:
    handed = "" if branch.handed_back is None else f"{branch.handed_back:,}"
    line = _columns(label, f"{len(branch.steps):,}", f"{branch.consumed:,}", handed, width)
    cells = max(1, min(_WIDEST * total, width - line.cell_len))
    starts = ((step.number - 1) * cells // total for step in branch.steps)
    busy = {start + more for start in starts for more in range(-(-cells // total))}
    yield line.append("".join("━" if cell in busy else " " for cell in range(cells)), "cyan")


def _columns(label: str, steps: str, consumed: str, handed: str, width: int) -> Text:
    return spread(Text(label), Text(f"{steps:>6}{consumed:>12}{handed:>13}  "), min(70, width * 3 // 4))

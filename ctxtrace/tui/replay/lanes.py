"""The Lanes pane: which lane started which, and when each ran."""

from collections.abc import Iterator
from functools import partial
from math import ceil

from rich.text import Text

from ctxtrace.analysis.metrics.subagents import Branch
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.style import fit
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item

_MAX_TREE_WIDTH = 18
"""Cells for the tree's lines before a name, at three a level. A deeper tree loses its outer levels."""
_MAX_CELLS_PER_STEP = 4


def lane_items(data: ReplayData) -> tuple[list[Item], dict[str, int]]:
    """The pane's items, a heading and then the lanes as a tree, and the index of each lane among them."""
    children: dict[str | None, list[str]] = {}
    for name, branch in sorted(data.branches.items(), key=lambda lane: lane[1].steps[0].number):
        children.setdefault(branch.started_by.lane if branch.started_by else None, []).append(name)
    items, indexes = [Item(_heading_line)], {}
    # Each entry is a lane, the tree's lines before its name, and those before its children's.
    stack = [(name, "", "") for name in reversed(children.get(None, []))]
    while stack:
        name, prefix, indent = stack.pop()
        branch, indexes[name] = data.branches[name], len(items)
        draw = partial(_lane_line, prefix[-_MAX_TREE_WIDTH:] + fit(name, 40), branch, len(data.trace.steps))
        items.append(Item(draw, Place(branch.steps[0].number)))
        for from_end, child in enumerate(reversed(children.get(name, []))):
            fork, trunk = ("├─ ", "│  ") if from_end else ("└─ ", "   ")
            stack.append((child, indent + fork, indent + trunk))
    return items, indexes


def _heading_line(width: int) -> Iterator[Text]:
    """The titles of the columns."""
    yield Text.assemble(_columns("lane", "steps", "consumed", "handed back", width), "when", style="dim")


def _lane_line(label: str, branch: Branch, trace_steps: int, width: int) -> Iterator[Text]:
    """A lane's figures, then a bar that shows where its steps fall among all those of the trace."""
    handed_back = "" if branch.handed_back is None else f"{branch.handed_back:,}"
    line = _columns(label, f"{len(branch.steps):,}", f"{branch.consumed:,}", handed_back, width)
    cells = max(1, min(_MAX_CELLS_PER_STEP * trace_steps, width - line.cell_len))
    starts = ((step.number - 1) * cells // trace_steps for step in branch.steps)
    busy = {start + offset for start in starts for offset in range(ceil(cells / trace_steps))}
    yield line.append("".join("━" if cell in busy else " " for cell in range(cells)), "cyan")


def _columns(label: str, steps: str, consumed: str, handed_back: str, width: int) -> Text:
    """The part of a row before the bar: a label and three right-aligned columns."""
    return spread(Text(label), Text(f"{steps:>6}{consumed:>12}{handed_back:>13}  "), min(70, width * 3 // 4))

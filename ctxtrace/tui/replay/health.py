"""The Health pane: the findings, the checklist, and each goal and constraint across the steps."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from ctxtrace.analysis.tracking.history import Status
from ctxtrace.checks.rule import VERDICT_OF, Finding, Severity
from ctxtrace.model import Source, Step, Trace
from ctxtrace.report.check import VERDICT_LOOKS, checklist_lines, finding_lines
from ctxtrace.report.check.accepted import accepted_lines
from ctxtrace.report.check.explain import STATUS_LOOKS, Row, legend, status_strip
from ctxtrace.report.style import fit, hanging, step_span
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item, fixed

_LOSS_RULES = ("goal-visible", "constraints-intact")
"""The rules that report lost text, for which a new summary may be to blame."""
_MOST_UNFOLDED = 3
"""If more constraints than this never change, they are folded into one row."""


class Fold:
    """The target of the row that stands for the constraints that never change. It has no text to blame."""

    def __str__(self) -> str:
        return ""


def health_items(data: ReplayData, step: Step, is_unfolded: bool) -> list[Item]:
    """The pane's items for a step.

    In order: errors and warnings (first those that begin here), the checklist, the step's other findings,
    the lane's goals and constraints, the findings of other steps, and the accepted ones.
    """
    health = data.health
    here = sorted(health.findings_at([step]), key=lambda finding: finding.step != step.number)
    alarms = [finding for finding in here if finding.severity is not Severity.INFO]
    items = [Item(partial(_full_lines, finding, data.trace), finding) for finding in alarms]
    if alarms:
        items.append(
            fixed(Text.assemble(("a", "bold"), (" accepts the chosen error or warning", "dim")), Text())
        )
    items.append(Item(lambda width: checklist_lines(health, [step], width)))
    items += [Item(partial(_brief_line, finding), finding) for finding in here if finding not in alarms]
    if step.lane in data.tracked:
        numbers, rows = data.tracked[step.lane]
        title = Text(f"Goal and constraints, {step_span(numbers[0], numbers[-1])}", "bold")
        items += [fixed(Text(), title), Item(legend)]
        items += _tracked_items(rows, numbers, step, is_unfolded)
    shown = set(here)
    if elsewhere := [each for each in health.findings if shown.isdisjoint(each.by_lane or [each])]:
        items.append(fixed(Text(), Text("At other steps", "bold")))
        items += [Item(partial(_brief_line, finding), finding) for finding in elsewhere]
    if health.accepted:
        items.append(fixed(Text(), Text("Accepted", "bold")))
        items += [Item(partial(accepted_lines, [finding]), finding) for finding in health.accepted]
    return items


def _tracked_items(rows: Sequence[Row], numbers: Sequence[int], step: Step, is_unfolded: bool) -> list[Item]:
    """An item for each goal and constraint. Many constraints that stay verbatim come last, under a fold."""
    steady, others = [], []
    for row in rows:
        item = Item(partial(_tracked_lines, row, numbers, step), row)
        if row.followed.kind == "constraint" and row.worst.observation.state is Status.VERBATIM:
            steady.append(item)
        else:
            others.append(item)
    if len(steady) <= _MOST_UNFOLDED:
        return others + steady
    sign, action = ("▾", "folds") if is_unfolded else ("▸", "lists")
    line = Text.assemble(f"{sign} {len(steady):,} constraints never change", (f"  ⏎ {action} them", "dim"))
    return [*others, Item(lambda _: [line], Fold()), *(steady if is_unfolded else ())]


def _full_lines(finding: Finding, trace: Trace, width: int) -> Iterator[Text]:
    """A finding in full. One about lost text also quotes about three lines of a summary that came with it."""
    yield from finding_lines(finding, width)
    entered = trace.steps[finding.step - 1].entered if finding.rule in _LOSS_RULES else ()
    if summary := " ".join(block.text[: 4 * width] for block in entered if block.source is Source.SUMMARY):
        label = Text.assemble(("  The summary now: ", "dim"))
        yield from hanging(label, fit(summary, 3 * (width - 26)), width)
    yield Text()


def _brief_line(finding: Finding, width: int) -> Iterator[Text]:
    """A finding on one line: its mark, steps, rule and message."""
    mark = ("i", "dim") if finding.severity is Severity.INFO else VERDICT_LOOKS[VERDICT_OF[finding.severity]]
    steps = step_span(finding.step, finding.last_step)
    line = Text.assemble(mark, (f" {steps}  ", "dim"), f"{finding.rule}  ")
    yield line.append(fit(finding.message, width - line.cell_len), "dim")


def _tracked_lines(row: Row, numbers: Sequence[int], step: Step, width: int) -> Iterator[Text]:
    """A goal or constraint: its state across the steps `numbers`, its text, and its state at `step`.

    A second line shows what is left of it, or the words that superseded it.
    """
    cells = min(len(numbers), max(8, width // 3))
    marks = status_strip(row, numbers, cells)
    current = bisect_left(numbers, step.number) * cells // len(numbers)
    marks.stylize("reverse", current, current + 1)
    observation = row.followed.at(step)
    state = Text.assemble((observation.state, STATUS_LOOKS[observation.state][1])) if observation else Text()
    label = Text.assemble(marks, (f"  {row.followed.kind} ", "dim"))
    yield spread(label + fit(row.followed.text, width), state, width)
    if observation and observation.left:
        yield Text(" " * label.cell_len + fit(f"↳ {observation.left}", width - label.cell_len), "dim")

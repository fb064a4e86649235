"""The Health pane: the findings, the checklist, and each goal and constraint across the steps."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from ctxtrace.checks.rule import VERDICT_OF, Finding, Severity
from ctxtrace.model import Source, Step
from ctxtrace.report.check import VERDICT_LOOKS, checklist_lines, finding_lines
from ctxtrace.report.check.explain import STATUS_LOOKS, Row, legend, strip
from ctxtrace.report.style import fit, hanging, step_span
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item, fixed

_OF_LOSS = ("goal-visible", "constraints-intact")


def health_items(study: ReplayData, step: Step) -> list[Item]:
    """Alarms come first, and of those the ones that begin here."""
    health = study.health
    here = sorted(health.findings_at([step]), key=lambda finding: finding.step != step.number)
    alarms = [finding for finding in here if finding.severity is not Severity.INFO]
    items = [Item(partial(_finding, finding, study), finding) for finding in alarms]
    items.append(Item(lambda width: checklist_lines(health, [step], width)))
    items += [Item(partial(_brief, finding), finding) for finding in here if finding not in alarms]
    numbers, rows = study.followed.get(step.lane, ([], []))
    if rows:
        items.append(
            fixed(Text(), Text(f"Goal and constraints, {step_span(numbers[0], numbers[-1])}", "bold"))
        )
        items.append(Item(legend))
        items += [Item(partial(_followed, row, numbers, step), row) for row in rows]
    if elsewhere := [finding for finding in health.findings if finding not in here]:
        items.append(fixed(Text(), Text("At other steps", "bold")))
        items += [Item(partial(_brief, finding), finding) for finding in elsewhere]
    return items


def _finding(finding: Finding, study: ReplayData, width: int) -> Iterator[Text]:
    yield from finding_lines(finding, width)
    entered = study.trace.steps[finding.step - 1].entered if finding.rule in _OF_LOSS else ()
    if summary := " ".join(block.text[: 4 * width] for block in entered if block.source is Source.SUMMARY):
        yield from hanging(
            Text.assemble(("  The summary now: ", "dim")), fit(summary, 3 * (width - 26)), width
        )
    yield Text()


def _brief(finding: Finding, width: int) -> Iterator[Text]:
    mark = ("i", "dim") if finding.severity is Severity.INFO else VERDICT_LOOKS[VERDICT_OF[finding.severity]]
    head = Text.assemble(
        mark, (f" {step_span(finding.step, finding.last_step)}  ", "dim"), f"{finding.rule}  "
    )
    yield head.append(fit(finding.message, width - head.cell_len), "dim")


def _followed(row: Row, numbers: Sequence[int], step: Step, width: int) -> Iterator[Text]:
    cells = min(len(numbers), max(8, width // 3))
    marks, here = strip(row, numbers, cells), bisect_left(numbers, step.number) * cells // len(numbers)
    marks.stylize("reverse", here, here + 1)
    reading = row.followed.at(step)
    state = Text.assemble((reading.state, STATUS_LOOKS[reading.state][1])) if reading else Text()
    kind = f"  {row.followed.kind} "
    yield spread(Text.assemble(marks, (kind, "dim"), fit(row.followed.text, width)), state, width)
    if reading and reading.left:
        indent = cells + len(kind)
        yield Text(" " * indent + fit(f"↳ {reading.left}", width - indent), "dim")

"""The one-line bars of the replay: its title, the checklist and the panes' tabs."""

from rich.text import Text

from ctxtrace.checks import CHECKLIST, Health
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Step
from ctxtrace.report.check import VERDICT_LOOKS
from ctxtrace.report.show import step_facts
from ctxtrace.report.style import fit
from ctxtrace.tui.widgets.canvas import button, spread

PANES = ("context", "changes", "health", "lanes", "search")
_CHECKLIST_LABELS = ("goal", "constraints", "results", "failures", "window", "residue")
_SHORT_NAMES = dict(zip(CHECKLIST, _CHECKLIST_LABELS, strict=True))


def title_line(step: Step, status: str, width: int) -> Text:
    """The trace's id, the step's number and facts about the step, with the status at the right."""
    position = f"  step {step.number:,} of {len(step.trace.steps):,}"
    left = Text.assemble((fit(step.trace.id, width // 3), "bold"), position, (f"  {step_facts(step)}", "dim"))
    return spread(left, Text(status, "bold"), width)


def checklist_line(health: Health, step: Step) -> Text:
    """The step's verdict from each checklist rule, and from any other rule that fails or warns.

    A click on the line opens the Health pane.
    """
    line = Text()
    for rule, verdict in health.verdicts_at([step]).items():
        if rule in CHECKLIST or verdict in (Verdict.FAIL, Verdict.WARN):
            mark, style = VERDICT_LOOKS[verdict]
            line.append(f"{mark} {_SHORT_NAMES.get(rule, rule)}", style).append("  ")
    return button(line, "screen.pane('health')")


def tabs_line(current: str, lane_count: int, width: int) -> Text:
    """A numbered, clickable tab for each pane. The Lanes tab counts the lanes if there are several."""
    line = Text()
    for number, pane in enumerate(PANES, 1):
        name = f"Lanes ({lane_count:,})" if pane == "lanes" and lane_count > 1 else pane.title()
        label = Text.assemble((f" {number} {name} ", "bold reverse" if pane == current else ""))
        line.append("─", "dim").append(button(label, f"screen.pane('{pane}')"))
    return line.append("─" * (width - line.cell_len), "dim")

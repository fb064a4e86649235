"""The one-line bars of the replay: its title, the checklist and the panes' tabs."""

from rich.text import Text

from ctxtrace.checks import CHECKLIST
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Step
from ctxtrace.report.check import VERDICT_LOOKS
from ctxtrace.report.show import about
from ctxtrace.report.style import fit
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.widgets.canvas import button, spread

PANES = ("context", "changes", "health", "lanes", "search")
_SHORT_NAMES = dict(
    zip(CHECKLIST, ("goal", "constraints", "results", "failures", "window", "residue"), strict=True)
)


def title_line(step: Step, states: list[str], width: int) -> Text:
    where = f"  step {step.number:,} of {len(step.trace.steps):,}"
    left = Text.assemble((fit(step.trace.id, width // 3), "bold"), where, (f"  {about(step)}", "dim"))
    return spread(left, Text("  ".join(filter(None, states)), "bold"), width)


def checklist_line(study: ReplayData, step: Step) -> Text:
    verdicts = study.health.verdicts_at([step])
    line = Text()
    for rule, verdict in verdicts.items():
        if rule in CHECKLIST or verdict in (Verdict.FAIL, Verdict.WARN):
            mark, style = VERDICT_LOOKS[verdict]
            line.append(f"{mark} {_SHORT_NAMES.get(rule, rule)}", style).append("  ")
    return button(line, "screen.pane('health')")


def tabs_line(current: str, lanes: int, width: int) -> Text:
    line = Text()
    for number, pane in enumerate(PANES, 1):
        name = pane.title() + f" ({lanes:,})" * (pane == "lanes" and lanes > 1)
        label = Text.assemble((f" {number} {name} ", "bold reverse" if pane == current else ""))
        line.append("─", "dim").append(button(label, f"screen.pane('{pane}')"))
    return line.append("─" * (width - line.cell_len), "dim")

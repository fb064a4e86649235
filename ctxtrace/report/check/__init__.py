"""`check`: the checklist and the findings."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.checks import CHECKLIST, Health
from ctxtrace.checks.rule import VERDICT_OF, Finding, Severity, Verdict
from ctxtrace.model import Json, Step
from ctxtrace.report.check.explain import followed_json, followed_lines
from ctxtrace.report.events import origin_lines
from ctxtrace.report.style import counted, fit, hanging, step_span, wrap
from ctxtrace.traces.load import gaps_in

VERDICT_LOOKS = {
    Verdict.FAIL: ("✗", "bold red"),
    Verdict.WARN: ("!", "bold yellow"),
    Verdict.UNKNOWN: ("?", "dim"),
    Verdict.PASS: ("✓", "green"),
    Verdict.SKIP: ("-", "dim"),
}
_SPANS_LISTED = 3
_INFOS_LISTED = 3
"""For one rule in one trace."""

Results = Sequence[tuple[Health, Sequence[Step]]]


def health_json(health: Health, steps: Sequence[Step], explain: bool = False) -> Json:
    findings = [finding.as_json() for finding in health.findings_at(steps)]
    report = {"id": health.trace.id, "verdicts": health.verdicts_at(steps), "findings": findings}
    return report | ({"followed": followed_json(health, steps)} if explain else {})


def checklist_lines(health: Health, steps: Sequence[Step], width: int) -> Iterator[Text]:
    """The six, and then each further rule that has an error or a warning."""
    for rule, verdict, note in checklist(health, steps):
        head = Text.assemble(verdict_label(verdict), " " * (8 - len(verdict)), f"{rule:<20} ")
        yield from hanging(head, note, width, "dim")


def checklist(health: Health, steps: Sequence[Step]) -> Iterator[tuple[str, Verdict, str]]:
    alarms = [finding for finding in health.findings_at(steps) if finding.severity is not Severity.INFO]
    for rule, verdict in health.verdicts_at(steps).items():
        own = sorted({(finding.step, finding.last_step) for finding in alarms if finding.rule == rule})
        if own:
            more = [f"and {len(own) - _SPANS_LISTED} more"] * (len(own) > _SPANS_LISTED)
            yield rule, verdict, ", ".join([step_span(*span) for span in own[:_SPANS_LISTED]] + more)
        elif rule in CHECKLIST:
            reasons = filter(None, map(health.notes[rule].unknowns.get, steps))
            yield rule, verdict, next(reasons, "turned off" * (rule in health.setup.off))


def verdict_label(verdict: Verdict) -> Text:
    mark, style = VERDICT_LOOKS[verdict]
    return Text(f"{mark} {verdict}", style)


def tally(findings: Sequence[Finding]) -> Text:
    counts = Counter(finding.severity for finding in findings)
    parts = [
        Text(counted(counts[severity], severity), VERDICT_LOOKS[VERDICT_OF[severity]][1])
        for severity in (Severity.ERROR, Severity.WARNING)
        if counts[severity]
    ]
    return Text(", ").join(parts) or Text("no errors or warnings", "green")


def check_lines(results: Results, width: int, explain: bool = False) -> Iterator[Text]:
    for health, steps in results:
        whole = len(steps) == len(health.trace.steps)
        extent = counted(len(steps), "step") if whole else f"step {steps[0].number}"
        yield Text.assemble((fit(health.trace.id, 60), "bold"), (f"  {extent}", "dim"))
        yield from origin_lines(health.trace, width)
        yield from (*checklist_lines(health, steps, width), Text())
        findings = health.findings_at(steps)
        for finding in findings:
            if explain or finding.severity is not Severity.INFO:
                yield from (*finding_lines(finding, width), Text())
        if not explain and (infos := [found for found in findings if found.severity is Severity.INFO]):
            yield from (*_info_lines(infos, width), Text())
        if explain:
            yield from (*followed_lines(health, steps, width), Text())
    yield from gap_lines(gaps_of(results), width)
    yield check_tally(results)


def check_tally(results: Results) -> Text:
    findings = [finding for health, steps in results for finding in health.findings_at(steps)]
    line = Text.assemble(f"{counted(len(results), 'trace')} checked: ", tally(findings))
    if gaps_of(results):
        line.append(", but the input is incomplete", "bold red")
    return line


def all_findings(results: Results) -> list[Finding]:
    return [finding for health, steps in results for finding in health.findings_at(steps)]


def gaps_of(results: Results) -> list[str]:
    return gaps_in(health.trace for health, _ in results)


def gap_lines(gaps: Sequence[str], width: int) -> Iterator[Text]:
    """Why a gate could not see everything."""
    for gap in gaps:
        yield from hanging(Text("✗ incomplete  ", "bold red"), gap, width)


def _info_lines(infos: Sequence[Finding], width: int) -> Iterator[Text]:
    """Without their evidence, so that they never crowd out an alarm."""
    seen: Counter[str] = Counter()
    for finding in infos:
        seen[finding.rule] += 1
        if seen[finding.rule] <= _INFOS_LISTED:
            said = f"{finding.rule}, {step_span(finding.step, finding.last_step)}: {finding.message}"
            yield from hanging(Text("info ", "dim"), said, width, "dim")
    if more := sum(max(0, count - _INFOS_LISTED) for count in seen.values()):
        yield Text(f"     … and {more:,} more, which --explain shows.", "dim")


def finding_lines(finding: Finding, width: int) -> Iterator[Text]:
    style = "dim" if finding.severity is Severity.INFO else VERDICT_LOOKS[VERDICT_OF[finding.severity]][1]
    where = " · ".join(filter(None, (step_span(finding.step, finding.last_step), finding.section)))
    head = Text.assemble((finding.severity, style), (f" {finding.rule}  ", "bold"))
    yield head.append(fit(where, width - head.cell_len), "dim")
    yield from hanging(Text("  "), finding.message, width)
    yield from (
        Text.assemble(("  │ ", style), line) for line in wrap(finding.evidence, width - 4) if finding.evidence
    )
    if finding.hint:
        yield from hanging(Text("  → ", "dim"), finding.hint, width, "dim")

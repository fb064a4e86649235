"""The report of `check`: each trace's checklist and findings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from ctxtrace.checks import CHECKLIST, Health
from ctxtrace.checks.accepted import AcceptedFinding, Entry
from ctxtrace.checks.digest import Digest, digest_of
from ctxtrace.checks.health import unmatched
from ctxtrace.checks.rule import VERDICT_OF, Finding, Severity, Verdict
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.check.accepted import accepted_lines, unmatched_lines
from ctxtrace.report.check.explain import followed_json, followed_lines
from ctxtrace.report.events import origin_lines
from ctxtrace.report.style import counted, dotted, fit, hanging, spaced, step_span, wrap
from ctxtrace.traces.load import gaps_in

VERDICT_LOOKS = {
    Verdict.FAIL: ("✗", "bold red"),
    Verdict.WARN: ("!", "bold yellow"),
    Verdict.UNKNOWN: ("?", "dim"),
    Verdict.PASS: ("✓", "green"),
    Verdict.SKIP: ("-", "dim"),
}
"""The mark and the style of each verdict."""
_MAX_SPANS = 3
_MAX_INFOS = 3
"""The most info findings that are listed for one rule in one trace, without `--explain`."""

Results = Sequence[tuple[Health, Sequence[Step]]]
"""Each checked trace's health, with the steps to report on."""


def health_json(health: Health, steps: Sequence[Step], explain: bool = False) -> Json:
    """A trace's verdicts and findings at these steps, as JSON. `explain` adds its goals and constraints."""
    report = digest_json(digest_of(health, steps))
    return report | ({"followed": followed_json(health, steps)} if explain else {})


def digest_json(digest: Digest) -> Json:
    """A trace's verdicts and findings as JSON."""
    findings, accepted = ([each.as_json() for each in own] for own in (digest.findings, digest.accepted))
    return {"id": digest.id, "verdicts": digest.verdicts, "findings": findings, "accepted": accepted}


def checklist_lines(health: Health, steps: Sequence[Step], width: int) -> Iterator[Text]:
    """A line for each row of `checklist`."""
    return verdict_lines(checklist(health, steps), width)


def verdict_lines(rows: Iterable[tuple[str, Verdict, str]], width: int) -> Iterator[Text]:
    """A line for each (rule, verdict, note)."""
    for rule, verdict, note in rows:
        head = Text.assemble(verdict_label(verdict), " " * (8 - len(verdict)), f"{rule:<20} ")
        yield from hanging(head, note, width, "dim")


def checklist(health: Health, steps: Sequence[Step]) -> Iterator[tuple[str, Verdict, str]]:
    """Yield (rule, verdict, note) for the checklist's rules, and for others with an error or a warning.

    The note names the steps of those findings, says why the rule could not judge, or counts what is accepted.
    """
    alarms = [finding for finding in health.findings_at(steps) if finding.severity is not Severity.INFO]
    accepted = Counter(finding.rule for finding in health.accepted_at(steps))
    for rule, verdict in health.verdicts_at(steps).items():
        spans = sorted({(finding.step, finding.last_step) for finding in alarms if finding.rule == rule})
        if spans:
            more = f", and {len(spans) - _MAX_SPANS} more" if len(spans) > _MAX_SPANS else ""
            yield rule, verdict, ", ".join(step_span(*span) for span in spans[:_MAX_SPANS]) + more
        elif rule in CHECKLIST or (verdict is Verdict.UNKNOWN and health.notes[rule].rule.defined_in):
            reasons = filter(None, map(health.notes[rule].unknowns.get, steps))
            note = f"{accepted[rule]:,} accepted" if accepted[rule] else ""
            yield rule, verdict, next(reasons, "turned off" if rule in health.config.off else note)


def verdict_label(verdict: Verdict) -> Text:
    """A verdict with its mark, in its colour, such as "✗ fail"."""
    mark, style = VERDICT_LOOKS[verdict]
    return Text(f"{mark} {verdict}", style)


def tally(findings: Sequence[Finding], accepted: Sequence[AcceptedFinding] = ()) -> Text:
    """The count of errors and warnings, such as "1 error, 2 warnings (3 more accepted)"."""
    counts = Counter(finding.severity for finding in findings)
    parts = [
        Text(counted(counts[severity], severity), VERDICT_LOOKS[VERDICT_OF[severity]][1])
        for severity in (Severity.ERROR, Severity.WARNING)
        if counts[severity]
    ]
    line = Text(", ").join(parts) or Text.assemble(("no errors or warnings", "green"))
    if accepted:
        line.append(f" ({len(accepted):,} {'more ' if parts else ''}accepted)", "dim")
    return line


def check_lines(results: Results, width: int, explain: bool = False) -> Iterator[Text]:
    """The whole text report. `explain` adds info findings in full, and the goals and constraints."""
    for health, steps in results:
        is_whole = len(steps) == len(health.trace.steps)
        extent = counted(len(steps), "step") if is_whole else f"step {steps[0].number}"
        yield Text.assemble((fit(health.trace.id, 60), "bold"), (f"  {extent}", "dim"))
        yield from origin_lines(health.trace, width)
        yield from (*checklist_lines(health, steps, width), Text())
        infos = []
        for finding in health.findings_at(steps):
            if explain or finding.severity is not Severity.INFO:
                yield from (*finding_lines(finding, width), Text())
            else:
                infos.append(finding)
        rest = followed_lines(health, steps, width) if explain else _info_lines(infos, width)
        yield from spaced([accepted_lines(health.accepted_at(steps), width, explain), rest])
    yield from spaced([unmatched_lines(unmatched_in(results), width)])
    yield from gap_lines(gaps_of(results), width)
    yield check_tally(results)


def check_tally(results: Results) -> Text:
    """The report's last line, such as "2 traces checked: 1 error"."""
    return closing_line(len(results), tally(all_findings(results), all_accepted(results)), gaps_of(results))


def closing_line(traces: int, counts: Text, gaps: Sequence[str]) -> Text:
    """How many traces were checked, the result of `tally`, and whether the input has gaps."""
    line = Text.assemble(f"{counted(traces, 'trace')} checked: ", counts)
    if gaps:
        line.append(", but the input is incomplete", "bold red")
    return line


def all_findings(results: Results) -> list[Finding]:
    """The findings at the reported steps of every trace."""
    return [finding for health, steps in results for finding in health.findings_at(steps)]


def all_accepted(results: Results) -> list[AcceptedFinding]:
    """The accepted findings at the reported steps of every trace."""
    return [finding for health, steps in results for finding in health.accepted_at(steps)]


def unmatched_in(results: Results) -> list[Entry]:
    """The accepted entries that match nothing in the checked traces, at any of their steps."""
    return unmatched([health.entries_tried for health, _ in results])


def alarms_in(results: Results) -> Iterator[tuple[Trace, Finding]]:
    """Every trace's errors, then every trace's warnings, each with its trace."""
    findings = [(health.trace, finding) for health, steps in results for finding in health.findings_at(steps)]
    for severity in (Severity.ERROR, Severity.WARNING):
        yield from ((trace, finding) for trace, finding in findings if finding.severity is severity)


def gaps_of(results: Results) -> list[str]:
    """The reasons why calls or text may be missing from the checked traces."""
    return gaps_in(health.trace for health, _ in results)


def gap_lines(gaps: Sequence[str], width: int) -> Iterator[Text]:
    """An "incomplete" line for each gap in the input."""
    for gap in gaps:
        yield from hanging(Text("✗ incomplete  ", "bold red"), gap, width)


def _info_lines(infos: Sequence[Finding], width: int) -> Iterator[Text]:
    """The first few info findings of each rule, without evidence, so as not to crowd out the errors."""
    seen: Counter[str] = Counter()
    for finding in infos:
        seen[finding.rule] += 1
        if seen[finding.rule] <= _MAX_INFOS:
            yield from hanging(Text("info ", "dim"), finding_summary(finding), width, "dim")
    if more := sum(max(0, count - _MAX_INFOS) for count in seen.values()):
        yield Text(f"     … and {more:,} more, which --explain shows.", "dim")


def finding_summary(finding: Finding) -> str:
    """A finding in short: "rule, steps 2-4: message"."""
    return f"{finding.rule}, {step_span(finding.step, finding.last_step)}: {finding.message}"


def finding_lines(finding: Finding, width: int) -> Iterator[Text]:
    """One finding in full: its severity, rule and place, then its message, evidence and hint."""
    style = "dim" if finding.severity is Severity.INFO else VERDICT_LOOKS[VERDICT_OF[finding.severity]][1]
    where = dotted(step_span(finding.step, finding.last_step), finding.section)
    head = Text.assemble((finding.severity, style), (f" {finding.rule}  ", "bold"))
    yield head.append(fit(where, width - head.cell_len), "dim")
    yield from hanging(Text("  "), finding.message, width)
    yield from evidence_lines(finding, style, width)
    if finding.hint:
        yield from hanging(Text("  → ", "dim"), finding.hint, width, "dim")


def evidence_lines(finding: Finding, style: str, width: int) -> Iterator[Text]:
    """A finding's evidence behind a bar in `style`. Nothing if it has none."""
    if finding.evidence:
        yield from (Text.assemble(("  │ ", style), line) for line in wrap(finding.evidence, width - 4))

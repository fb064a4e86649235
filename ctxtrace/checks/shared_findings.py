"""Gathers the errors and warnings of many traces by identity, so that a fault is reported once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ctxtrace.checks.digest import Digest
from ctxtrace.checks.identity import is_alarm
from ctxtrace.checks.rule import Finding, Identity, Severity
from ctxtrace.values.grouping import grouped


@dataclass(slots=True)
class SharedFinding:
    """The worst case of a fault, and the traces that have the fault."""

    trace: Digest
    finding: Finding
    traces: set[Digest] = field(default_factory=set)
    counts: dict[Identity, int] = field(default_factory=dict)
    """The identities of which this finding is the worst case, each with how many traces have it."""


def shared_findings(traces: Sequence[Digest]) -> list[SharedFinding]:
    """The distinct errors and warnings: errors first, and then those that most traces have."""
    alarms = [(trace, finding) for trace in traces for finding in filter(is_alarm, trace.findings)]
    alarm_counts = Counter(trace for trace, _ in alarms)
    alarms.sort(key=lambda alarm: _gravity(alarm[0], alarm[1], alarm_counts), reverse=True)
    cases_of = grouped(
        (identity, (trace, finding))
        for trace, finding in alarms
        for identity in finding.identities or [Identity(finding.rule, "", "")]
    )
    shared: dict[Finding, SharedFinding] = {}
    for identity, cases in cases_of.items():
        worst_trace, worst = cases[0]
        entry = shared.setdefault(worst, SharedFinding(worst_trace, worst))
        having = {trace for trace, _ in cases}
        entry.traces |= having
        entry.counts[identity] = len(having)
    return sorted(
        shared.values(), key=lambda each: (each.finding.severity is not Severity.ERROR, -len(each.traces))
    )


def _gravity(trace: Digest, finding: Finding, alarm_counts: Mapping[Digest, int]) -> tuple[float, ...]:
    """A sort key that is greatest for the case most worth opening.

    That is an error, then the one with most faults, then the one that lasts most steps. Among equals it is
    in the trace with most alarms, and then in the newest.
    """
    is_error, steps = finding.severity is Severity.ERROR, finding.last_step - finding.step
    return is_error, len(finding.identities), steps, alarm_counts[trace], trace.time

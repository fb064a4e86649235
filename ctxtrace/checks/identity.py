"""Compares the findings of two runs by identity, to tell which errors and warnings are new."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxtrace.checks.rule import Finding, Identity, Severity

_LESSER_KINDS = {
    ("constraints-intact", "altered"): ("lost",),
    ("constraints-intact", "never sent"): ("lost",),
    ("goal-visible", "never sent"): ("lost", "buried"),
    ("goal-visible", "lost"): ("buried",),
    ("near-limit", "too long"): ("nearly full",),
}
"""The milder kinds of fault that each rule and kind excuses: an altered constraint was as good as lost."""


def new_alarms(before: Sequence[Finding], after: Sequence[Finding]) -> Iterator[Finding]:
    """The errors and warnings of `after` that have an identity which `before` does not excuse.

    Where only part of a finding is new, this gives a copy whose step and message are of that part.
    """
    known = excused_by(before)
    for finding in filter(is_alarm, after):
        new = [seen for key, seen in finding.identities.items() if (key, finding.severity) not in known]
        if len(new) == len(finding.identities):
            yield finding
        elif new:
            labels = "; ".join(seen.label for seen in new)
            step = min(seen.step for seen in new)
            yield replace(finding, step=step, message=f"{finding.message} New: {labels}")


def excused_by(findings: Sequence[Finding]) -> dict[tuple[Identity, Severity], int]:
    """The identities and severities that these findings excuse, each with the first step at which it held.

    An error excuses a warning, and a fault excuses its milder kinds. Info excuses nothing.
    """
    since: dict[tuple[Identity, Severity], int] = {}
    for finding in filter(is_alarm, findings):
        for identity, seen in finding.identities.items():
            for kind in (identity.kind, *_LESSER_KINDS.get((identity.rule, identity.kind), ())):
                for severity in (finding.severity, Severity.WARNING):
                    key = identity._replace(kind=kind), severity
                    since[key] = min(seen.step, since.get(key, seen.step))
    return since


def up_to(last_step: int, findings: Sequence[Finding]) -> list[Finding]:
    """Copies of the findings without the identities that they only gain after this step."""
    copies = []
    for finding in findings:
        early = {identity: seen for identity, seen in finding.identities.items() if seen.step <= last_step}
        copies.append(replace(finding, identities=early))
    return copies


def is_alarm(finding: Finding) -> bool:
    """Whether the finding is an error or a warning."""
    return finding.severity is not Severity.INFO

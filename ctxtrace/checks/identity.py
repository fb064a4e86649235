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
"""By rule and kind, the milder faults that it includes. A constraint that was altered was already missing."""


def new_alarms(before: Sequence[Finding], after: Sequence[Finding]) -> Iterator[Finding]:
    """The errors and warnings of `after` that have an identity which `before` does not excuse.

    Where only part of a finding is new, this gives a copy whose step and message are of that part.
    """
    known = excused_by(before)
    for finding in filter(is_alarm, after):
        new = [seen for own, seen in finding.identities.items() if (own, finding.severity) not in known]
        if len(new) == len(finding.identities):
            yield finding
        elif new:
            labels = "; ".join(seen.label for seen in new)
            step = min(seen.step for seen in new)
            yield replace(finding, step=step, message=f"{finding.message} New: {labels}")


def excused_by(findings: Sequence[Finding]) -> dict[tuple[Identity, Severity], int]:
    """What is not new after these findings, each with the first step at which it held.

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
    return [
        replace(
            each, identities={own: seen for own, seen in each.identities.items() if seen.step <= last_step}
        )
        for each in findings
    ]


def is_alarm(finding: Finding) -> bool:
    return finding.severity is not Severity.INFO

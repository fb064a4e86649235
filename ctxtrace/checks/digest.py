"""What a check found in a trace, without the trace, so that it is cheap to keep or to send to a process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ctxtrace.checks.accepted import AcceptedFinding, Entry
from ctxtrace.checks.health import Health
from ctxtrace.checks.rule import Finding, Verdict
from ctxtrace.model import Origin, Step

_F = TypeVar("_F", bound=Finding)


@dataclass(eq=False, slots=True)
class Digest:
    """One trace's verdicts and findings at the steps that are reported."""

    id: str
    time: float
    """The Unix time of its last call."""
    origin: Origin
    file: Path | None
    verdicts: dict[str, Verdict]
    findings: list[Finding]
    accepted: list[AcceptedFinding]
    entries_tried: dict[Entry, bool]
    """As `Health.entries_tried`."""


def digest_of(health: Health, steps: Sequence[Step]) -> Digest:
    """The digest of a trace's health at these steps."""
    run = health.trace.run
    findings, accepted = _detached(health.findings_at(steps)), _detached(health.accepted_at(steps))
    time, verdicts = run.calls[-1].time, health.verdicts_at(steps)
    return Digest(run.id, time, run.origin, run.file, verdicts, findings, accepted, health.entries_tried)


def _detached(findings: Sequence[_F]) -> list[_F]:
    """Copies of the findings that refer to no text of their trace."""
    return [replace(finding, blocks=(), by_lane=()) for finding in findings]

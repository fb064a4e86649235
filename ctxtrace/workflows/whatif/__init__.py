"""`whatif`: simulates runs under a trimming policy, and finds the errors and warnings that it adds or cures.

docs/whatif.md describes the policies.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ctxtrace.analysis.bound_thinking import binds_thinking, edit_ahead_of_thinking
from ctxtrace.checks import Health, check_together
from ctxtrace.checks.accepted import AcceptedFinding
from ctxtrace.checks.identity import excused_by, is_alarm
from ctxtrace.checks.rule import Finding, Severity, Verdict
from ctxtrace.checks.rules.reasoning_dropped import report_edit
from ctxtrace.model import Step
from ctxtrace.values.grouping import grouped
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import Simulation, simulate_run

_F = TypeVar("_F", bound=Finding)
LOSS_RULES = ("goal-visible", "constraints-intact", "tool-pairing")
"""The rules that report what a context has lost. For these, losing the same thing sooner counts as new."""


@dataclass(frozen=True)
class Trial:
    """One run simulated under a policy, and how its errors and warnings change."""

    simulation: Simulation
    new: list[Finding]
    """The errors and warnings that the policy causes."""
    cured: list[Finding]
    """The errors and warnings of the recorded run that are gone under the policy."""
    unknown: dict[str, str]
    """The `LOSS_RULES` whose verdict under the policy is unknown, each with the reason."""
    accepted: list[AcceptedFinding] = field(default_factory=list)
    """The accepted errors and warnings that the policy causes. They are not in `new`."""


def try_policy(runs: Sequence[Sequence[Step]], policy: TrimPolicy) -> list[Trial]:
    """Simulates each run under the policy and checks both versions. A run is given as its first steps."""
    simulations = [simulate_run(steps, policy) for steps in runs]
    old_healths = check_together([simulation.before[0].step.trace for simulation in simulations])
    new_healths = check_together([simulation.after[0].step.trace for simulation in simulations])
    return [_trial(*each) for each in zip(simulations, old_healths, new_healths, strict=True)]


def _trial(simulation: Simulation, old: Health, new: Health) -> Trial:
    """Compares the findings of the recorded run (`old`) and the simulated one (`new`), lane by lane."""
    if not simulation.first_applied:
        return Trial(simulation, [], [], {})
    _report_edits_ahead_of_thinking(simulation, new)
    recorded, steps = ([billed.step for billed in side] for side in (simulation.before, simulation.after))
    before = _alarms(old.with_none_accepted.lane_findings_at(recorded), recorded)
    after = _alarms(new.with_none_accepted.lane_findings_at(steps), steps)
    raised = _raised(before, _alarms(new.lane_findings_at(steps), steps))
    accepted = _raised(before, _alarms(new.lane_accepted_at(steps), steps))
    cured: list[Finding] = []
    for (lane, rule), was in _alarms(old.lane_findings_at(recorded), recorded).items():
        now = after.get((lane, rule), [])
        if not (rule in LOSS_RULES and now):  # a goal that was buried and is now gone has not been cured
            cured += _new_findings(now, was)
    unknown = {
        rule: next(filter(None, map(new.notes[rule].unknowns.get, steps)), "")
        for rule, verdict in new.verdicts_at(steps).items()
        if rule in LOSS_RULES and verdict is Verdict.UNKNOWN
    }
    return Trial(simulation, raised, sorted(cured, key=_report_order), unknown, accepted)


def _report_edits_ahead_of_thinking(simulation: Simulation, new: Health) -> None:
    """Adds a warning at each step where the policy edits the context ahead of Claude's thinking.

    The rule alone gives only info, since the recorded replies say that those calls were accepted.
    """
    if "reasoning-dropped" in new.config.off:
        return
    for was, now in zip(simulation.before, simulation.after, strict=True):
        edit = edit_ahead_of_thinking(now.step) if binds_thinking(now.step.model) else None
        if edit and not edit_ahead_of_thinking(was.step):
            report_edit(now.step, edit, Severity.WARNING, new.notes["reasoning-dropped"], is_refused=False)


def _alarms(findings: Sequence[_F], steps: Sequence[Step]) -> dict[tuple[str, str], list[_F]]:
    """The errors and warnings among the findings of these steps, by lane and rule."""
    return grouped(((steps[each.step - 1].lane, each.rule), each) for each in findings if is_alarm(each))


def _raised(before: dict[tuple[str, str], list[Finding]], after: dict[tuple[str, str], list[_F]]) -> list[_F]:
    """The alarms of `after` that are new in their lane, in the order of the report."""
    raised: list[_F] = []
    for (lane, rule), now in after.items():
        was = before.get((lane, rule), [])
        raised += _new_losses(was, now) if rule in LOSS_RULES else _new_findings(was, now)
    return sorted(raised, key=_report_order)


def _new_findings(was: Sequence[Finding], now: Sequence[_F]) -> Iterator[_F]:
    """The findings of `now` that have an identity which `was` does not excuse."""
    excused = excused_by(was)
    return (new for new in now if any((identity, new.severity) not in excused for identity in new.identities))


def _new_losses(was: Sequence[Finding], now: Sequence[_F]) -> Iterator[_F]:
    """The findings of `now` that report a loss which `was` does not have, or has only at a later step."""
    by_text = grouped((_lost_text(old), old) for old in was)
    excused = {text: excused_by(findings) for text, findings in by_text.items()}
    for new in now:
        since = excused.get(_lost_text(new), {})
        if any(seen.step < since.get((key, new.severity), math.inf) for key, seen in new.identities.items()):
            yield new


def _lost_text(finding: Finding) -> tuple[str, ...]:
    """The text of the request or the call that a finding reports as lost, as a tuple of at most one.

    No model rewords it in a simulation, so it tells losses apart. Empty for a constraint, whose text is in
    its identity already.
    """
    return () if finding.rule == "constraints-intact" else finding.quotes[:1]


def _report_order(finding: Finding) -> tuple[object, ...]:
    """A sort key: the most severe first, then losses before other findings, then by step."""
    severity, is_loss = list(Severity).index(finding.severity), finding.rule in LOSS_RULES
    return severity, not is_loss, finding.step, finding.rule, finding.evidence, finding.message

"""The alarms that another context policy would raise, and those that it would end."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ctxtrace.checks import Health, check_together
from ctxtrace.checks.identity import excused_by, is_alarm
from ctxtrace.checks.rule import Finding, Severity, Verdict
from ctxtrace.model import Step
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import Billed, Simulation, replay

LOSSES = ("goal-visible", "constraints-intact", "tool-pairing")
"""The rules that say what a context has lost. To lose the same thing sooner is new too."""


@dataclass(frozen=True)
class Trial:
    replay: Simulation
    new: list[Finding]
    cured: list[Finding]
    unknown: dict[str, str]
    """The rules of `LOSSES` that cannot tell, each with why."""


def try_policy(runs: Sequence[Sequence[Step]], policy: TrimPolicy) -> list[Trial]:
    replays = [replay(steps, policy) for steps in runs]
    olds = check_together([own.before[0].step.trace for own in replays])
    news = check_together([own.after[0].step.trace for own in replays])
    return [_trial(*own) for own in zip(replays, olds, news, strict=True)]


def _trial(replay: Simulation, old: Health, new: Health) -> Trial:
    if not replay.first_applied:
        return Trial(replay, [], [], {})
    before, after = _alarms(old, replay.before), _alarms(new, replay.after)
    raised, cured = set[Finding](), set[Finding]()
    for place in before.keys() | after.keys():
        was, now = before.get(place, []), after.get(place, [])
        raised.update(_lost(was, now) if place[1] in LOSSES else _new(was, now))
        if not (place[1] in LOSSES and now):  # a goal that was buried and is now gone has not been cured
            cured.update(_new(now, was))
    steps = [billed.step for billed in replay.after]
    unknown = {
        rule: next(filter(None, map(new.notes[rule].unknowns.get, steps)), "")
        for rule, verdict in new.verdicts_at(steps).items()
        if rule in LOSSES and verdict is Verdict.UNKNOWN
    }
    return Trial(replay, sorted(raised, key=_order), sorted(cured, key=_order), unknown)


def _alarms(health: Health, side: Sequence[Billed]) -> dict[tuple[str, str], list[Finding]]:
    """By lane and rule."""
    alarms: dict[tuple[str, str], list[Finding]] = {}
    for finding in health.findings_at([billed.step for billed in side]):
        if is_alarm(finding):
            alarms.setdefault((side[finding.step - 1].step.lane, finding.rule), []).append(finding)
    return alarms


def _new(was: Sequence[Finding], now: Sequence[Finding]) -> Iterator[Finding]:
    known = excused_by(was)
    return (own for own in now if any((each, own.severity) not in known for each in own.identities))


def _lost(was: Sequence[Finding], now: Sequence[Finding]) -> Iterator[Finding]:
    """The findings with a loss that is new, or that comes at an earlier step."""
    by_words: dict[tuple[str, ...], list[Finding]] = {}
    for old in was:
        by_words.setdefault(_words(old), []).append(old)
    known = {words: excused_by(findings) for words, findings in by_words.items()}
    for own in now:
        since = known.get(_words(own), {})
        if any(
            seen.step < since.get((each, own.severity), math.inf) for each, seen in own.identities.items()
        ):
            yield own


def _words(finding: Finding) -> tuple[str, ...]:
    """The request or the call that was lost. No model rewords it in a replay, so it tells losses apart.

    A constraint's words are in its identity already.
    """
    return () if finding.rule == "constraints-intact" else finding.quotes[:1]


def _order(finding: Finding) -> tuple[object, ...]:
    severity = list(Severity).index(finding.severity)
    return severity, finding.rule not in LOSSES, finding.step, finding.rule, finding.evidence, finding.message

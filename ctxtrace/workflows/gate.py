"""Whether a difference between two runs should stop a release."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ctxtrace import settings
from ctxtrace.analysis.diff import (
    Comparable,
    Diff,
    Side,
    TracePair,
    compare,
    compared_sources,
    keys_for,
    side_of,
)
from ctxtrace.analysis.metrics.sums import Amounts, amounts_of
from ctxtrace.checks import CHECKLIST, RULES, Health, check_together
from ctxtrace.checks.config import config_of
from ctxtrace.checks.identity import new_alarms, up_to
from ctxtrace.checks.rule import Finding, Verdict
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Source, Step, Trace
from ctxtrace.traces.load import gaps_in, resolve


@dataclass(frozen=True)
class GateLimits:
    """Each field names a reason to fail. With none set, any change is one."""

    only: frozenset[Source] = frozenset()
    max_growth: float | None = None
    """Of a trace's largest context, in percent."""
    max_shift: float | None = None
    """Of a source's share, in points."""
    no_new_findings: bool = False

    @classmethod
    def of(
        cls,
        only: str | Iterable[str] | None = None,
        max_growth: float | str | None = None,
        max_shift: float | str | None = None,
        no_new_findings: bool = False,
    ) -> Self:
        """From what a person typed."""
        sources = frozenset() if only is None else compared_sources(only)
        limits = _percent(max_growth, "max-growth"), _percent(max_shift, "max-shift")
        return cls(sources, *limits, no_new_findings)

    @property
    def has_limits(self) -> bool:
        return self.max_growth is not None or self.max_shift is not None or self.no_new_findings

    @property
    def forbids_changes(self) -> bool:
        return bool(self.only) or not self.has_limits


class Breach(NamedTuple):
    limit: str
    """The flag that set it."""
    pair: TracePair
    message: str
    finding: Finding | None = None


@dataclass(frozen=True)
class Gate:
    diff: Diff
    policy: GateLimits = GateLimits()
    gaps: Sequence[str] = ()
    """Why calls may be missing from either side."""

    @property
    def ok(self) -> bool:
        """Whether the gate passes: it saw all of both sides, and found no reason to fail."""
        return not (self.failed or self.gaps)

    @property
    def failed(self) -> bool:
        """Whether it found something that the policy forbids."""
        has_forbidden_change = self.policy.forbids_changes and self.diff.changes
        return bool(has_forbidden_change or self.fails_on_parameters or self.breaches)

    @property
    def fails_on_parameters(self) -> bool:
        return self.diff.keys.exact and bool(self.diff.parameters)

    @cached_property
    def amounts(self) -> tuple[Amounts, Amounts]:
        return amounts_of(*_sides(self.diff.pairs))

    @cached_property
    def breaches(self) -> list[Breach]:
        """Judged trace by trace, so that many steady traces cannot hide one that grew."""
        pairs = self.diff.pairs if self.policy.has_limits else []
        return [breach for pair in pairs for breach in self._breaches(pair)]

    @cached_property
    def changed_verdicts(self) -> list[tuple[TracePair, str, Verdict, Verdict]]:
        changed = []
        for pair in (pair for pair in self.diff.pairs if pair.before and pair.after):
            old, new = (self._health(steps).verdicts_at(steps) for steps in _sides([pair]))
            changed += [(pair, rule, old[rule], new[rule]) for rule in CHECKLIST if old[rule] != new[rule]]
        return changed

    def _breaches(self, pair: TracePair) -> Iterator[Breach]:
        policy, (before, after) = self.policy, _sides([pair])
        if not (before and after):
            if not policy.forbids_changes:
                yield Breach("unpaired", pair, f"This trace is {'missing' if before else 'new'}.")
            return
        old, new = amounts_of(before, after)
        growth = 100 * (new.peak - old.peak) / max(old.peak, 1)
        if policy.max_growth is not None and growth > policy.max_growth:
            grew = f"The largest context grew by {growth:.1f}%, from {old.peak:,} tokens to {new.peak:,}."
            yield Breach("max-growth", pair, f"{grew} The limit is {policy.max_growth:g}%.")
        if policy.max_shift is not None:
            shifts = {source: 100 * abs(share - old.shares[source]) for source, share in new.shares.items()}
            if past := [source for source, shift in shifts.items() if shift > policy.max_shift]:
                told = ", ".join(
                    f"{source} {old.shares[source]:.0%} → {new.shares[source]:.0%}"
                    for source in sorted(past, key=lambda source: -shifts[source])
                )
                yield Breach("max-shift", pair, f"Shares moved by over {policy.max_shift:g} points: {told}.")
        if policy.no_new_findings:
            found = (up_to(own[-1].number, self._health(own).findings_at(own)) for own in (before, after))
            for finding in new_alarms(*found):
                message = f"New {finding.severity} at step {finding.step}, {finding.rule}: {finding.message}"
                yield Breach("no-new-findings", pair, message, finding)

    def _health(self, steps: Sequence[Step]) -> Health:
        return self._healths[steps[0].trace]

    @cached_property
    def _healths(self) -> dict[Trace, Health]:
        setup = config_of(settings.current(), RULES)
        rules = RULES if self.policy.no_new_findings else CHECKLIST
        sides = ([*dict.fromkeys(step.trace for step in steps)] for steps in _sides(self.diff.pairs))
        return {health.trace: health for traces in sides for health in check_together(traces, setup, rules)}


def gate(
    before: Comparable, after: Comparable, policy: GateLimits, exact: bool = False, as_stored: bool = False
) -> Gate:
    """Compare two sides under a policy. With `as_stored`, a run is judged by what its baseline would hold."""
    sides = [side_of(before), side_of(after)]
    keys = keys_for(sides[0], sides[1], exact)
    gaps = gaps_in(trace for side in sides for trace in ([side.trace] if isinstance(side, Step) else side))
    # A finding that no baseline can hold could never be accepted.
    if as_stored or (policy.no_new_findings and any(map(_is_baseline, sides))):
        from ctxtrace.workflows.baseline import as_baseline

        sides = [
            side if isinstance(side, Step) or _is_baseline(side) else as_baseline(side) for side in sides
        ]
    return Gate(compare(sides[0], sides[1], keys, policy.only or None), policy, gaps)


def gate_with_previous(ref: str, limits: GateLimits, exact: bool) -> Gate:
    """Compares the step that `ref` names with the previous step of its lane."""
    step = resolve(ref)
    if not isinstance(step, Step):
        raise CtxtraceError(f"give a second run to compare with, or one step, such as {ref}@-1.")
    if step.previous is None:
        raise CtxtraceError(f"step {step.number} opens lane {step.lane}, so it has no previous step.")
    return gate(step.previous, step, limits, exact)


def _is_baseline(side: Side) -> bool:
    return not isinstance(side, Step) and all(trace.run.origin.format == "baseline" for trace in side)


def _sides(pairs: Sequence[TracePair]) -> tuple[list[Step], list[Step]]:
    rows = [row for pair in pairs for row in pair.steps]
    before, after = (
        sorted((step for row in rows if (step := row[side])), key=lambda step: step.number) for side in (0, 1)
    )
    return before, after


def _percent(given: float | str | None, name: str) -> float | None:
    if given is None:
        return None
    try:
        number = float(str(given).strip().rstrip("%％"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise CtxtraceError(f"{name} must be a percentage, such as 10 or 10%, not {given!r}.")
    return number

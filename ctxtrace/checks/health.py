"""The result of the health checks for one trace."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from ctxtrace.checks.accepted import AcceptedFinding, AcceptedList, Entry, Parts
from ctxtrace.checks.accepted_file import accepted_now
from ctxtrace.checks.identity import merge_lanes
from ctxtrace.checks.rule import VERDICT_OF, CheckConfig, Finding, RuleResults, Severity, Verdict
from ctxtrace.model import Step, Trace
from ctxtrace.names import plain_name
from ctxtrace.traces.load import gaps_in

_F = TypeVar("_F", bound=Finding)
_WORST_FIRST = list(Verdict)
_ALARMING = {Verdict.FAIL, Verdict.WARN}


@dataclass(frozen=True)
class Health:
    """The checks' result for one trace. Public: `ok`, `verdicts`, `findings` and `accepted`."""

    trace: Trace
    notes: dict[str, RuleResults] = field(repr=False)
    """Each rule's results by its name. They cover all the traces that were checked together."""
    config: CheckConfig = field(repr=False)
    accepted_list: AcceptedList = field(repr=False)
    _parts: dict[Finding, Parts] = field(default_factory=dict, init=False, repr=False, compare=False)
    """Each finding is divided once, so that its parts are the same objects at every step."""

    @property
    def ok(self) -> bool:
        """Whether the trace has no gaps, and no finding is an error."""
        return Verdict.FAIL not in self.verdicts.values() and not gaps_in([self.trace])

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """Each rule's verdict on the whole trace, by the rule's name."""
        return self.verdicts_at(self.trace.steps)

    @cached_property
    def findings(self) -> list[Finding]:
        """Every finding that is not accepted: the most severe first, then the earliest."""
        return self.findings_at(self.trace.steps)

    @cached_property
    def accepted(self) -> list[AcceptedFinding]:
        """The accepted errors and warnings, which count in neither `findings` nor `verdicts`."""
        return self.accepted_at(self.trace.steps)

    @property
    def entries_tried(self) -> dict[Entry, bool]:
        """The accepted entries that could have matched a finding of this trace, each with whether it did.

        They are those of a rule that ran, and was able to judge the trace.
        """
        accepted = self.accepted_list
        if not accepted.entries:
            return {}
        ran = (rule for rule, verdict in self.verdicts.items() if verdict is not Verdict.UNKNOWN)
        judged = {plain_name(rule) for rule in ran if rule not in self.config.off}
        tried = {entry: False for entry in accepted.entries if plain_name(entry.rule) in judged}
        for finding in self.accepted:
            for identity in finding.identities:
                tried |= dict.fromkeys(accepted.entries_for(identity, finding.severity), True)
        return tried

    @property
    def with_none_accepted(self) -> "Health":
        """The same results, as they would be if nothing had been accepted."""
        return replace(self, accepted_list=AcceptedList())

    def verdicts_at(self, steps: Sequence[Step]) -> dict[str, Verdict]:
        """Each rule's worst verdict at these steps, by the rule's name. An accepted finding gives `PASS`."""
        verdicts = {}
        for rule, notes in self.notes.items():
            given = {verdict for step in steps for verdict in notes.verdicts.get(step, ())}
            if (alarming := given & _ALARMING) and self.accepted_list.has_rule(rule):
                remaining = {VERDICT_OF[finding.severity] for finding in self._open_at(steps, rule)}
                given = (given - alarming) | remaining | {Verdict.PASS}
            verdicts[rule] = worst(given)
        return verdicts

    def findings_at(self, steps: Sequence[Step]) -> list[Finding]:
        """The findings that hold at any of these steps. A fault that several lanes have is one finding."""
        return merge_lanes(self.lane_findings_at(steps), self.trace)

    def lane_findings_at(self, steps: Sequence[Step]) -> list[Finding]:
        """Each lane's own findings at these steps: the most severe first, then the earliest."""
        rules = (rule for rule, notes in self.notes.items() if notes.findings)
        return sorted((each for rule in rules for each in self._open_at(steps, rule)), key=_rank)

    def accepted_at(self, steps: Sequence[Step]) -> list[AcceptedFinding]:
        """As `findings_at`, for the accepted findings."""
        return merge_lanes(self.lane_accepted_at(steps), self.trace)

    def lane_accepted_at(self, steps: Sequence[Step]) -> list[AcceptedFinding]:
        """As `lane_findings_at`, for the accepted findings."""
        rules = filter(self.accepted_list.has_rule, self.notes)
        parts = ((step, part) for rule in rules for step, (_, part) in self._parts_at(steps, rule))
        return sorted(_begun(parts), key=_rank)

    def _open_at(self, steps: Sequence[Step], rule: str) -> Iterable[Finding]:
        """One rule's findings at these steps, without what is accepted."""
        if self.accepted_list.has_rule(rule):
            return _begun((step, part) for step, (part, _) in self._parts_at(steps, rule))
        by_step = self.notes[rule].findings
        return dict.fromkeys(finding for step in steps for finding in by_step.get(step, ()))

    def _parts_at(self, steps: Sequence[Step], rule: str) -> Iterator[tuple[Step, Parts]]:
        """Each of these steps with each finding of the rule there, divided by the accepted list."""
        for step in steps:
            for finding in self.notes[rule].findings.get(step, ()):
                if finding not in self._parts:
                    self._parts[finding] = self.accepted_list.divide(finding)
                yield step, self._parts[finding]


def _begun(parts: Iterable[tuple[Step, _F | None]]) -> Iterable[_F]:
    """The distinct parts that hold at their step. A part may begin later than the finding that it is of."""
    return dict.fromkeys(part for step, part in parts if part and part.step <= step.number)


def _rank(finding: Finding) -> tuple[int, int]:
    """A sort key: the most severe first, then the earliest."""
    return list(Severity).index(finding.severity), finding.step


def unmatched(tried: Sequence[Mapping[Entry, bool]]) -> list[Entry]:
    """The accepted entries that no finding matches. `tried` has the `entries_tried` of each trace."""
    matched = {entry for entries in tried for entry, has_matched in entries.items() if has_matched}
    missed = {entry for entries in tried for entry in entries} - matched
    return [entry for entry in accepted_now().entries if entry in missed] if missed else []


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The worst of the verdicts, or `SKIP` if there are none."""
    return min(verdicts, key=_WORST_FIRST.index, default=Verdict.SKIP)

"""The health checks, one file for each rule."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

from ctxtrace import settings
from ctxtrace.checks.config import config_of
from ctxtrace.checks.rule import CheckConfig, Finding, Rule, RuleResults, Severity, Verdict
from ctxtrace.model import Lack, Step, Trace
from ctxtrace.traces.load import Ref, as_trace, gaps_in

CHECKLIST = (
    "goal-visible",
    "constraints-intact",
    "tool-result-complete",
    "failure-noise",
    "near-limit",
    "residue",
)
_FURTHER = (
    "tool-pairing",
    "tool-loop",
    "serialization",
    "placeholder",
    "duplicate-content",
    "cache-break",
    "reasoning-dropped",
    "source-budget",
    "source-order",
    "invented-result",
    "bloated-result",
    "tool-bloat",
    "steep-growth",
    "buried-instruction",
    "conflicting-instructions",
    "suspect-result",
    "secret",
)
_MODULES = {name: f"{__name__}.rules.{name.replace('-', '_')}" for name in CHECKLIST + _FURTHER}


class _Rules(Mapping[str, Rule]):
    """Each rule is loaded when it is asked for, since `diff` needs only the checklist."""

    def __getitem__(self, name: str) -> Rule:
        rule: Rule = import_module(_MODULES[name]).RULE
        return rule

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


RULES = _Rules()


@dataclass(frozen=True)
class Health:
    """The checks' result for one trace. Public: `ok`, `verdicts` and `findings`."""

    trace: Trace
    notes: dict[str, RuleResults] = field(repr=False)
    setup: CheckConfig = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether the trace is whole, and no finding is an error."""
        return Verdict.FAIL not in self.verdicts.values() and not gaps_in([self.trace])

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return self.verdicts_at(self.trace.steps)

    @cached_property
    def findings(self) -> list[Finding]:
        return self.findings_at(self.trace.steps)

    def verdicts_at(self, steps: Sequence[Step]) -> dict[str, Verdict]:
        return {
            rule: worst(verdict for step in steps for verdict in notes.verdicts.get(step, ()))
            for rule, notes in self.notes.items()
        }

    def findings_at(self, steps: Sequence[Step]) -> list[Finding]:
        """The gravest first, then the earliest."""
        held = (
            found for notes in self.notes.values() for step in steps for found in notes.findings.get(step, ())
        )
        return sorted(
            dict.fromkeys(held), key=lambda found: (list(Severity).index(found.severity), found.step)
        )


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    given = set(verdicts)
    return next((verdict for verdict in Verdict if verdict in given), Verdict.SKIP)


def check(trace: Trace | Ref) -> Health:
    """Run the health checks on a trace, or on the one that `load` finds for a reference."""
    return check_together([as_trace(trace)])[0]


def check_together(
    traces: Sequence[Trace], setup: CheckConfig | None = None, rules: Iterable[str] = RULES
) -> list[Health]:
    """Checked together, one trace can be found to hold what belongs to another."""
    setup = setup or config_of(settings.current(), RULES)
    notes = {name: RuleResults(RULES[name], setup) for name in rules}
    readable = [trace for trace in traces if not lacks_text(trace)]
    blind = [step for trace in set(traces).difference(readable) for step in trace.steps]
    for rule in (RULES[name] for name in notes if name not in setup.off):
        rule.judge(readable if rule.needs_text else traces, notes[rule.name])
        for step in blind if rule.needs_text else ():
            notes[rule.name].unknown(step, "The text was not stored.")
    return [Health(trace, notes, setup) for trace in traces]


def lacks_text(trace: Trace) -> bool:
    unstored = (block.unstored for step in trace.steps for block in step.entered)
    return Lack.CONTENT in trace.run.origin.lacks or any(unstored)

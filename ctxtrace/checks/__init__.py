"""Lists the health rules and runs them on traces. `rule.py` explains how to write one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.checks.accepted_file import accepted_now
from ctxtrace.checks.config import config_of
from ctxtrace.checks.health import Health as Health
from ctxtrace.checks.own import own_rules
from ctxtrace.checks.rule import CheckConfig, Rule, RuleResults
from ctxtrace.model import Lack, Trace
from ctxtrace.traces.load import Ref, as_trace

CHECKLIST = (
    "goal-visible",
    "constraints-intact",
    "tool-result-complete",
    "failure-noise",
    "near-limit",
    "residue",
)
"""The rules whose verdicts are always shown. The further rules are shown only when they find something."""
_FURTHER = (
    "tool-pairing",
    "message-shape",
    "tool-definitions",
    "history-intact",
    "compaction",
    "tool-loop",
    "serialization",
    "placeholder",
    "empty-section",
    "stale-date",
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
    "call-refused",
)
_MODULES = {name: f"{__name__}.rules.{name.replace('-', '_')}" for name in CHECKLIST + _FURTHER}


class _Rules(Mapping[str, Rule]):
    """Every rule that is in force, by name: the built-in ones, and then the team's own.

    A built-in rule is imported when it is asked for, since `diff` needs only the checklist. Listing the rules
    reads the settings and imports the plugins, and raises `CtxtraceError` for a mistake in those.
    """

    def __getitem__(self, name: str) -> Rule:
        if name not in _MODULES:
            return own_rules(_MODULES)[name]
        rule: Rule = import_module(_MODULES[name]).RULE
        return rule

    def __iter__(self) -> Iterator[str]:
        return iter([*_MODULES, *own_rules(_MODULES)])

    def __len__(self) -> int:
        return len(_MODULES) + len(own_rules(_MODULES))


RULES = _Rules()


def check(trace: Trace | Ref) -> Health:
    """Run the health checks on a trace, or on the one that `load` finds for a reference."""
    return check_together([as_trace(trace)])[0]


@cache_scope()
def check_together(
    traces: Sequence[Trace], config: CheckConfig | None = None, rules: Iterable[str] = RULES
) -> list[Health]:
    """Run the named rules on several traces, and return each one's health. `config` defaults to the settings.

    The rules see all the traces at once, so `residue` can find turns that leaked from one into another.
    """
    config = config or config_of(settings.current(), RULES)
    notes = {name: RuleResults(RULES[name], config) for name in rules}
    readable = [trace for trace in traces if is_readable(trace)]
    unreadable_steps = [step for trace in set(traces).difference(readable) for step in trace.steps]
    unreadable_steps += [step for trace in readable for step in trace.steps if step.call.incomplete]
    in_order = sorted(notes, key=lambda name: name == "call-refused")  # it asks what the others have found
    for rule in (notes[name].rule for name in in_order if name not in config.off):
        notes[rule.name].others = notes.values()
        rule.judge(readable if rule.needs_text else traces, notes[rule.name])
        if rule.needs_text:
            for step in unreadable_steps:
                notes[rule.name].unknown(step, "The text was not stored.")
    accepted = accepted_now()
    return [Health(trace, notes, config, accepted) for trace in traces]


def lacks_text(trace: Trace) -> bool:
    """Whether any of the trace was recorded with `content = false`, or its log lacks some content."""
    return Lack.CONTENT in trace.run.origin.lacks or _has_unstored_text(trace)


def is_readable(trace: Trace) -> bool:
    """Whether the rules that read text can judge a trace, apart from any steps that are `incomplete`.

    A log that lacks content must say which calls do, and hold others whole.
    """
    is_mixed = {step.call.incomplete for step in trace.steps} == {True, False}
    return (is_mixed or Lack.CONTENT not in trace.run.origin.lacks) and not _has_unstored_text(trace)


def _has_unstored_text(trace: Trace) -> bool:
    return any(block.unstored for step in trace.steps for block in step.entered)

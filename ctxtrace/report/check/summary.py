"""The report of `check` on many traces: a line for each rule, and then each distinct finding once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from rich.text import Text

from ctxtrace.checks import CHECKLIST, RULES
from ctxtrace.checks.digest import Digest
from ctxtrace.checks.health import unmatched, worst
from ctxtrace.checks.rule import MOST_LISTED, Severity, Verdict
from ctxtrace.checks.shared_findings import SharedFinding, shared_findings
from ctxtrace.report.check import closing_line, finding_lines, gap_lines, tally, verdict_lines
from ctxtrace.report.check.accepted import unmatched_lines
from ctxtrace.report.style import counted, fit, hanging, spaced, step_reference, wrapped
from ctxtrace.values.grouping import grouped

MANY_TRACES = 4
"""From this many traces on, `check` gives the summary."""
_IN_FULL, _IN_SHORT = 2, 8
"""How many of one rule's distinct findings are shown with their evidence, and how many more without."""


def summary_lines(traces: Sequence[Digest], gaps: Sequence[str], off: Set[str], width: int) -> Iterator[Text]:
    """The whole text report. A healthy trace is only counted. `off` names the rules that did not run."""
    shared = shared_findings(traces)
    yield from spaced([rule_lines(traces, off, width)])
    for same_rule in by_rule(shared):
        yield from findings_of_rule(same_rule, width)
    entries = unmatched([trace.entries_tried for trace in traces])
    yield from spaced([_note_lines(traces, width), unmatched_lines(entries, width)])
    yield from gap_lines(gaps, width)
    if shared:
        yield Text(flagged_count(traces, shared))
    yield closing_line(len(traces), tally_of(traces), gaps)


def by_rule(shared: Iterable[SharedFinding]) -> Iterable[list[SharedFinding]]:
    """The distinct findings of each rule, in their order."""
    return grouped((each.finding.rule, each) for each in shared).values()


def tally_of(traces: Sequence[Digest]) -> Text:
    """The count of all the traces' errors and warnings."""
    findings = [finding for trace in traces for finding in trace.findings]
    return tally(findings, [finding for trace in traces for finding in trace.accepted])


def flagged_count(traces: Sequence[Digest], shared: Sequence[SharedFinding]) -> str:
    """A sentence that says how many traces have one of these findings, and how many are healthy."""
    flagged = traces_with(shared)
    return f"{flagged:,} with an error or a warning, {len(traces) - flagged:,} with neither."


def traces_with(shared: Iterable[SharedFinding]) -> int:
    """How many traces have any of these findings."""
    return len(set().union(*(each.traces for each in shared)))


def rule_rows(traces: Sequence[Digest], off: Set[str]) -> Iterator[tuple[str, Verdict, str]]:
    """Yields (rule, worst verdict, note) for the checklist's rules and any other that has something to say.

    The note tells how many traces got each verdict.
    """
    for rule, given in grouped(pair for trace in traces for pair in trace.verdicts.items()).items():
        counts = Counter(given)
        verdict = worst(counts)
        is_blind = verdict is Verdict.UNKNOWN and RULES[rule].defined_in
        if rule in CHECKLIST or verdict in (Verdict.FAIL, Verdict.WARN) or is_blind:
            note = ", ".join(f"{counts[each]:,} {each}" for each in Verdict if counts[each])
            yield rule, verdict, "turned off" if rule in off else note


def rule_lines(traces: Sequence[Digest], off: Set[str], width: int) -> Iterator[Text]:
    """A line for each of `rule_rows`."""
    return verdict_lines(rule_rows(traces, off), width)


def shared_lines(shared: SharedFinding, width: int, with_hint: bool = True) -> Iterator[Text]:
    """A distinct finding in full, with how many traces have it and the worst to open."""
    head, *body = finding_lines(shared.finding if with_hint else replace(shared.finding, hint=""), width)
    yield from (head, *hanging(Text("  "), _spread(shared), width, "bold"))
    yield from (*_count_lines(shared, width), *body)


def findings_of_rule(shared: Sequence[SharedFinding], width: int) -> Iterator[Text]:
    """One rule's distinct findings: the first in full, the next in short, and a count of the rest.

    The rest are many where each user's own constraint is lost, since each is a finding of its own.
    """
    hints: set[str] = set()
    for each in shared[:_IN_FULL]:
        yield from (*shared_lines(each, width, with_hint=each.finding.hint not in hints), Text())
        hints.add(each.finding.hint)
    rest = shared[_IN_FULL:]
    for each in rest[:_IN_SHORT]:
        labels = "; ".join(seen.label for seen in each.finding.identities.values())
        head = Text(f"{each.finding.severity} {each.finding.rule}  ", "bold")
        yield from hanging(head, _spread(each), width)
        yield Text(f"  {fit(labels or each.finding.message, width - 2)}", "dim")
    if hidden := rest[_IN_SHORT:]:
        traces = counted(traces_with(hidden), "trace")
        more = f"… and {len(hidden):,} more of {hidden[0].finding.rule}, in {traces}. --explain has all."
        yield from wrapped(more, width, "dim")
    if rest:
        yield Text()


def _spread(shared: SharedFinding) -> str:
    """Such as "in 12 traces, worst chat-7@3", or "only in chat-7@3"."""
    place = step_reference(shared.trace.id, shared.finding.step)
    return (
        f"in {len(shared.traces):,} traces, worst {place}" if len(shared.traces) > 1 else f"only in {place}"
    )


def _count_lines(shared: SharedFinding, width: int) -> Iterator[Text]:
    """How many traces have each of a finding's faults. Nothing if all of the traces have them all."""
    if set(shared.counts.values()) != {len(shared.traces)}:
        for identity, count in Counter(shared.counts).most_common(MOST_LISTED):
            line = f"{count:,} with {shared.finding.identities[identity].label}"
            yield Text(f"    {fit(line, width - 4)}", "dim")


def _note_lines(traces: Sequence[Digest], width: int) -> Iterator[Text]:
    """What the summary leaves to `--explain`: the info findings, and what logs lack."""
    infos = sum(finding.severity is Severity.INFO for trace in traces for finding in trace.findings)
    origins = (trace.origin for trace in traces)
    partial = sum(bool(origin.lacks or not origin.exact) for origin in origins)
    notes = [counted(infos, "info finding")] if infos else []
    notes += [f"what the logs of {counted(partial, 'trace')} lack"] if partial else []
    if notes:
        yield from wrapped(f"--explain shows each trace, with {' and '.join(notes)}.", width, "dim")

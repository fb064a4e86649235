"""GitHub Actions annotations, one to a line. Errors come first, since a job shows only a few."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, zip_longest
from pathlib import Path

from rich.text import Text

from ctxtrace.checks.digest import Digest
from ctxtrace.checks.health import unmatched
from ctxtrace.checks.rule import Severity
from ctxtrace.checks.shared_findings import SharedFinding, shared_findings
from ctxtrace.model import Trace
from ctxtrace.report import diff
from ctxtrace.report.check import (
    Results,
    alarms_in,
    check_tally,
    closing_line,
    finding_lines,
    gaps_of,
    summary,
    unmatched_in,
)
from ctxtrace.report.check.accepted import unmatched_lines
from ctxtrace.report.ci import WIDTH, unstyled
from ctxtrace.report.style import counted, fit, inert, visible
from ctxtrace.workflows.gate import Gate

_MAX_OF_LEVEL = 10
"""GitHub shows this many errors of one step of a job, and as many warnings."""
_MAX_LISTED = 10
"""How many gaps a summary's annotation lists. The runner cuts a message at 4,096 characters."""


def check_annotations(results: Results) -> str:
    """An annotation for each gap, error and warning, a notice of unmatched entries, then a line of counts."""
    lines = [
        _annotation(finding.severity, trace, finding.rule, finding_lines(finding, WIDTH))
        for trace, finding in alarms_in(results)
    ]
    if entries := unmatched_in(results):
        lines.append(_annotation("notice", None, "unmatched entries", unmatched_lines(entries, WIDTH)))
    return "\n".join([*_gap_annotations(gaps_of(results)), *lines, check_tally(results).plain])


def summary_annotations(traces: Sequence[Digest], gaps: Sequence[str], off: Set[str]) -> str:
    """The log for many traces: an annotation for each distinct finding, and then a line for each rule.

    There are no more annotations than GitHub shows. The gaps share one.
    """
    shared = shared_findings(traces)
    lines = []
    if gaps:
        more = [f"… and {len(gaps) - _MAX_LISTED:,} more."] if gaps[_MAX_LISTED:] else []
        body = [Text(visible(line)) for line in (*gaps[:_MAX_LISTED], *more)]
        lines.append(_annotation("error", None, "incomplete input", body))
    for level, room in ((Severity.ERROR, _MAX_OF_LEVEL - len(lines)), (Severity.WARNING, _MAX_OF_LEVEL)):
        lines += _shared_annotations(level, [each for each in shared if each.finding.severity is level], room)
    if entries := unmatched([trace.entries_tried for trace in traces]):
        lines.append(_annotation("notice", None, "unmatched entries", unmatched_lines(entries, WIDTH)))
    lines.append(inert(unstyled(summary.rule_lines(traces, off, WIDTH))))
    if shared:
        lines.append(summary.flagged_count(traces, shared))
    return "\n".join([*lines, closing_line(len(traces), summary.tally_of(traces), gaps).plain])


def _shared_annotations(level: Severity, shared: Sequence[SharedFinding], room: int) -> Iterator[str]:
    """At most `room` annotations. If the findings do not fit, the last counts those that are left out.

    The rules take turns, so that one with many findings hides no other.
    """
    in_turns = list(filter(None, chain.from_iterable(zip_longest(*summary.by_rule(shared)))))
    shown = len(in_turns) if len(in_turns) <= room else room - 1
    for each in in_turns[:shown]:
        yield _annotation(level, each.trace, each.finding.rule, summary.shared_lines(each, WIDTH))
    if rest := in_turns[shown:]:
        body = [
            f"{own[0].finding.rule}: {len(own):,} more, in {counted(summary.traces_with(own), 'trace')}"
            for own in summary.by_rule(rest)
        ]
        body.append("ctxtrace check --explain has all.")
        yield _annotation(level, None, counted(len(rest), f"more {level}"), map(Text, body))


def gate_annotations(gate: Gate) -> str:
    """An annotation for each gap, exceeded limit and forbidden change, then a line of counts."""
    lines = _gap_annotations(gate.gaps)
    for breach in gate.breaches:
        trace = breach.pair.before or breach.pair.after
        lines.append(_annotation("error", trace, breach.limit, diff.breach_lines(breach, WIDTH)))
    if gate.limits.forbids_changes:
        traces = {tuple(pair.ids): pair.before or pair.after for pair in gate.diff.pairs}
        for group in diff.group_repeats(gate.diff.changes):
            trace, title = traces[tuple(group[0].traces)], f"{group[0].kind} {group[0].source}"
            lines.append(_annotation("error", trace, title, diff.group_lines(group, gate.diff, WIDTH)))
    if gate.diff.parameters:
        level = "error" if gate.fails_on_parameters else "warning"
        lines.append(_annotation(level, None, "changed parameters", diff.parameter_lines(gate, WIDTH)))
    closing = diff.change_counts(gate) if gate.diff.changes else f"No differences{diff.scope_phrase(gate)}"
    if gate.gaps:
        closing += ", but the input is incomplete"
    if note := diff.passed_over_note(gate):
        closing += f". {note}"
    return "\n".join([*lines, closing])


def _gap_annotations(gaps: Sequence[str]) -> list[str]:
    return [_annotation("error", None, "incomplete input", [Text(visible(gap))]) for gap in gaps]


def _annotation(level: str, trace: Trace | Digest | None, title: str, body: Iterable[Text]) -> str:
    """One workflow command, "::error title=...::message". It names a trace file in the working folder."""
    properties = {"title": f"ctxtrace {title}" + (f" in {fit(trace.id, 80)}" if trace else "")}
    file = trace.run.file if isinstance(trace, Trace) else trace and trace.file
    if file and (file := file.resolve()).is_relative_to(Path.cwd()):
        properties["file"] = visible(file.relative_to(Path.cwd()).as_posix())
    named = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
    # The runner prints the message to the log, and another CI system reads this line as plain text.
    return f"::{level} {inert(named)}::{_escaped(inert(unstyled(body)))}"


def _escaped(text: str, also: str = "") -> str:
    """The text with "%", line ends and the characters in `also` percent-encoded, as GitHub requires."""
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text)

"""Markdown for a pull request or a job summary. A trace's text goes only in code spans and fences.

Escaping would not do: GitHub still makes links and mentions of escaped text.
"""

import re
from collections.abc import Iterable, Sequence, Set

from rich.text import Text

from ctxtrace.checks import CHECKLIST
from ctxtrace.checks.digest import Digest
from ctxtrace.checks.health import unmatched
from ctxtrace.checks.rule import Verdict
from ctxtrace.checks.shared_findings import shared_findings
from ctxtrace.report import diff
from ctxtrace.report.check import (
    Results,
    alarms_in,
    all_accepted,
    all_findings,
    finding_lines,
    gap_lines,
    gaps_of,
    summary,
    tally,
    unmatched_in,
)
from ctxtrace.report.check.accepted import accepted_lines, unmatched_lines
from ctxtrace.report.ci import WIDTH, unstyled
from ctxtrace.report.diff.summary import name_traces, summary_of, verdict_changes
from ctxtrace.report.style import counted, fit, inert
from ctxtrace.workflows.gate import Gate

_MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of over 65,536."""
_MAX_ROWS = 30
_MAX_GAPS = 10
"""How many gaps a summary lists, so that they leave room for its findings."""
_UNWRAPPED = 1_000
"""A width at which a sentence stays on one line."""
_MARKS = {
    Verdict.FAIL: "❌",
    Verdict.WARN: "⚠️",
    Verdict.UNKNOWN: "❔",
    Verdict.PASS: "✅",
    Verdict.SKIP: "➖",
}


def check_markdown(results: Results) -> str:
    """A title, a table of verdicts with the worst traces first, and each gap, error and warning."""
    verdicts = [(health.trace.id, health.verdicts_at(steps)) for health, steps in results]
    verdicts.sort(key=lambda row: min(map(list(Verdict).index, row[1].values())))
    alarms, gaps = list(alarms_in(results)), gaps_of(results)
    rules_shown = {*CHECKLIST, *(finding.rule for _, finding in alarms)}
    first_id, first_verdicts = verdicts[0]
    rules = [rule for rule in first_verdicts if rule in rules_shown]
    if len(verdicts) == 1:
        grid = _table(("Rule", _code(first_id)), [(rule, _verdict(first_verdicts[rule])) for rule in rules])
    else:
        rows = [(_code(id), *(_verdict(row[rule]) for rule in rules)) for id, row in verdicts[:_MAX_ROWS]]
        grid = _table(("Trace", *rules), rows)
        if len(verdicts) > _MAX_ROWS:
            grid += f"\n\n… and {counted(len(verdicts) - _MAX_ROWS, 'more trace')}."
    details = _gap_blocks(gaps)
    for trace, finding in alarms:
        label = f"{_code(trace.id)}\n\n" if len(results) > 1 else ""
        details.append(label + _fenced(finding_lines(finding, WIDTH)))
    if accepted := all_accepted(results):
        details.append(_fenced(accepted_lines(accepted, WIDTH)))
    if entries := unmatched_in(results):
        details.append(_fenced(unmatched_lines(entries, WIDTH)))
    return _page([_check_title(tally(all_findings(results), accepted), len(results), gaps), grid], details)


def summary_markdown(traces: Sequence[Digest], gaps: Sequence[str], off: Set[str]) -> str:
    """The page for many traces: a row for each rule, and then each distinct error and warning once."""
    shared = shared_findings(traces)
    rows = [(rule, _verdict(verdict), note) for rule, verdict, note in summary.rule_rows(traces, off)]
    opening = [
        _check_title(summary.tally_of(traces), len(traces), gaps),
        summary.flagged_count(traces, shared) if shared else "",
        _table(("Rule", "Worst", "Traces"), rows),
    ]
    details = _gap_blocks(gaps[:_MAX_GAPS])
    if more := gaps[_MAX_GAPS:]:
        details.append(f"… and {counted(len(more), 'more gap')}. The text format has them all.")
    details += [_fenced(summary.findings_of_rule(own, WIDTH)) for own in summary.by_rule(shared)]
    if entries := unmatched([trace.entries_tried for trace in traces]):
        details.append(_fenced(unmatched_lines(entries, WIDTH)))
    return _page(opening, details)


def _check_title(counts: Text, traces: int, gaps: Sequence[str]) -> str:
    title = f"### ctxtrace check: {counts.plain} in {counted(traces, 'trace')}"
    return f"{title}, but the input is incomplete" if gaps else title


def gate_markdown(gate: Gate) -> str:
    """A title, the summary table, the changed verdicts, and the details of whatever fails the gate."""
    before, after = map(_code, diff.side_names(gate, 60))
    heading = [_title(gate), f"{before} → {after}", diff.passed_over_note(gate)]
    asides = _gap_blocks(gate.gaps)
    if gate.diff.parameters:
        asides.append(_fenced(diff.parameter_lines(gate, WIDTH)))
    if not (gate.diff.changes or gate.breaches):
        return _page(heading, asides)
    head, rows = summary_of(*gate.amounts)
    opening = [
        *heading,
        _table(head, [[str(cell).replace("$", "\\$") for cell in row] for row in rows], "--:"),
        "\n".join(
            f"- {rule}: {_verdict(old)} → {_verdict(new)} in {_code(name_traces(traces))}"
            for rule, old, new, traces in verdict_changes(gate)[:_MAX_ROWS]
        ),
    ]
    details = asides + [_fenced(diff.breach_lines(breach, WIDTH)) for breach in gate.breaches]
    if divergence := diff.divergence_lines(gate, WIDTH):
        details.append(_fenced(divergence))
    if gate.failed:
        groups = diff.group_repeats(gate.diff.changes)
        details += [_fenced(diff.group_lines(group, gate.diff, WIDTH), "diff") for group in groups]
    return _page(opening, details)


def _title(gate: Gate) -> str:
    """The heading of a diff: whether the gate passes, the count of changes, and why it fails."""
    has_differences = gate.diff.changes or gate.breaches
    parts = [diff.change_counts(gate) if has_differences else f"no differences{diff.scope_phrase(gate)}"]
    if gate.breaches:
        parts.append("; fails " + ", ".join(dict.fromkeys(breach.limit for breach in gate.breaches)))
    elif gate.ok and gate.diff.changes:
        parts.append(", within the limits")
    if gate.diff.parameters:
        parts.append("; the model or a parameter changed")
    if gate.gaps:
        parts.append("; the input is incomplete")
    return f"### ctxtrace diff: {'✅' if gate.ok else '❌'} {''.join(parts)}"


def _gap_blocks(gaps: Sequence[str]) -> list[str]:
    """A fenced code block for each gap in the input."""
    return [_fenced(gap_lines([gap], _UNWRAPPED)) for gap in gaps]


def _page(opening: Sequence[str], details: Sequence[str]) -> str:
    """Join the opening paragraphs and as many details as fit in a GitHub comment."""
    parts = list(filter(None, opening))
    room = _MAX_CHARACTERS - sum(map(len, opening))
    for shown, detail in enumerate(details):
        room -= len(detail) + 2
        if room < 0:
            parts.append(f"… and {len(details) - shown:,} more. The text format has them all.")
            break
        parts.append(detail)
    return inert("\n\n".join(parts))


def _verdict(verdict: Verdict) -> str:
    return f"{_MARKS[verdict]} {verdict}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], align: str = "---") -> str:
    """A Markdown table. `align` is the delimiter of every column but the first."""
    lines = (head, ["---", *[align] * (len(head) - 1)], *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(text: str) -> str:
    """The text as a code span. "|" becomes "¦", since parsers differ on an escaped pipe in a table."""
    line = fit(text, 90).replace("|", "¦")
    return f"{_ticks(line, 1)} {line} {_ticks(line, 1)}" if "`" in line or not line else f"`{line}`"


def _fenced(lines: Iterable[Text], language: str = "text") -> str:
    """The lines as a fenced code block."""
    text = unstyled(lines).rstrip("\n")
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    """At least `least` backticks, and more than the text has in a row, so that it cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])

"""Markdown for a pull request or a job summary. A trace's text goes only in code spans and fences.

Escaping would not do: GitHub still makes links and mentions of escaped text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from ctxtrace.checks import CHECKLIST
from ctxtrace.checks.rule import Severity, Verdict
from ctxtrace.report.check import Results, finding_lines, gap_lines, gaps_of, tally
from ctxtrace.report.ci import WIDTH
from ctxtrace.report.diff import (
    breach_lines,
    looked_past_note,
    parameter_lines,
    repeated_lines,
    scope_of,
    sides_of,
    story_of,
    tally_of,
    told_once,
)
from ctxtrace.report.diff.summary import among, summary_of, verdict_changes
from ctxtrace.report.style import counted, fit, inert
from ctxtrace.workflows.gate import Gate

MOST_CHARACTERS = 60_000
"""GitHub refuses a comment of over 65,536."""
_MOST_ROWS = 30
_UNWRAPPED = 1_000
_MARKS = {
    Verdict.FAIL: "❌",
    Verdict.WARN: "⚠️",
    Verdict.UNKNOWN: "❔",
    Verdict.PASS: "✅",
    Verdict.SKIP: "➖",
}


def check_markdown(results: Results) -> str:
    found = [(health.trace.id, health.findings_at(steps)) for health, steps in results]
    every = [finding for _, findings in found for finding in findings]
    verdicts = sorted(
        ((health.trace.id, health.verdicts_at(steps)) for health, steps in results),
        key=lambda row: min(map(list(Verdict).index, row[1].values())),
    )
    alarming = {finding.rule for finding in every if finding.severity is not Severity.INFO}
    rules = [rule for rule in verdicts[0][1] if rule in CHECKLIST or rule in alarming]
    if len(verdicts) == 1:
        grid = _table(("Rule", _code(verdicts[0][0])), [(r, _verdict(verdicts[0][1][r])) for r in rules])
    else:
        rows = [(_code(id), *(_verdict(own[rule]) for rule in rules)) for id, own in verdicts[:_MOST_ROWS]]
        grid = _table(("Trace", *rules), rows)
        grid += f"\n\n… and {counted(len(verdicts) - len(rows), 'more trace')}." * (len(verdicts) > len(rows))
    details = (
        f"{_code(id)}\n\n" * (len(results) > 1) + _fenced(finding_lines(finding, WIDTH))
        for severity in (Severity.ERROR, Severity.WARNING)
        for id, findings in found
        for finding in findings
        if finding.severity is severity
    )
    title = f"### ctxtrace check: {tally(every).plain} in {counted(len(results), 'trace')}"
    if gaps := gaps_of(results):
        title += ", but the input is incomplete"
    return _page([title, grid], [*_gap_blocks(gaps), *details])


def gate_markdown(gate: Gate) -> str:
    before, after = map(_code, sides_of(gate, 60))
    heading = [_title(gate), f"{before} → {after}", looked_past_note(gate)]
    asides = _gap_blocks(gate.gaps)
    if gate.diff.parameters:
        asides.append(_fenced(parameter_lines(gate, WIDTH)))
    if not (gate.diff.changes or gate.breaches):
        return _page(heading, asides)
    head, rows = summary_of(*gate.amounts)
    opening = [
        *heading,
        _table(head, [[str(cell).replace("$", "\\$") for cell in row] for row in rows], "--:"),
        "\n".join(
            f"- {rule}: {_verdict(old)} → {_verdict(new)} in {_code(among(traces))}"
            for rule, old, new, traces in verdict_changes(gate)[:_MOST_ROWS]
        ),
    ]
    details = asides + [_fenced(breach_lines(breach, WIDTH)) for breach in gate.breaches]
    details += [_fenced(story)] if (story := story_of(gate, WIDTH)) else []
    for changes in told_once(gate.diff.changes) if gate.failed else ():
        details.append(_fenced(repeated_lines(changes, gate.diff, WIDTH), "diff"))
    return _page(opening, details)


def _title(gate: Gate) -> str:
    parts = [tally_of(gate) if gate.diff.changes or gate.breaches else f"no differences{scope_of(gate)}"]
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
    return [_fenced(gap_lines([gap], _UNWRAPPED)) for gap in gaps]


def _page(opening: Sequence[str], details: Sequence[str]) -> str:
    def parts() -> Iterator[str]:
        room = MOST_CHARACTERS - sum(map(len, opening))
        yield from filter(None, opening)
        for shown, detail in enumerate(details):
            if (room := room - len(detail) - 2) < 0:
                yield f"… and {len(details) - shown:,} more. The text format has them all."
                return
            yield detail

    return inert("\n\n".join(parts()))


def _verdict(verdict: Verdict) -> str:
    return f"{_MARKS[verdict]} {verdict}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], align: str = "---") -> str:
    lines = (head, ["---", *[align] * (len(head) - 1)], *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(text: str) -> str:
    """Parsers differ on an escaped pipe in a table's code span, so there is none."""
    line = fit(text, 90).replace("|", "¦")
    return f"{_ticks(line, 1)} {line} {_ticks(line, 1)}" if "`" in line or not line else f"`{line}`"


def _fenced(lines: Iterable[Text], language: str = "text") -> str:
    text = "\n".join(line.plain.rstrip(" ") for line in lines)
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])

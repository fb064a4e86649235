"""GitHub Actions annotations: one workflow command a line, the gravest first, as a job shows only a few."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.text import Text

from ctxtrace.checks.rule import Severity
from ctxtrace.model import Trace
from ctxtrace.report.check import Results, check_tally, finding_lines, gaps_of
from ctxtrace.report.ci import WIDTH
from ctxtrace.report.diff import (
    breach_lines,
    looked_past_note,
    parameter_lines,
    repeated_lines,
    scope_of,
    tally_of,
    told_once,
)
from ctxtrace.report.style import fit, inert, visible
from ctxtrace.workflows.gate import Gate


def check_annotations(results: Results) -> str:
    found = [(health.trace, finding) for health, steps in results for finding in health.findings_at(steps)]
    lines = [
        _annotation(severity, trace, finding.rule, finding_lines(finding, WIDTH))
        for severity in (Severity.ERROR, Severity.WARNING)
        for trace, finding in found
        if finding.severity is severity
    ]
    return "\n".join([*_gap_annotations(gaps_of(results)), *lines, check_tally(results).plain])


def gate_annotations(gate: Gate) -> str:
    lines = [
        _annotation(
            "error", breach.pair.before or breach.pair.after, breach.limit, breach_lines(breach, WIDTH)
        )
        for breach in gate.breaches
    ]
    traces = {tuple(pair.ids): pair.before or pair.after for pair in gate.diff.pairs}
    for changes in told_once(gate.diff.changes) if gate.policy.forbids_changes else ():
        first = changes[0]
        body = repeated_lines(changes, gate.diff, WIDTH)
        lines.append(_annotation("error", traces[tuple(first.traces)], f"{first.kind} {first.source}", body))
    if gate.diff.parameters:
        level = "error" if gate.fails_on_parameters else "warning"
        lines.append(_annotation(level, None, "changed parameters", parameter_lines(gate, WIDTH)))
    closing = tally_of(gate) if gate.diff.changes else f"No differences{scope_of(gate)}"
    if gate.gaps:
        closing += ", but the input is incomplete"
    if note := looked_past_note(gate):
        closing += f". {note}"
    return "\n".join([*_gap_annotations(gate.gaps), *lines, closing])


def _gap_annotations(gaps: Sequence[str]) -> list[str]:
    return [_annotation("error", None, "incomplete input", [Text(visible(gap))]) for gap in gaps]


def _annotation(level: str, trace: Trace | None, what: str, body: Iterable[Text]) -> str:
    properties = {"title": f"ctxtrace {what}" + (f" in {fit(trace.id, 80)}" if trace else "")}
    if trace and trace.run.file and (file := trace.run.file.resolve()).is_relative_to(Path.cwd()):
        properties["file"] = visible(file.relative_to(Path.cwd()).as_posix())
    named = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
    # The runner prints the message to the log, and another CI system reads this line as plain text.
    message = inert("\n".join(line.plain.rstrip(" ") for line in body))
    return f"::{level} {inert(named)}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", text)

"""`ctxtrace check`: runs the health checks and sets the exit status from their findings."""

from enum import StrEnum

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.cli.arguments import (
    REF_HELP,
    ForCi,
    GateFormat,
    Plugins,
    argument,
    choice,
    flag,
    option,
    selected_steps,
)
from ctxtrace.cli.filters import Since, Until, Where, none_left, run_filter
from ctxtrace.cli.output import Output, exit_gate
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Step, Trace


class FailOn(StrEnum):
    """The lowest severity that makes `check` exit with 1."""

    ERROR = "error"
    WARNING = "warning"


def check(
    refs: list[str] | None = argument("REF", f"{REF_HELP} Left out: the newest trace, or with a filter all."),
    select: list[str] | None = option("RULES", "Run only these rules, with commas between them."),
    ignore: list[str] | None = option("RULES", "Leave out these rules, with commas between them."),
    fail_on: FailOn = choice(FailOn.ERROR, "The least that exits 1."),
    explain: bool = flag("--explain", "Show every trace, with its goal, its constraints and all info."),
    where: Where = None,
    since: Since = None,
    until: Until = None,
    format: ForCi = GateFormat.TEXT,
    plugin: Plugins = None,
) -> None:
    """Run the health checks."""
    from ctxtrace.checks import RULES, check_together
    from ctxtrace.checks.config import config_of
    from ctxtrace.checks.rule import Severity
    from ctxtrace.report.check import all_findings, check_lines, gaps_of, health_json, unmatched_in
    from ctxtrace.report.check.summary import MANY_TRACES, summary_lines

    config = config_of(settings.current(), RULES, select, ignore)
    with cache_scope():  # what the traces share is masked and cut once
        selection = _steps_to_check(refs or [], where, since, until)
    healths = check_together([trace for trace, _ in selection], config)
    results = [(health, steps) for health, (_, steps) in zip(healths, selection, strict=True)]
    failing, out = {Severity.ERROR, Severity(fail_on)}, Output()
    match format:
        case GateFormat.TEXT if len(results) >= MANY_TRACES and not explain:
            out.lines(summary_lines(results, out.width))
        case GateFormat.TEXT:
            out.lines(check_lines(results, out.width, explain))
        case GateFormat.JSON:
            traces = [health_json(health, steps, explain) for health, steps in results]
            unmatched = [entry.as_json() for entry in unmatched_in(results)]
            out.report(traces=traces, unmatched=unmatched, incomplete=gaps_of(results))
        case GateFormat.MARKDOWN:
            from ctxtrace.report.ci.markdown import check_markdown

            out.document(check_markdown(results))
        case GateFormat.GITHUB:
            from ctxtrace.report.ci.github import check_annotations

            out.document(check_annotations(results))
        case GateFormat.JUNIT:
            from ctxtrace.report.ci.junit import check_junit

            out.document(check_junit(results, failing))
    exit_gate(any(finding.severity in failing for finding in all_findings(results)), gaps_of(results))


def _steps_to_check(
    refs: list[str], where: Where, since: Since, until: Until
) -> list[tuple[Trace, list[Step]]]:
    """The traces that the references name and the filters pass, each with its steps to report on.

    It is an error if the filters leave none, since a gate that has seen nothing must not pass.
    """
    from ctxtrace.traces.build import build_trace
    from ctxtrace.traces.load import runs_named_by, step_at

    if not (wanted := run_filter(where, since, until)):
        return [pair for ref in (dict.fromkeys(refs) if refs else [None]) for pair in selected_steps(ref)]
    step_of = runs_named_by(refs)
    selection = []
    for run in wanted.among(list(step_of)):
        trace, number = build_trace(run), step_of[run]
        selection.append((trace, trace.steps if number is None else [step_at(trace, number)]))
    if not selection:
        raise CtxtraceError(none_left(len(step_of)))
    return selection

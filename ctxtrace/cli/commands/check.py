"""`ctxtrace check`: runs the health checks and sets the exit status from their findings."""

from collections.abc import Sequence

import click

from ctxtrace import settings
from ctxtrace.cli.arguments import (
    REF_HELP,
    Command,
    argument,
    choice,
    flag,
    gate_format,
    note_newest_only,
    option,
    plugins,
)
from ctxtrace.cli.filters import filters, none_left, run_filter
from ctxtrace.cli.output import Output, exit_gate
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run


@click.command(cls=Command)
@argument("refs", "REF", f"{REF_HELP} Left out: the newest trace, or with a filter all.", nargs=-1)
@option("--select", "RULES", "Run only these rules, with commas between them.", multiple=True)
@option("--ignore", "RULES", "Leave out these rules, with commas between them.", multiple=True)
@choice("--fail-on", ["error", "warning"], "The least that exits 1.")
@flag("--explain", "Show every trace, with its goal, its constraints and all info.")
@filters
@gate_format
@plugins
def command(
    refs: tuple[str, ...],
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    fail_on: str,
    explain: bool,
    where: tuple[str, ...],
    since: str | None,
    until: str | None,
    format: str,
) -> None:
    """Run the health checks."""
    from ctxtrace.checks import RULES
    from ctxtrace.checks.config import config_of
    from ctxtrace.checks.health import unmatched
    from ctxtrace.checks.rule import Severity
    from ctxtrace.report.check import all_findings, check_lines, digest_json, health_json, unmatched_in
    from ctxtrace.report.check.summary import MANY_TRACES, summary_lines
    from ctxtrace.traces.load import gaps_of_runs
    from ctxtrace.workflows.check import digests_of, healths_of

    config = config_of(settings.current(), RULES, select, ignore)
    chosen = _runs_to_check(refs, where, since, until)
    gaps = gaps_of_runs([run for run, _ in chosen])
    failing, out = {Severity.ERROR, Severity(fail_on)}, Output()
    if len(chosen) >= MANY_TRACES and not explain and format != "junit":
        digests = digests_of(chosen, select, ignore)
        if format == "text":
            out.lines(summary_lines(digests, gaps, config.off, out.width))
        elif format == "markdown":
            from ctxtrace.report.ci.markdown import summary_markdown

            out.document(summary_markdown(digests, gaps, config.off))
        elif format == "github":
            from ctxtrace.report.ci.github import summary_annotations

            out.document(summary_annotations(digests, gaps, config.off))
        else:
            entries = [entry.as_json() for entry in unmatched([each.entries_tried for each in digests])]
            out.report(traces=list(map(digest_json, digests)), unmatched=entries, incomplete=gaps)
        exit_gate(any(finding.severity in failing for each in digests for finding in each.findings), gaps)
    results = healths_of(chosen, select, ignore)
    match format:
        case "text":
            out.lines(check_lines(results, out.width, explain))
        case "json":
            traces = [health_json(health, steps, explain) for health, steps in results]
            entries = [entry.as_json() for entry in unmatched_in(results)]
            out.report(traces=traces, unmatched=entries, incomplete=gaps)
        case "markdown":
            from ctxtrace.report.ci.markdown import check_markdown

            out.document(check_markdown(results))
        case "github":
            from ctxtrace.report.ci.github import check_annotations

            out.document(check_annotations(results))
        case "junit":
            from ctxtrace.report.ci.junit import check_junit

            out.document(check_junit(results, failing))
    if not (refs or where or since or until):
        note_newest_only()
    exit_gate(any(finding.severity in failing for finding in all_findings(results)), gaps)


def _runs_to_check(
    refs: Sequence[str], where: Sequence[str], since: str | None, until: str | None
) -> list[tuple[Run, int | None]]:
    """The runs that the references name and the filters pass, each with the N of its `REF@N` or None.

    It is an error if the filters leave none, since a gate that has seen nothing must not pass.
    """
    from ctxtrace.traces.load import load_runs, runs_named_by

    if wanted := run_filter(where, since, until):
        step_of = runs_named_by(refs)
        if not (runs := wanted.among(list(step_of))):
            raise CtxtraceError(none_left(len(step_of)))
        return [(run, step_of[run]) for run in runs]
    if not refs:
        return [(run, None) for run in load_runs(None)]
    return [pair for ref in dict.fromkeys(refs) for pair in runs_named_by([ref]).items()]

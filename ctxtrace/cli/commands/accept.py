"""`ctxtrace accept`: lists a run's errors and warnings as known, so that they fail nothing."""

import click

from ctxtrace.cli.arguments import (
    OPTIONAL_REF_HELP,
    Command,
    argument,
    note_newest_only,
    option,
    plugins,
    selected_steps,
    text_or_json,
)
from ctxtrace.cli.output import Output, exit_gate
from ctxtrace.errors import CtxtraceError


@click.command(cls=Command)
@argument("refs", "REF", OPTIONAL_REF_HELP, nargs=-1)
@option("--rule", "RULE", "Accept only this rule's findings. Give several with commas.", multiple=True)
@option("--reason", "TEXT", "Why they are all right. It is kept in the file.", required=True)
@plugins
@text_or_json
def command(refs: tuple[str, ...], rule: tuple[str, ...], reason: str, format: str) -> None:
    """Accept errors and warnings, so that they fail nothing.

    They are added to ctxtrace-accepted.toml, beside the settings or else in the working folder. Their rules
    go on looking for other faults.
    """
    from ctxtrace.checks import RULES, check_together
    from ctxtrace.checks.identity import up_to
    from ctxtrace.names import names_in, pick
    from ctxtrace.report.accept import accept_json, accept_lines
    from ctxtrace.report.check import gap_lines
    from ctxtrace.traces.load import gaps_in
    from ctxtrace.workflows.accept import accept_findings

    wanted = {pick(name, RULES, "rule", "--rule").name for name in names_in(rule, "--rule")}
    if rule and not wanted:
        raise CtxtraceError("--rule names no rule.")
    selection = [pair for ref in (dict.fromkeys(refs) if refs else [None]) for pair in selected_steps(ref)]
    traces = [trace for trace, _ in selection]
    # Every rule runs, as in `check`, since what one reports may depend on another.
    findings = [
        (trace, finding)
        for health, (trace, steps) in zip(check_together(traces), selection, strict=True)
        for finding in up_to(steps[-1].number, health.with_none_accepted.lane_findings_at(steps))
        if not wanted or finding.rule in wanted
    ]
    done, gaps, out = accept_findings(findings, reason), gaps_in(traces), Output()
    if format == "json":
        out.report(**accept_json(done), incomplete=gaps)
    else:
        out.lines([*accept_lines(done, out.width), *gap_lines(gaps, out.width)])
    if not refs:
        note_newest_only()
    exit_gate(False, gaps)

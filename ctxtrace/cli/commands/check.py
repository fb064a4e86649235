"""`check` and `rules`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from ctxtrace import settings
from ctxtrace.cli.arguments import ForCi, GateFormat, Refs, chosen_by
from ctxtrace.cli.output import Output, end_gate


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"


def _rule_names(help: str) -> Any:
    return typer.Option(metavar="RULES", help=f"{help}, with commas between them.")


def check(
    refs: Refs = None,
    select: Annotated[list[str] | None, _rule_names("Run only these rules")] = None,
    ignore: Annotated[list[str] | None, _rule_names("Leave out these rules")] = None,
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="The least that exits 1.")
    ] = FailOn.ERROR,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Also show the goal and the constraints followed, and all info."),
    ] = False,
    format: ForCi = GateFormat.TEXT,
) -> None:
    """Run the health checks."""
    from ctxtrace.checks import RULES, check_together
    from ctxtrace.checks.config import config_of
    from ctxtrace.checks.rule import Severity
    from ctxtrace.report.check import check_lines, gaps_of, health_json

    setup = config_of(settings.current(), RULES, select, ignore)
    chosen = [pair for ref in dict.fromkeys(refs) for pair in chosen_by(ref)] if refs else chosen_by(None)
    healths = check_together([trace for trace, _ in chosen], setup)
    results, out = [(health, steps) for health, (_, steps) in zip(healths, chosen, strict=True)], Output()
    failing = {Severity.ERROR, Severity(fail_on)}
    match format:
        case GateFormat.TEXT:
            out.lines(check_lines(results, out.width, explain))
        case GateFormat.JSON:
            traces = [health_json(health, steps, explain) for health, steps in results]
            out.report(traces=traces, incomplete=gaps_of(results))
        case GateFormat.MARKDOWN:
            from ctxtrace.report.ci.markdown import check_markdown

            out.document(check_markdown(results))
        case GateFormat.GITHUB:
            from ctxtrace.report.ci.github import check_annotations

            out.document(check_annotations(results))
        case GateFormat.JUNIT:
            from ctxtrace.report.ci.junit import check_junit

            out.document(check_junit(results, failing))
    found = (finding for health, steps in results for finding in health.findings_at(steps))
    end_gate(any(finding.severity in failing for finding in found), gaps_of(results))

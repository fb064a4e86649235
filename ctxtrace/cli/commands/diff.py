"""`ctxtrace diff`: compares two steps, runs or folders and sets the exit status from the result."""

import click

from ctxtrace.caching import cache_scope
from ctxtrace.cli.arguments import REF_HELP, Command, argument, flag, gate_format, option, plugins
from ctxtrace.cli.output import Output, exit_gate


@click.command(cls=Command)
@argument("a", "A", REF_HELP)
@argument("b", "B", "Left out: A is a step, against its previous.", required=False)
@flag("--exact", "Fail on another clock, fresh id, model or parameter too.")
@option("--only", "SOURCES", "Compare only these sources, such as system,tools.", multiple=True)
@option("--max-growth", "PERCENT", "Fail if the largest context grows by more.")
@option("--max-shift", "POINTS", "Fail if a source's share moves by more.")
@flag("--no-new-findings", "Fail if B has an error or a warning that A has not.")
@gate_format
@plugins
@cache_scope()  # what the two sides share is masked, cut and judged once
def command(
    a: str,
    b: str | None,
    exact: bool,
    only: tuple[str, ...],
    max_growth: str | None,
    max_shift: str | None,
    no_new_findings: bool,
    format: str,
) -> None:
    """Compare two steps, two runs or two folders.

    Any change exits 1. With --only or a limit, only what those name does.
    """
    from ctxtrace.report.diff import gate_json, gate_lines
    from ctxtrace.workflows.gate import GateLimits, gate, gate_with_previous

    limits = GateLimits.of(only or None, max_growth, max_shift, no_new_findings)
    result = gate_with_previous(a, limits, exact) if b is None else gate(a, b, limits, exact)
    out = Output()
    match format:
        case "text":
            out.lines(gate_lines(result, out.width, out.colour))
        case "json":
            out.json(gate_json(result))
        case "markdown":
            from ctxtrace.report.ci.markdown import gate_markdown

            out.document(gate_markdown(result))
        case "github":
            from ctxtrace.report.ci.github import gate_annotations

            out.document(gate_annotations(result))
        case "junit":
            from ctxtrace.report.ci.junit import gate_junit

            out.document(gate_junit(result))
    exit_gate(result.failed, result.gaps)

"""`ctxtrace rules`: lists the health rules, or explains one."""

from typing import Annotated

import typer

from ctxtrace.cli.arguments import Format, TextOrJson
from ctxtrace.cli.output import Output


def rules(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Left out: every rule.")] = None,
    format: TextOrJson = Format.TEXT,
) -> None:
    """List the health rules, or explain one."""
    from ctxtrace.checks import RULES
    from ctxtrace.names import pick
    from ctxtrace.report.rules import rule_json, rule_lines, rules_lines

    rule = pick(name, RULES, "rule") if name else None
    out = Output()
    if format is Format.JSON:
        out.report(rules=[rule_json(rule)] if rule else list(map(rule_json, RULES.values())))
    else:
        out.lines(rule_lines(rule, out.width) if rule else rules_lines(out.width))

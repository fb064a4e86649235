"""`ctxtrace rules`: lists the health rules, or explains one."""

import click

from ctxtrace.cli.arguments import Command, argument, plugins, text_or_json
from ctxtrace.cli.output import Output


@click.command(cls=Command)
@argument("name", "NAME", "Left out: every rule.", required=False)
@text_or_json
@plugins
def command(name: str | None, format: str) -> None:
    """List the health rules, or explain one."""
    from ctxtrace.checks import RULES
    from ctxtrace.checks.config import rule_named
    from ctxtrace.report.rules import rule_json, rule_lines, rules_lines

    rule = rule_named(name, RULES) if name else None
    out = Output()
    if format == "json":
        out.report(rules=[rule_json(rule)] if rule else list(map(rule_json, RULES.values())))
    else:
        out.lines(rule_lines(rule, out.width) if rule else rules_lines(out.width))

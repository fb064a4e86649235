"""`ctxtrace rules`: lists the health rules, or explains one."""

from ctxtrace.cli.arguments import Format, TextOrJson, argument
from ctxtrace.cli.output import Output


def rules(
    name: str | None = argument("NAME", "Left out: every rule."), format: TextOrJson = Format.TEXT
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

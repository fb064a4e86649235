"""Write the parts of the docs that come from the product: python scripts/docs.py"""

import re
from pathlib import Path

from ctxtrace.checks import RULES
from ctxtrace.checks.rule import Rule
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.comparison.screen import Comparison
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.screen import key_descriptions
from ctxtrace.tui.sending.screen import Sending
from ctxtrace.tui.trace_list.screen import TraceList


def key_table() -> str:
    groups = {
        **Sending.keys(),
        **Comparison.keys(),
        **TraceList.keys(),
        **Replay.keys(),
        "Everywhere": Viewer.BINDINGS,
    }
    rows = [
        f"| {'' if at else title} | `{keys}` | {does} |"
        for title in (
            "Everywhere",
            "Lists",
            "Traces",
            "Replay",
            "Context",
            "Changes",
            "Comparison",
            "Sending",
        )
        for at, (keys, does) in enumerate(key_descriptions(groups[title]))
    ]
    return "\n".join(["| Where | Keys | Go to, or do |", "| --- | --- | --- |", *rows])


def rule_section(rule: Rule) -> str:
    options = "\n".join(f"- `{each.name} = {each.default}`: {each.meaning}" for each in rule.thresholds)
    return "\n\n".join(filter(None, (f"## {rule.name}", f"*{rule.question}*", rule.explanation, options)))


def refreshed(page: str) -> str:
    parts = {
        "keys": key_table(),
        "rules": "\n\n".join(rule_section(rule) for rule in RULES.values() if not rule.defined_in),
    }
    return re.sub(
        r"(?s)(<!-- (\w+) -->\n).*?(<!-- /\2 -->)", lambda old: f"{old[1]}{parts[old[2]]}\n{old[3]}", page
    )


if __name__ == "__main__":
    for path in (Path(__file__).parent.parent / "docs").glob("*.md"):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")

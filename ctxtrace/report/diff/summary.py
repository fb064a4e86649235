"""What a diff opens with: tokens, shares and cost on each side, and the verdicts that changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from ctxtrace.analysis.metrics.sums import Amounts
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Source
from ctxtrace.report.check import verdict_label
from ctxtrace.report.style import counted, fit, source_label, table
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.workflows.gate import Gate


class Summary(NamedTuple):
    head: Sequence[str]
    rows: list[tuple[Text, str, str, str, str]]


class VerdictChange(NamedTuple):
    rule: str
    before: Verdict
    after: Verdict
    traces: list[str]


def summary_of(old: Amounts, new: Amounts) -> Summary:
    rows = [
        (source_label(source), *_figures(old.tokens[source], new.tokens[source]), _shares(source, old, new))
        for source in Source
        if old.tokens[source] or new.tokens[source]
    ]
    totals = [("total", old.tokens.total(), new.tokens.total())]
    several = max(len(old.steps), len(new.steps)) > 1
    totals += [("largest context", old.peak, new.peak)] * several
    rows += [(Text(name, "bold"), *_figures(x, y), _growth(x, y)) for name, x, y in totals]
    if old.cost is not None and new.cost is not None:
        saved = old.cost - new.cost
        change = f"{'+-'[saved > 0]}{dollars(abs(saved))}" if abs(saved) >= 0.00005 else ""
        name = Text("input cost" if old.text_only else "cost", "bold")
        rows.append((name, dollars(old.cost), dollars(new.cost), change, _growth(old.cost, new.cost)))
    estimated = not all(step.reply.usage for step in (*old.steps, *new.steps))
    title = "estimated " * estimated + "tokens" + ", all steps" * several
    return Summary((title, "before", "after", "change", "share"), rows)


def verdict_changes(gate: Gate) -> list[VerdictChange]:
    traces: dict[tuple[str, Verdict, Verdict], list[str]] = {}
    for pair, rule, before, after in gate.changed_verdicts:
        traces.setdefault((rule, before, after), []).append(pair.ids[1] or "")
    return [VerdictChange(*change, ids) for change, ids in traces.items()]


def summary_lines(gate: Gate, width: int) -> Iterator[Text]:
    head, rows = summary_of(*gate.amounts)
    lines = list(table(head, rows, right=(1, 2, 3, 4)))
    too_wide = max(line.cell_len for line in lines) > width
    yield from table(head[:-1], [row[:-1] for row in rows], right=(1, 2, 3)) if too_wide else lines
    if changes := verdict_changes(gate):
        yield Text()
    for rule, before, after, traces in changes:
        line = Text.assemble(f"{rule:<21}", verdict_label(before), " → ", verdict_label(after))
        if len(gate.diff.pairs) > 1:
            line.append("  " + fit(f"in {among(traces)}", width - line.cell_len - 2), "dim")
        yield line


def among(ids: Sequence[str]) -> str:
    return fit(ids[0], 60) + f" and {counted(len(ids) - 1, 'more trace')}" * (len(ids) > 1)


def signed(number: int) -> str:
    return f"{number:+,}" if number else "±0"


def _figures(old: int, new: int) -> tuple[str, str, str]:
    return f"{old:,}", f"{new:,}", signed(new - old) if old != new else ""


def _shares(source: Source, old: Amounts, new: Amounts) -> str:
    if source not in old.shares:
        return ""
    before, after = f"{old.shares[source]:.0%}", f"{new.shares[source]:.0%}"
    return after if before == after else f"{before} → {after:>3}"


def _growth(old: float, new: float) -> str:
    return f"({new / old - 1:+.0%})" if old and abs(new / old - 1) >= 0.005 else ""

"""The summary at the top of `diff`: tokens, shares and cost on each side, and the verdicts that changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from ctxtrace.analysis.metrics.sums import Amounts
from ctxtrace.checks.rule import Verdict
from ctxtrace.model import Source
from ctxtrace.report.check import verdict_label
from ctxtrace.report.style import counted, fit, source_label, table
from ctxtrace.report.tokens.cost import SMALLEST_COST_SHOWN, dollars
from ctxtrace.values.grouping import grouped
from ctxtrace.workflows.gate import Gate


class Summary(NamedTuple):
    """The summary table. Its columns are a name, before, after, the change, and the share or growth."""

    head: Sequence[str]
    rows: list[tuple[Text, str, str, str, str]]


class VerdictChange(NamedTuple):
    """A change in one rule's verdict, with the ids of the second side's traces that have it."""

    rule: str
    before: Verdict
    after: Verdict
    traces: list[str]


def summary_of(old: Amounts, new: Amounts) -> Summary:
    """The table that compares two sides: a row for each source, the totals, and the cost if it is known."""
    rows = [
        (source_label(source), *_figures(old.tokens[source], new.tokens[source]), _shares(source, old, new))
        for source in Source
        if old.tokens[source] or new.tokens[source]
    ]
    if old.uncounted or new.uncounted:
        rows.append((Text("not counted"), *_figures(-old.uncounted.total(), -new.uncounted.total()), ""))
    totals = [("total", old.total, new.total)]
    title = "tokens" if all(step.answer.usage for step in (*old.steps, *new.steps)) else "estimated tokens"
    if max(len(old.steps), len(new.steps)) > 1:
        title += ", all steps"
        totals.append(("largest context", old.peak, new.peak))
    rows += [(Text(name, "bold"), *_figures(was, now), _growth(was, now)) for name, was, now in totals]
    if old.cost is not None and new.cost is not None:
        sign, amount = "-" if new.cost < old.cost else "+", abs(new.cost - old.cost)
        change = sign + dollars(amount) if amount >= SMALLEST_COST_SHOWN else ""
        name = Text("input cost" if old.text_only else "cost", "bold")
        rows.append((name, dollars(old.cost), dollars(new.cost), change, _growth(old.cost, new.cost)))
    return Summary((title, "before", "after", "change", "share"), rows)


def verdict_changes(gate: Gate) -> list[VerdictChange]:
    """The checklist's changed verdicts, with those that are alike in several traces merged."""
    traces = grouped(((rule, old, new), pair.ids[1] or "") for pair, rule, old, new in gate.changed_verdicts)
    return [VerdictChange(*change, ids) for change, ids in traces.items()]


def summary_lines(gate: Gate, width: int) -> Iterator[Text]:
    """The summary table, without its last column if it is too wide, then the changed verdicts."""
    head, rows = summary_of(*gate.amounts)
    lines = list(table(head, rows, right=(1, 2, 3, 4)))
    too_wide = max(line.cell_len for line in lines) > width
    yield from table(head[:-1], [row[:-1] for row in rows], right=(1, 2, 3)) if too_wide else lines
    if changes := verdict_changes(gate):
        yield Text()
    for rule, before, after, traces in changes:
        line = Text.assemble(f"{rule:<21}", verdict_label(before), " → ", verdict_label(after))
        if len(gate.diff.pairs) > 1:
            line.append("  " + fit(f"in {name_traces(traces)}", width - line.cell_len - 2), "dim")
        yield line


def name_traces(ids: Sequence[str]) -> str:
    """The first id and a count of the others, such as "run-1 and 2 more traces"."""
    return fit(ids[0], 60) + (f" and {counted(len(ids) - 1, 'more trace')}" if len(ids) > 1 else "")


def signed(number: int) -> str:
    """A number with its sign: "+1,200", "-3" or "±0"."""
    return f"{number:+,}" if number else "±0"


def _figures(old: int, new: int) -> tuple[str, str, str]:
    """The cells for before, after and the change."""
    return f"{old:,}", f"{new:,}", signed(new - old) if old != new else ""


def _shares(source: Source, old: Amounts, new: Amounts) -> str:
    """A source's share of the text, such as "12% → 30%". Empty for a source that has no text."""
    if source not in old.shares:
        return ""
    before, after = f"{old.shares[source]:.0%}", f"{new.shares[source]:.0%}"
    return after if before == after else f"{before} → {after:>3}"


def _growth(old: float, new: float) -> str:
    """The relative change, such as "(+12%)". Empty if it is under half a percent or `old` is zero."""
    return f"({new / old - 1:+.0%})" if old and abs(new / old - 1) >= 0.005 else ""

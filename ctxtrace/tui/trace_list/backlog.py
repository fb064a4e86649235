"""Decides which traces the list must read and check, so that a large folder costs only what is looked at."""

from collections.abc import Iterable, Sequence

from ctxtrace.checks import check
from ctxtrace.checks.rule import Verdict
from ctxtrace.traces.build import build_trace
from ctxtrace.tui.trace_list.rows import COLUMNS, NEWEST_FIRST, Order, TraceRow

_BATCH_STEPS = 200
"""The list is redrawn each time that runs with more steps than this have been checked."""


def needs_every_run(order: Order, words: Sequence[str]) -> bool:
    """Whether an old run could be at the top of a list that has this order and these filter words."""
    return bool(words) or order != NEWEST_FIRST


def needs_every_check(order: Order, words: Sequence[str]) -> bool:
    """Whether this order or these filter words depend on what a check finds."""
    return COLUMNS[order.column].needs_check or any(word in verdict for word in words for verdict in Verdict)


def check_some(rows: Iterable[TraceRow]) -> None:
    """Check the health of the first few of these rows."""
    steps = 0
    for row in rows:
        row.set_health(check(build_trace(row.run)))
        steps += row.entry.steps
        if steps > _BATCH_STEPS:
            break

"""Decides which traces the list must read, check and search, so that it does only what is needed."""

import time
from collections.abc import Iterable, Sequence

from ctxtrace.checks import check
from ctxtrace.checks.rule import Verdict
from ctxtrace.traces.build import build_trace
from ctxtrace.tui.trace_list.rows import COLUMNS, NEWEST_FIRST, Order, TraceRow
from ctxtrace.workflows.search import holds_all
from ctxtrace.workflows.search.query import query_of

_SEARCH_SECONDS = 0.3
"""The list is redrawn each time that a search has gone on for this long."""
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


def search_some(rows: Iterable[TraceRow], words: Sequence[str]) -> None:
    """Search the text of the first few of these rows for the words that the rows themselves lack."""
    queries, end = {word: query_of(word) for word in words}, time.monotonic() + _SEARCH_SECONDS
    for row in rows:
        run, rest = row.run, row.words_to_find(words)
        is_found = holds_all(run, [queries[word] for word in rest])
        if row.run is run:  # it may have grown during the search
            row.searched = rest, is_found
        if time.monotonic() > end:
            break

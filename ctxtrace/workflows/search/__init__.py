"""`search`: finds the sections of contexts and replies that match a query.

    hits = [hit for run in every_run() for hit in hits_in(run, query_of("refund"))]

Masking a run and cutting it into sections costs far more than reading it. So that is done only for a run
whose stored values hold each word of the query, and no token is ever counted.
"""

import os
import re
from collections.abc import Iterator, Sequence, Set
from functools import cache
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.model import Block, Json, Piece, Prefix, Run, Source, Step, Trace
from ctxtrace.providers.streams import reply_body
from ctxtrace.traces.build import uncounted_trace
from ctxtrace.traces.load import runs_named_by, step_at
from ctxtrace.values.encode import encode
from ctxtrace.workflows.search.query import Match, Query
from ctxtrace.workflows.search.skim import has_clues, runs_with_clues


class Hit(NamedTuple):
    """A section that matches, at the first step that has it."""

    trace: str
    step: int
    source: Source
    section: str
    match: Match
    in_reply: bool


def runs_to_search(refs: Sequence[str], query: Query) -> dict[Run, int | None]:
    """As `runs_named_by`, but of one folder it may leave out runs that cannot match, without reading them."""
    folder, *others = refs or [str(settings.current().dir)]
    if query.clues and not others and folder != "-" and os.path.isdir(folder):  # noqa: PTH112 - never raises
        runs = runs_with_clues(folder, query.clues)
        if runs is not None:
            return dict.fromkeys(runs)
    return runs_named_by(refs)


def hits_in(
    run: Run, query: Query, sources: Set[Source] = frozenset(), only_step: int | None = None
) -> Iterator[Hit]:
    """A hit for each distinct text of the run that matches once it is masked, in the order of the steps.

    With `sources`, a text counts only where it is one of those. `only_step` is the N of `REF@N`.
    """
    if not _has_clues(run, query.clues):
        return
    trace = uncounted_trace(run)
    steps = trace.steps if only_step is None else [step_at(trace, only_step)]
    yield from _hits_at(trace, steps, query, sources or set(Source))


def holds_all(run: Run, queries: Sequence[Query]) -> bool:
    """Whether each of the queries has a hit somewhere in the run."""
    if not _has_clues(run, [clue for query in queries for clue in query.clues]):
        return False
    trace = uncounted_trace(run)
    return all(any(_hits_at(trace, trace.steps, query, set(Source))) for query in queries)


def lacks_text(run: Run) -> bool:
    """Whether some of the run was recorded with `content = false`, and so cannot be searched."""
    return any(piece.unstored for piece in _pieces_of(run))


def _hits_at(trace: Trace, steps: Sequence[Step], query: Query, sources: Set[Source]) -> Iterator[Hit]:
    """Searches each text once. A request that matches is looked at again until it has become history."""
    match_in = cache(query.match)
    given: set[str] = set()
    requests_at: dict[Step | None, list[tuple[int, Block]]] = {}

    def is_wanted(block: Block) -> bool:
        return not (block.opaque or block.unstored or block.text in given) and bool(match_in(block.text))

    for step in steps:
        has_grown = step.appended is not None and step.previous in requests_at
        new = step.to_scan if has_grown else step.blocks
        places = [*(requests_at[step.previous] if has_grown else ())]
        places += enumerate(new, len(step.blocks) - len(new))
        context = [(at, block, step.source_at(at)) for at, block in places if is_wanted(block)]
        requests_at[step] = [(at, block) for at, block, source in context if source is Source.USER]
        found = [(block, source, False) for _, block, source in context]
        found += [(block, block.source, True) for block in step.answer.blocks if is_wanted(block)]
        for block, source, in_reply in found:
            if source in sources and block.text not in given and (match := match_in(block.text)):
                given.add(block.text)
                yield Hit(trace.id, step.number, source, block.name, match, in_reply)


def _has_clues(run: Run, clues: Sequence[re.Pattern[str]]) -> bool:
    """Whether the JSON of the run's requests and replies holds all the clues."""
    if not clues:
        return True
    values: list[Json] = [piece.value for piece in _pieces_of(run)]
    for call in run.calls:
        values.append(call.frame)  # some formats keep their documents here
        if call.outcome:
            values.append(reply_body(call))  # folded, since a word may be split between two chunks
    return has_clues(encode(values).decode(), clues)


def _pieces_of(run: Run) -> set[Piece]:
    """The run's distinct pieces. A list that many calls share is gone through once."""
    lists = (call.pieces.items if isinstance(call.pieces, Prefix) else call.pieces for call in run.calls)
    return set().union(*{id(pieces): pieces for pieces in lists}.values())

"""`stats`: every run read, checked and added to its group, one at a time."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ctxtrace import settings
from ctxtrace.checks import RULES, check_together
from ctxtrace.checks.config import config_of
from ctxtrace.checks.rule import Severity
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Json, Run
from ctxtrace.traces.build import interpret
from ctxtrace.traces.load import NothingRecorded
from ctxtrace.traces.many.bundles import bundled
from ctxtrace.traces.many.pool import Workers, workers_for
from ctxtrace.traces.many.read import Place, Wanted, ids_in, is_stream, read_together, wanted_by
from ctxtrace.workflows.stats.figures import Figures, Group, figures_of
from ctxtrace.workflows.stats.labels import Choice, labels_of, natural_order, spelled

_T = TypeVar("_T")
_KEYS_REMEMBERED = 1000
_log = logging.getLogger("ctxtrace")


@dataclass(slots=True)
class Stats:
    by: str
    groups: list[Group] = field(default_factory=list)
    seen: int = 0
    """Runs, before any filter."""
    skipped: list[str] = field(default_factory=list)
    """For each file or run that could not be counted, why."""


@dataclass(slots=True)
class _Batch:
    """What some files that belong together came to."""

    counted: list[tuple[Json, Figures, Place]] = field(default_factory=list)
    seen: int = 0
    keys: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)


def stats_of(refs: Sequence[str], choice: Choice) -> Stats:
    """With no reference, of the trace folder."""
    config_of(settings.current(), RULES)  # a bad setting is one error, and not one for each run
    wanted, stats = wanted_by(refs), Stats(choice.by)
    groups: dict[str | None, Group] = {}
    keys: set[str] = set()
    with Workers(workers_for(sum(each.weight for each in wanted.values())) if len(wanted) > 1 else 1) as pool:
        for batch, warnings in _batches(wanted, choice, pool):
            for message in (*warnings, *batch.skipped):
                _log.warning("%s", message)
            stats.seen += batch.seen
            stats.skipped += batch.skipped
            keys |= batch.keys if len(keys) < _KEYS_REMEMBERED else batch.keys & {choice.by, *choice.where}
            for value, figures, place in batch.counted:
                name = None if value is None else spelled(value)
                groups.setdefault(name, Group(value)).add(figures, place)
    if not stats.seen:
        raise NothingRecorded(f"there is no trace to count in {', '.join(refs[:3])}." if refs else "")
    for key in (choice.by, *choice.where):
        if key not in keys:
            known = f" They have {', '.join(sorted(keys)[:20])}." if keys else ""
            raise CtxtraceError(f"no trace has the key {key!r}.{suggestion(key.lower(), keys) or known}")
    stats.groups = sorted(groups.values(), key=lambda group: natural_order(group.value))
    return stats


def _batches(wanted: dict[Path, Wanted], choice: Choice, pool: Workers) -> Iterator[tuple[_Batch, list[str]]]:
    streams = {file: each for file, each in wanted.items() if each.is_named and is_stream(file)}
    files = [file for file in wanted if file not in streams]
    # Finding a trace's id is far less work than its weight says, and leaves nothing behind.
    ids = pool.map(ids_in, ((file, wanted[file].weight // 16) for file in files))
    bundles = bundled(zip(files, (found for found, _ in _shown(ids, "sorting", len(files))), strict=True))
    jobs = ({file: wanted[file] for file in bundle} for bundle in bundles)
    work = partial(_count, choice)
    return chain(
        Workers(1).map(work, [(streams, 0)]),
        _shown(
            pool.map(work, ((job, sum(each.weight for each in job.values())) for job in jobs)),
            "counting",
            len(bundles),
        ),
    )


def _shown(results: Iterable[_T], doing: str, total: int) -> Iterator[_T]:
    for done, result in enumerate(results, 1):
        _log.info("%s: %s of %s", doing, f"{done:,}", f"{total:,}")
        yield result


def _count(choice: Choice, files: dict[Path, Wanted]) -> _Batch:
    batch = _Batch()
    for run, place in read_together(files, batch.skipped):
        try:
            labels = labels_of(run)
            batch.keys.update(labels)
            if choice.admits(run, labels):
                batch.counted.append((labels.get(choice.by), _checked(run), place))
            batch.seen += 1
        except Exception as error:  # one run must not cost the other thousands
            batch.skipped.append(f"{run.id} in {place.files[0]} cannot be counted: {error!r}.")
    return batch


def _checked(run: Run) -> Figures:
    trace = interpret(run)
    figures, findings = figures_of(trace), check_together([trace])[0].findings
    figures.findings = Counter(found.rule for found in findings)
    figures.flagged = Counter({found.rule for found in findings if found.severity is not Severity.INFO})
    return figures

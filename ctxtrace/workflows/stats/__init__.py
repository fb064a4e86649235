"""`stats`: reads and checks many runs, one at a time, and adds up their figures in groups by a label."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from ctxtrace import settings
from ctxtrace.checks import RULES
from ctxtrace.checks.accepted_file import accepted_now
from ctxtrace.checks.config import config_of
from ctxtrace.checks.own import plugins
from ctxtrace.checks.rule import RuleFailed
from ctxtrace.model import Json
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.filters import RunFilter, label_text, labels_of, require_keys
from ctxtrace.traces.load import NothingRecorded
from ctxtrace.traces.many.bundles import group_files
from ctxtrace.traces.many.pool import Done, Workers, workers_for
from ctxtrace.traces.many.read import Place, Wanted, ids_in, is_stream, read_together, wanted_by
from ctxtrace.workflows.stats.figures import Figures, Group, figures_of
from ctxtrace.workflows.stats.labels import natural_order

_T = TypeVar("_T")
_KEYS_REMEMBERED = 1000
"""How many label keys are collected for the error about an unknown key. This bounds the memory used."""
_ID_SCAN_SPEEDUP = 16
"""How many times less work it is to find the trace ids in a file than to count its runs."""
_log = logging.getLogger("ctxtrace")


@dataclass(slots=True)
class Stats:
    """The groups of runs that `stats_of` found."""

    by: str
    """The label that the runs are grouped by."""
    groups: list[Group] = field(default_factory=list)
    seen: int = 0
    """How many runs were read, including those that the filters left out."""
    skipped: list[str] = field(default_factory=list)
    """For each file or run that could not be counted, why."""


@dataclass(slots=True)
class _Batch:
    """The result of counting the runs in some files that must be read together."""

    counted: list[tuple[Json, Figures, Place]] = field(default_factory=list)
    """For each run that passed the filters: the value that it is grouped by, its figures and its place."""
    seen: int = 0
    keys: set[str] = field(default_factory=set)
    """The label keys of all the runs that were read."""
    skipped: list[str] = field(default_factory=list)


def stats_of(refs: Sequence[str], by: str, choice: RunFilter) -> Stats:
    """Groups and counts the runs that `refs` name, or with no reference those in the trace folder.

    It is an error if there is no run, or if no run has the key `by` or one that `choice` names.
    """
    config_of(settings.current(), RULES)  # a bad setting is one error, and not one for each run
    accepted_now()  # and so is a bad file of accepted findings
    wanted, stats = wanted_by(refs), Stats(by)
    groups: dict[str | None, Group] = {}
    keys: set[str] = set()
    worker_count = workers_for(_weight(wanted)) if len(wanted) > 1 else 1
    with Workers(worker_count) as pool:
        for batch, warnings in _batches(wanted, by, choice, pool):
            for message in (*warnings, *batch.skipped):
                _log.warning("%s", message)
            stats.seen += batch.seen
            stats.skipped += batch.skipped
            keys |= batch.keys if len(keys) < _KEYS_REMEMBERED else batch.keys & {by, *choice.where}
            for value, figures, place in batch.counted:
                name = None if value is None else label_text(value)
                groups.setdefault(name, Group(value)).add(figures, place)
    if not stats.seen:
        raise NothingRecorded(f"there is no trace to count in {', '.join(refs[:3])}." if refs else "")
    require_keys([by, *choice.where], keys)
    stats.groups = sorted(groups.values(), key=lambda group: natural_order(group.value))
    return stats


def _batches(wanted: dict[Path, Wanted], by: str, choice: RunFilter, pool: Workers) -> Iterator[Done[_Batch]]:
    """Counts the files in batches, each with the warnings that it gave.

    Files that share a trace id form one batch. Streams come first, since only this process can read them.
    """
    streams = {file: each for file, each in wanted.items() if each.is_named and is_stream(file)}
    files = [file for file in wanted if file not in streams]
    scans = pool.map(ids_in, ((file, wanted[file].weight // _ID_SCAN_SPEEDUP) for file in files))
    ids_by_file = (ids for ids, _ in _with_progress(scans, "sorting", len(files)))
    bundles = group_files(zip(files, ids_by_file, strict=True))
    jobs = ({file: wanted[file] for file in bundle} for bundle in bundles)
    count = partial(_count_runs, by, choice, plugins.loaded())
    yield from Workers(1).map(count, [(streams, 0)])
    batches = pool.map(count, ((job, _weight(job)) for job in jobs))
    yield from _with_progress(batches, "counting", len(bundles))


def _weight(files: dict[Path, Wanted]) -> int:
    """How much work it is to count these files, in bytes of text."""
    return sum(file.weight for file in files.values())


def _with_progress(results: Iterable[_T], doing: str, total: int) -> Iterator[_T]:
    """Passes the results on, and logs a line such as "counting: 3 of 20" for each."""
    for done, result in enumerate(results, 1):
        _log.info("%s: %s of %s", doing, f"{done:,}", f"{total:,}")
        yield result


def _count_runs(by: str, choice: RunFilter, with_plugins: list[str], files: dict[Path, Wanted]) -> _Batch:
    """Reads the files together, and works out the figures of each run that passes the filters."""
    plugins.load(with_plugins)  # a worker process starts without them
    batch = _Batch()
    for run, place in read_together(files, batch.skipped):
        try:
            labels = labels_of(run)
            batch.keys.update(labels)
            if choice.admits(run, labels):
                batch.counted.append((labels.get(by), figures_of(build_trace(run)), place))
            batch.seen += 1
        except RuleFailed:
            raise
        except Exception as error:  # one bad run must not stop the others from being counted
            batch.skipped.append(f"{run.id} in {place.files[0]} cannot be counted: {error!r}.")
    return batch

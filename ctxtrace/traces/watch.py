"""Reads runs again as their files grow, for the live viewer."""

import os
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.importers.files import paths_under, runs_if_log
from ctxtrace.model import Run
from ctxtrace.store import find
from ctxtrace.store.names import stem_for, stem_in
from ctxtrace.traces.join import split_age
from ctxtrace.traces.load import join_and_warn, load_runs

_BATCH_FILES = 200
"""The fewest files that `read_older` reads, which is enough to fill a screen."""
_BATCH_SHARE = 0.25
"""Later batches are this share of the files read so far, because all the runs are joined again after each."""


class TraceWatcher:
    """Keeps `runs` up to date with a reference or, for None, the trace folder, which need not exist yet.

    With `newest_only`, a large folder's older files are left until they change or `read_older` is called.
    """

    def __init__(self, ref: str | None, newest_only: bool = False) -> None:
        is_path = ref is not None and find.is_path(ref)
        self.place = Path(ref) if ref and is_path else settings.current().dir
        """The file or folder that is watched."""
        self._ref = None if is_path and self.place.is_dir() else ref
        """The file or id to load; None if all of a folder is wanted."""
        self._is_id = ref is not None and not is_path
        self.listing_seconds = 0.0
        """The processor time of the last look for changed files, without the time to read them."""
        self._stamps = self._file_stamps()
        """Each file's modification time and size at the last look."""
        self._parts: dict[str, list[Run]] = {}
        self.runs: list[Run] = []
        self.unread_files = 0
        """How many of a folder's files have been left for `read_older`."""
        if self._ref:
            self.runs = load_runs(self._ref)
        elif newest_only:
            self.read_older()
        else:
            self._read(set(self._stamps))

    @cache_scope()
    def refresh(self) -> bool:
        """Updates `runs` and returns whether they may have changed. Of a folder, reads only changed files."""
        stamps, before = self._file_stamps(), self._stamps
        if stamps == before:
            return False
        self._stamps = stamps
        changed = {file for file, _ in stamps.items() ^ before.items()}
        if not self._ref:
            self._read(changed)
        elif self._are_of_other_ids(changed):
            return False
        else:
            self.runs = load_runs(self._ref) if stamps else []
        return True

    def read_older(self) -> None:
        """Reads the newest unread files, until there are two more runs or no file is left.

        So a list that has one run is complete, however many of the files are neither traces nor logs.
        """
        wanted = len(self.runs) + 2
        while True:
            unread = [file for file in self._stamps if file not in self._parts]
            unread.sort(key=self._stamps.__getitem__)
            count = max(_BATCH_FILES, int(_BATCH_SHARE * len(self._parts)))
            # A last few files are not worth leaving.
            self._read(set(unread if len(unread) < 2 * count else unread[-count:]))
            if len(self.runs) >= wanted or not self.unread_files:
                break

    @cache_scope()
    def _read(self, files: set[str]) -> None:
        """Reads these files of a folder, and any that belong with them, and joins all the runs again."""
        stems = set(map(stem_in, files))
        folders = {folder for file in files for folder in Path(file).parents}
        parts = {}
        for file in self._stamps:
            if stem := stem_in(file):  # each process that records under an id has a file of its own
                belongs = stem in stems and file not in self._parts
            else:  # a log's subagents write to a folder with the log's name
                belongs = Path(file).with_suffix("") in folders
            if belongs or file in files:
                parts[file] = runs_if_log(Path(file))
            elif file in self._parts:
                parts[file] = self._parts[file]
        self._parts = parts
        self.runs = join_and_warn([_copy(part) for in_file in parts.values() for part in in_file])
        self.unread_files = len(self._stamps) - len(parts)

    def _are_of_other_ids(self, files: set[str]) -> bool:
        """Whether one id is watched, and the name of each of these files says that it has another."""
        if not (self._is_id and self.runs):
            return False
        return set(map(stem_in, files)).isdisjoint({None, stem_for(base_id(self.runs[-1]))})

    def _file_stamps(self) -> dict[str, tuple[int, int]]:
        """The modification time and size of each watched file, including those of a log's subagents."""
        if self._ref == "-":
            return {}
        began, stamps = time.thread_time(), {}
        folder = self.place if self.place.is_dir() else self.place.with_suffix("") / "subagents"
        file = find.database_of(self.place) or self.place
        # SQLite writes to a file beside the database, and only later to the database itself.
        files = [str(file), f"{file}-wal"] if file.is_file() else []
        for path in [*files, *paths_under(str(folder))]:
            with suppress(OSError):
                stat = os.stat(path)  # noqa: PTH116 - a `Path` for each of thousands of files is slow
                stamps[path] = stat.st_mtime_ns, stat.st_size
        self.listing_seconds = time.thread_time() - began
        return stamps


def base_id(run: Run) -> str:
    """The id that a run was recorded under: `chat` for `chat~1`."""
    return split_age(run.id)[0]


def identity_of(run: Run) -> Hashable:
    """A key for a run that stays the same when the run grows, and when a newer run takes its id."""
    return base_id(run), run.calls[0].time, run.calls[0].fingerprint


def version_of(run: Run) -> Hashable:
    """A value that changes when a run gains a call, a tag or an outcome, or gets another id."""
    return run.id, len(run.calls), len(run.tags), sum(call.outcome is not None for call in run.calls)


def _copy(run: Run) -> Run:
    """A copy that is safe to join, since joining changes the runs that it is given."""
    mutable = "calls", "tags", "message_sources", "gaps", "processes", "ancestors"
    return replace(run, **{name: getattr(run, name).copy() for name in mutable})

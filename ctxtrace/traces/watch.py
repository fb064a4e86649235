"""Reads runs again as their files grow, for the live viewer."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.importers.files import files_under, runs_if_log
from ctxtrace.model import Run
from ctxtrace.store import find
from ctxtrace.traces.join import split_age
from ctxtrace.traces.load import join_and_warn, load_runs


class TraceWatcher:
    """Keeps `runs` up to date with a reference or, for None, the trace folder, which need not exist yet."""

    def __init__(self, ref: str | None) -> None:
        is_path = ref is not None and find.is_path(ref)
        self.place = Path(ref) if ref and is_path else settings.current().dir
        """The file or folder that is watched."""
        self._ref = None if is_path and self.place.is_dir() else ref
        """The file or id to load; None if all of a folder is wanted."""
        self._stamps: dict[Path, tuple[int, int]] | None = None
        """Each file's modification time and size at the last reading; None before the first."""
        self._parts: dict[Path, list[Run]] = {}
        self.runs: list[Run] = []
        self.refresh()

    @cache_scope()
    def refresh(self) -> bool:
        """Updates `runs` and returns whether any file had changed. Of a folder, reads only changed files."""
        stamps, before = self._file_stamps(), self._stamps
        if stamps == before:
            return False
        if self._ref:
            self._stamps = stamps
            self.runs = load_runs(self._ref) if stamps or before is None else []
            return True
        changed = {file for file, stamp in stamps.items() if (before or {}).get(file) != stamp}
        # A log's subagents write to a folder with the log's name, so a change there changes the log.
        folders = {folder for file in changed for folder in file.parents}
        changed.update(file for file in stamps if file.with_suffix("") in folders)
        self._parts = {file: runs_if_log(file) if file in changed else self._parts[file] for file in stamps}
        self._stamps = stamps
        self.runs = join_and_warn([_copy(part) for parts in self._parts.values() for part in parts])
        return True

    def _file_stamps(self) -> dict[Path, tuple[int, int]]:
        """The modification time and size of each watched file, including those of a log's subagents."""
        if self._ref == "-":
            return {}
        stamps = {}
        folder = self.place if self.place.is_dir() else self.place.with_suffix("") / "subagents"
        file = find.database_of(self.place) or self.place
        # SQLite writes to a file beside the database, and only later to the database itself.
        files = [file, file.with_name(f"{file.name}-wal")] if file.is_file() else []
        for file in [*files, *files_under(str(folder))]:
            with suppress(OSError):
                stat = file.stat()
                stamps[file] = stat.st_mtime_ns, stat.st_size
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

"""The runs that a reference names, read again as their files grow."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctxtrace import settings
from ctxtrace.importers.files import files_under, runs_if_log
from ctxtrace.model import Run
from ctxtrace.store import find
from ctxtrace.traces.load import load_runs, reported


class TraceWatcher:
    def __init__(self, ref: str | None) -> None:
        """With no reference, the trace folder, which need not exist yet."""
        is_path = ref is not None and find.is_path(ref)
        self.place = Path(ref) if ref and is_path else settings.current().dir
        self._ref = None if is_path and self.place.is_dir() else ref
        self._stamps: dict[Path, tuple[int, int]] | None = None
        self._written: dict[Path, list[Run]] = {}
        self.runs: list[Run] = []
        self.refresh()

    def refresh(self) -> bool:
        """Whether anything was read. Of a folder, only the files that changed are."""
        stamps, before = self._stamped(), self._stamps
        if stamps == before:
            return False
        if self._ref:
            self._stamps = stamps
            self.runs = load_runs(self._ref) if stamps or before is None else []
            return True
        changed = {file for file, stamp in stamps.items() if (before or {}).get(file) != stamp}
        # A log's subagents write to a folder that bears its name.
        folders = {folder for file in changed for folder in file.parents}
        self._written = {
            file: runs_if_log(file)
            if file in changed or file.with_suffix("") in folders
            else self._written[file]
            for file in stamps
        }
        self._stamps = stamps
        self.runs = reported([_copy(run) for runs in self._written.values() for run in runs])
        return True

    def _stamped(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        folder = self.place if self.place.is_dir() else self.place.with_suffix("") / "subagents"
        files = [*[self.place] * self.place.is_file(), *files_under(str(folder))]
        for file in () if self._ref == "-" else files:
            with suppress(FileNotFoundError):
                stamps[file] = ((stat := file.stat()).st_mtime_ns, stat.st_size)
        return stamps


def name_of(run: Run) -> str:
    """The id that it was recorded under."""
    name, tilde, age = run.id.rpartition("~")
    return name if tilde and age.isdigit() else run.id


def identity_of(run: Run) -> Hashable:
    """The same as a run grows, and when a newer one takes its id."""
    return name_of(run), run.calls[0].time, run.calls[0].fingerprint


def version_of(run: Run) -> Hashable:
    return run.id, len(run.calls), len(run.tags), sum(call.outcome is not None for call in run.calls)


def _copy(run: Run) -> Run:
    """Joining changes the runs that it is given."""
    changed = "calls", "tags", "message_sources", "gaps", "processes", "ancestors"
    return replace(run, **{name: getattr(run, name).copy() for name in changed})

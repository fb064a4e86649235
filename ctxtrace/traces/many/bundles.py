"""Groups the files that must be read together, so that a large folder can be read a group at a time."""

from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ctxtrace.model import Run
from ctxtrace.traces.join import join_parts
from ctxtrace.values.grouping import grouped


class FiledRun(NamedTuple):
    """A run, with the files that it was read from."""

    run: Run
    id: str
    """The run's id as it was written, without any `~N`."""
    files: list[Path]


def group_files(holdings: Iterable[tuple[Path, Iterable[Hashable]]]) -> list[list[Path]]:
    """Groups files that share a key, such as a trace id, directly or through other files.

    `holdings` has each file once, with its keys. The order of the files is kept.
    """
    parents: dict[Path, Path] = {}  # a union-find forest
    first_with: dict[Hashable, Path] = {}

    def root_of(file: Path) -> Path:
        while parents[file] != file:
            parents[file] = parents[parents[file]]
            file = parents[file]
        return file

    for file, keys in holdings:
        parents[file] = file
        for key in keys:
            parents[root_of(file)] = root_of(first_with.setdefault(key, file))
    return list(grouped((root_of(file), file) for file in parents).values())


def filed_runs(written: Mapping[Path, list[Run]]) -> list[FiledRun]:
    """Joins the parts of runs in each file into whole runs, and lists the files of each."""
    origins = {part: (part.id, file) for file, parts in written.items() for part in parts}
    by_writer: dict[tuple[str, str], list[Path]] = {}
    for part, (id, file) in origins.items():
        for process in part.processes:
            by_writer.setdefault((id, process), []).append(file)
    filed = []
    for run in join_parts(origins):
        id, first = origins[run]
        files = {first}.union(*(by_writer[id, process] for process in run.processes))
        filed.append(FiledRun(run, id, sorted(files)))
    return filed

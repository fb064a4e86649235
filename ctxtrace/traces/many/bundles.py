"""Which files belong together, so that a large folder can be read a few files at a time."""

from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ctxtrace.model import Run
from ctxtrace.traces.join import joined


class Filed(NamedTuple):
    run: Run
    id: str
    """As it was written, without any `~N`."""
    files: list[Path]


def bundled(holdings: Iterable[tuple[Path, Iterable[Hashable]]]) -> list[list[Path]]:
    """Files that hold the same thing go together, and so on through what else they hold. Keeps the order."""
    files: list[Path] = []
    leaders: list[int] = []
    first_with: dict[Hashable, int] = {}

    def leader_of(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    for at, (file, things) in enumerate(holdings):
        files.append(file)
        leaders.append(at)
        for thing in things:
            leaders[leader_of(at)] = leader_of(first_with.setdefault(thing, at))
    bundles: dict[int, list[Path]] = {}
    for at, file in enumerate(files):
        bundles.setdefault(leader_of(at), []).append(file)
    return list(bundles.values())


def filed_runs(written: Mapping[Path, list[Run]]) -> list[Filed]:
    """The runs as `joined` gives them, each with the files that went into it."""
    origins = {part: (part.id, file) for file, parts in written.items() for part in parts}
    by_writer: dict[tuple[str, str], list[Path]] = {}
    for part, (id, file) in origins.items():
        for process in part.processes:
            by_writer.setdefault((id, process), []).append(file)
    filed = []
    for run in joined(origins):
        id, first = origins[run]
        files = {first}.union(*(by_writer[id, process] for process in run.processes))
        filed.append(Filed(run, id, sorted(files)))
    return filed

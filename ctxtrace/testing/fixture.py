"""The `context_snapshot` fixture, and the blocks that it opens."""

import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pytest

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import runs_at
from ctxtrace.record.capture import capture
from ctxtrace.report.diff import gate_lines, parameter_lines
from ctxtrace.report.style import inert
from ctxtrace.testing.names import baseline_path
from ctxtrace.traces.build import interpret
from ctxtrace.traces.join import joined
from ctxtrace.traces.load import load_all
from ctxtrace.workflows import baseline
from ctxtrace.workflows.gate import GateLimits, gate

_NOTHING = (
    "no model call was recorded in this context_snapshot block. Make the calls, and read any stream, inside "
    "it. If the SDK itself is mocked, mock its HTTP transport instead, or pass each request to dump_context."
)
_ONE_LINE = 300


class Snapshots:
    """One test's blocks."""

    def __init__(self, test: pytest.Item, folders: pytest.TempPathFactory, notes: defaultdict[str, set[str]]):
        self.test, self.folders, self.notes = test, folders, notes
        self.unopened: set[SnapshotBlock] = set()
        self._paths: set[Path] = set()
        self._unnamed = 0

    def __call__(
        self,
        name: str | None = None,
        *,
        only: str | Iterable[str] | None = None,
        max_growth: float | str | None = None,
        max_shift: float | str | None = None,
        no_new_findings: bool = False,
        exact: bool = False,
    ) -> "SnapshotBlock":
        """Record what runs inside the `with` block, and compare it with its baseline."""
        __tracebackhide__ = True
        policy = GateLimits.of(only, max_growth, max_shift, no_new_findings)
        if not name:
            self._unnamed += 1
            name = str(self._unnamed) if self._unnamed > 1 else ""
        if (path := baseline_path(self.test, str(name))) in self._paths:
            _fail(f"this test has two context_snapshot blocks named {name!r}. Give each its own name.")
        self._paths.add(path)
        self.notes["used"].add(str(path))
        self.unopened.add(block := SnapshotBlock(self, path, policy, exact))
        return block

    def close(self) -> None:
        if self.unopened:
            _fail("context_snapshot() does nothing by itself. Write `with context_snapshot():`.")


@dataclass(eq=False)
class SnapshotBlock:
    _owner: Snapshots
    _path: Path
    _policy: GateLimits
    _exact: bool

    def __enter__(self) -> None:
        self._owner.unopened.discard(self)
        self._folder = self._owner.folders.mktemp("ctxtrace")
        self._recording = ExitStack()
        self._recording.enter_context(capture(self._folder))

    def __exit__(self, raised: object, *_: object) -> None:
        self._recording.close()
        if raised:  # half a run is nothing to compare or to keep, and its own error says more
            return
        try:
            complaint = self._complaint()
        except CtxtraceError as error:
            complaint = str(error)
        if complaint:
            _fail(complaint)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, raised: object, *_: object) -> None:
        self.__exit__(raised)

    def _complaint(self) -> str | None:
        parts = runs_at(str(self._folder))
        if gaps := [gap for part in parts for gap in part.gaps]:
            return f"the recording is incomplete: {gaps[0]}"
        if not (traces := [interpret(run) for run in joined(parts)]):
            return _NOTHING
        config = self._owner.test.config
        if config.getoption("ctxtrace_update"):
            if baseline.save(traces, self._path, self._exact):
                self._owner.notes["written"].add(str(self._path))
            return None
        shown = _from(config.invocation_params.dir, self._path)
        test = _from(config.invocation_params.dir, self._owner.test.path)
        names = [node.name for node in self._owner.test.listchain() if isinstance(node, pytest.Class)]
        update = shlex.join(["pytest", "--ctxtrace-update", "::".join([test, *names, self._owner.test.name])])
        if not self._path.exists():
            return f"there is no baseline {shown}.\nTo write it: {update}"
        result = gate(load_all(self._path), traces, self._policy, self._exact, as_stored=True)
        if result.ok:
            for line in parameter_lines(result, _ONE_LINE):
                self._owner.notes["parameters"].add(f"{shown}: {line.plain}")
            return None
        width = max(60, min(shutil.get_terminal_size().columns, 120))
        return "\n".join(
            [
                f"the context differs from its baseline, {shown}.\n",
                *(line.plain.rstrip(" ") for line in gate_lines(result, width)),
                f"\nTo look closer: {shlex.join(['ctxtrace', 'view', shown, str(self._folder)])}",
                f"To accept it:   {update}",
            ]
        )


def _from(folder: Path, path: Path) -> str:
    return os.path.relpath(path, folder) if path.drive == folder.drive else str(path)


def _fail(message: str) -> NoReturn:
    pytest.fail(inert(f"ctxtrace: {message}"), pytrace=False)

"""The value of the `context_snapshot` fixture, and the `with` blocks that it makes."""

import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import runs_at
from ctxtrace.model import Trace
from ctxtrace.record.capture import capture
from ctxtrace.report.diff import gate_lines, parameter_lines
from ctxtrace.report.style import inert
from ctxtrace.testing.names import baseline_path, class_names
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.join import join_parts
from ctxtrace.traces.load import load_all
from ctxtrace.workflows import baseline
from ctxtrace.workflows.gate import Gate, GateLimits, gate

_NO_CALLS = (
    "no model call was recorded in this context_snapshot block. Make the calls, and read any stream, inside "
    "it. If the SDK itself is mocked, mock its HTTP transport instead, or pass each request to dump_context."
)
_UNWRAPPED_WIDTH = 300
"""A width in cells at which a changed parameter fits on one line."""


class Snapshots:
    """What a test receives as `context_snapshot`. Each call of it makes one `with` block.

    `notes` collects, for the summary at the end of the session, the baselines that were "used" and "written"
    and the changed "parameters". `shown_by` has the test whose failure showed each change, by its identity.
    """

    def __init__(
        self,
        test: pytest.Item,
        folders: pytest.TempPathFactory,
        notes: defaultdict[str, set[str]],
        shown_by: dict[Hashable, str],
    ):
        self.test, self.folders, self.notes, self.shown_by = test, folders, notes, shown_by
        self.unopened: set[SnapshotBlock] = set()
        """The blocks that were made but have not been entered."""
        self._paths: set[Path] = set()
        self._unnamed_count = 0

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
        limits = GateLimits.of(only, max_growth, max_shift, no_new_findings)
        if not name:
            self._unnamed_count += 1
            name = str(self._unnamed_count) if self._unnamed_count > 1 else ""
        path = baseline_path(self.test, str(name))
        if path in self._paths:
            _fail(f"this test has two context_snapshot blocks named {name!r}. Give each its own name.")
        self._paths.add(path)
        self.notes["used"].add(str(path))
        block = SnapshotBlock(self, path, limits, exact)
        self.unopened.add(block)
        return block

    def close(self) -> None:
        """Fail the test if it made a block and never entered it."""
        if self.unopened:
            _fail("context_snapshot() does nothing by itself. Write `with context_snapshot():`.")


class Recorded(Sequence[Trace]):
    """The traces of a `with context_snapshot() as recorded:` block, in the order of their last calls.

    Inside the block they are those so far. A list would be empty there, and `all(...)` over it would pass.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._traces: list[Trace] = []
        self._sizes: dict[Path, int] = {}

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __iter__(self) -> Iterator[Trace]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return repr(self._read())

    def _read(self) -> list[Trace]:
        """The traces, read again only if a file has grown."""
        sizes = {file: file.stat().st_size for file in self._folder.rglob("*")}
        if sizes != self._sizes:
            self._traces = [build_trace(run) for run in join_parts(runs_at(str(self._folder)))]
            self._sizes = sizes
        return self._traces


@dataclass(eq=False)
class SnapshotBlock:
    """A `with` or `async with` block that records model calls, and on leaving checks or writes a baseline."""

    _owner: Snapshots
    _path: Path
    _limits: GateLimits
    _exact: bool

    def __enter__(self) -> Recorded:
        self._owner.unopened.discard(self)
        self._folder = self._owner.folders.mktemp("ctxtrace")
        self._recording = ExitStack()
        self._recording.enter_context(capture(self._folder))
        return Recorded(self._folder)

    def __exit__(self, raised: object, *_: object) -> None:
        self._recording.close()
        if raised:  # an unfinished run is neither compared nor saved, so the test's own error shows
            return
        try:
            failure = self._check_or_update()
        except CtxtraceError as error:
            failure = str(error)
        if failure:
            _fail(failure)

    async def __aenter__(self) -> Recorded:
        return self.__enter__()

    async def __aexit__(self, raised: object, *_: object) -> None:
        self.__exit__(raised)

    def _check_or_update(self) -> str | None:
        """Compare the recording with the baseline, or with `--ctxtrace-update` save it as the baseline.

        Returns the message to fail the test with, or None if all is well.
        """
        parts = runs_at(str(self._folder))
        if gaps := [gap for part in parts for gap in part.gaps]:
            return f"the recording is incomplete: {gaps[0]}"
        if not (traces := [build_trace(run) for run in join_parts(parts)]):
            return _NO_CALLS
        test = self._owner.test
        if test.config.getoption("ctxtrace_update"):
            if baseline.save(traces, self._path, self._exact):
                self._owner.notes["written"].add(str(self._path))
            return None
        shown_path = _relative(self._path, test)
        test_id = "::".join([_relative(test.path, test), *class_names(test), test.name])
        update = shlex.join(["pytest", "--ctxtrace-update", test_id])
        if not self._path.exists():
            return f"there is no baseline {shown_path}.\nTo write it: {update}"
        result = gate(load_all(self._path), traces, self._limits, self._exact, as_stored=True)
        if result.ok:
            for line in parameter_lines(result, _UNWRAPPED_WIDTH):
                self._owner.notes["parameters"].add(f"{shown_path}: {line.plain}")
            return None
        shown = self._shown_before(result, test_id)
        opening = f"the context differs from its baseline, {shown_path}"
        is_repeat = all(change.identity in shown for change in result.diff.changes)
        if shown and is_repeat and not (result.breaches or result.diff.parameters or result.gaps):
            tests = " and ".join(dict.fromkeys(shown.values()))
            return f"{opening}, as shown for {tests}.\nTo accept it: {update}"
        width = max(60, min(shutil.get_terminal_size().columns, 120))
        report = "".join(line.plain.rstrip(" ") + "\n" for line in gate_lines(result, width, shown=shown))
        view = shlex.join(["ctxtrace", "view", shown_path, str(self._folder)])
        advice = f"To look closer: {view}\nTo accept it:   {update}"
        return f"{opening}.\n\n{report}\n{advice}"

    def _shown_before(self, result: Gate, test_id: str) -> dict[Hashable, str]:
        """The changes that other tests' failures have shown, with those tests. The rest become this test's.

        So one edit to a prompt is printed once, however many tests it fails. A test that is expected to fail
        prints nothing, and so takes no change.
        """
        shown_by = self._owner.shown_by
        identities = [change.identity for change in result.diff.changes if change.identity]
        if result.failed and not self._owner.test.get_closest_marker("xfail"):
            for identity in identities:
                shown_by.setdefault(identity, test_id)
        return {each: shown_by[each] for each in identities if shown_by.get(each, test_id) != test_id}


def _relative(path: Path, test: pytest.Item) -> str:
    """A path from the folder where pytest was started, or in full if it is on another drive."""
    folder = test.config.invocation_params.dir
    return os.path.relpath(path, folder) if path.drive == folder.drive else str(path)


def _fail(message: str) -> NoReturn:
    """Fail the test without a traceback, and with any CI command in the message escaped."""
    pytest.fail(inert(f"ctxtrace: {message}"), pytrace=False)

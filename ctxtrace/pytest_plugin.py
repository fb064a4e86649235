"""The pytest plugin: the `context_snapshot` fixture, its option, and the summary at the end of a session.

Every pytest run loads this module, so it imports the rest of ctxtrace only when it is needed.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ctxtrace.testing import FOLDER

if TYPE_CHECKING:
    from ctxtrace.testing.fixture import Snapshots

_TALLY = pytest.StashKey["_Tally"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--ctxtrace-update`."""
    parser.getgroup("ctxtrace").addoption(
        "--ctxtrace-update", action="store_true", help="Write the baselines of context_snapshot blocks."
    )


def pytest_configure(config: pytest.Config) -> None:
    """Register the session's tally, whose methods are hooks too."""
    config.stash[_TALLY] = tally = _Tally(config)
    config.pluginmanager.register(tally, "ctxtrace-tally")


@pytest.fixture
def context_snapshot(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Snapshots"]:
    """`with context_snapshot():` records the model calls inside it, and compares them with a baseline."""
    from ctxtrace.testing.fixture import Snapshots

    tally = request.config.stash[_TALLY]
    snapshots = Snapshots(request.node, tmp_path_factory, tally.notes, tally.shown_by)
    yield snapshots
    snapshots.close()


class _Tally:
    """Notes which tests passed and which baselines they used, and prints the summary."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.notes = defaultdict[str, set[str]](set)
        """Sets of strings by kind. Tests are "collected", "passed" or "failed_or_skipped". The fixture adds
        baselines that were "used" or "written", and lines about changed "parameters".
        """
        self.shown_by: dict[Hashable, str] = {}
        """For the identity of each change that a failure has shown, the test that failed."""
        self._has_baselines = cache(lambda module: os.path.isdir(module.parent / FOLDER))  # noqa: PTH112 - never raises
        self._tests: list[pytest.Item] = []
        self._passed: set[str] = set()
        self._failed_or_skipped: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Keep track of a test only if there is a folder of baselines beside its module."""
        if self._has_baselines(item.path):
            self._tests.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note a module that was not wholly collected."""
        if not report.passed:
            self._failed_or_skipped.add(report.nodeid.partition("::")[0])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Note a test whose body passed, or of which any phase did not."""
        if self._tests and not report.passed:
            self._failed_or_skipped.add(report.nodeid)
        elif self._tests and report.when == "call":
            self._passed.add(report.nodeid)

    def pytest_sessionfinish(self) -> None:
        """Put each test's outcome in the notes. An xdist worker then sends its notes to the main process."""
        for test in self._tests:
            module, _, within = test.nodeid.partition("::")
            name = f"{test.path}::{within}"
            self.notes["collected"].add(name)
            if test.nodeid in self._failed_or_skipped or module in self._failed_or_skipped:
                self.notes["failed_or_skipped"].add(name)
            elif test.nodeid in self._passed:
                self.notes["passed"].add(name)
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["ctxtrace"] = dict(self.notes)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Merge in the notes of an xdist worker that has finished."""
        for kind, names in getattr(node, "workeroutput", {}).get("ctxtrace", {}).items():
            self.notes[kind] |= names

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """List the changed parameters, the baselines that were written, and those that are unused."""
        if not self.notes:
            return
        from ctxtrace.report.style import inert
        from ctxtrace.testing.unused_baselines import unused_baselines

        if changes := sorted(self.notes["parameters"]):
            terminalreporter.section("ctxtrace: changed models and parameters, which fail no test", "-")
            terminalreporter.line(inert("\n".join(changes)))
        here = self._config.invocation_params.dir
        for title, paths in (
            ("baselines written", sorted(map(Path, self.notes["written"]))),
            ("unused baselines, which you can delete", unused_baselines(self._config, self.notes)),
        ):
            if paths:
                terminalreporter.section(f"ctxtrace: {title}", "-")
            for path in paths:
                terminalreporter.line(str(path.relative_to(here) if path.is_relative_to(here) else path))

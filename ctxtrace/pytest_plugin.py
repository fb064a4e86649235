"""The `context_snapshot` fixture. Every pytest run loads this, so it imports nothing until it has work."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ctxtrace.testing import FOLDER

if TYPE_CHECKING:
    from ctxtrace.testing.fixture import Snapshots

_TALLY = pytest.StashKey["_Tally"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ctxtrace").addoption(
        "--ctxtrace-update", action="store_true", help="Write the baselines of context_snapshot blocks."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_TALLY] = tally = _Tally(config)
    config.pluginmanager.register(tally, "ctxtrace-tally")


@pytest.fixture
def context_snapshot(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Snapshots"]:
    """`with context_snapshot():` records the model calls inside it, and compares them with a baseline."""
    from ctxtrace.testing.fixture import Snapshots

    snapshots = Snapshots(request.node, tmp_path_factory, request.config.stash[_TALLY].notes)
    yield snapshots
    snapshots.close()


class _Tally:
    """Notes which tests ran and which baselines they used. Under xdist, the workers hand theirs in."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.notes = defaultdict[str, set[str]](set)
        self._has_baselines = cache(lambda module: os.path.isdir(module.parent / FOLDER))  # noqa: PTH112 - never raises
        self._tests: list[pytest.Item] = []
        self._passed: set[str] = set()
        self._troubled: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if self._has_baselines(item.path):
            self._tests.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._troubled.add(report.nodeid.partition("::")[0])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._tests and (report.when == "call" or not report.passed):
            (self._passed if report.passed else self._troubled).add(report.nodeid)

    def pytest_sessionfinish(self) -> None:
        for test in self._tests:
            module, _, within = test.nodeid.partition("::")
            self.notes["collected"].add(name := f"{test.path}::{within}")
            if test.nodeid in self._troubled or module in self._troubled:
                self.notes["troubled"].add(name)
            elif test.nodeid in self._passed:
                self.notes["passed"].add(name)
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["ctxtrace"] = dict(self.notes)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for kind, names in getattr(node, "workeroutput", {}).get("ctxtrace", {}).items():
            self.notes[kind] |= names

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.notes:
            return
        from ctxtrace.report.style import inert
        from ctxtrace.testing.unused import unused

        if changes := sorted(self.notes["parameters"]):
            terminalreporter.section("ctxtrace: changed models and parameters, which fail no test", "-")
            terminalreporter.line(inert("\n".join(changes)))
        here = self._config.invocation_params.dir
        for title, paths in (
            ("baselines written", sorted(map(Path, self.notes["written"]))),
            ("unused baselines, which you can delete", unused(self._config, self.notes)),
        ):
            if paths:
                terminalreporter.section(f"ctxtrace: {title}", "-")
            for path in paths:
                terminalreporter.line(str(path.relative_to(here) if path.is_relative_to(here) else path))

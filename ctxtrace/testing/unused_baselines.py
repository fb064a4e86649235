"""Finds the baselines that no test uses."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from ctxtrace.testing import FOLDER


def unused_baselines(config: pytest.Config, notes: Mapping[str, set[str]]) -> list[Path]:
    """The baseline files that no test used in this session. Empty if only some tests were selected.

    A module is left out unless all its tests passed, since one that did not might have used any of its files.
    """
    is_selective = any(config.getoption(name, None) for name in ("keyword", "markexpr", "lf", "deselect"))
    if is_selective or any("::" in argument for argument in config.args):
        return []
    not_passed = (notes["collected"] - notes["passed"]) | notes["failed_or_skipped"]
    modules = _modules_of(notes["collected"]) - _modules_of(not_passed)
    folders = {module.parent / FOLDER / module.stem for module in modules}
    folders.update(*map(_orphaned_folders, {module.parent for module in modules}))
    # A file system that ignores case may spell a renamed test's file the old way.
    used = set(map(str.casefold, notes["used"]))
    baselines = (path for folder in folders for path in folder.glob("*.json"))
    return sorted(path for path in baselines if str(path).casefold() not in used)


def _modules_of(tests: set[str]) -> set[Path]:
    """The files of tests that are named as "path::test"."""
    return {Path(test.partition("::")[0]) for test in tests}


def _orphaned_folders(test_folder: Path) -> Iterator[Path]:
    """The folders of baselines whose test module was renamed or deleted."""
    stems = {path.stem.casefold() for path in test_folder.iterdir()}
    return (folder for folder in (test_folder / FOLDER).glob("*/") if folder.name.casefold() not in stems)

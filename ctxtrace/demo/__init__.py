"""A small agent that really runs and is really recorded, as a good release and as a bad one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxtrace import settings
from ctxtrace.demo.agent import BAD, GOOD, run
from ctxtrace.model import Trace
from ctxtrace.traces.load import load


@contextmanager
def recorded_demo(keep: Path | None = None) -> Iterator[tuple[Trace, Trace]]:
    """The good run and the bad. The user's settings and trace folder are set aside meanwhile."""
    with TemporaryDirectory(prefix="ctxtrace-demo-") as folder, settings.defaults(Path(folder)):
        good, bad = run(GOOD), run(BAD)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(good, keep / f"{GOOD.name}.jsonl")
            shutil.copy(bad, keep / f"{BAD.name}.jsonl")
        yield load(good), load(bad)

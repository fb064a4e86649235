"""The demo: a small scripted agent, run and recorded once as a good release and once as a bad one."""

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
    """Record both releases, and give the good trace and the bad. With `keep`, copy their files there.

    Inside the block, the default settings and a temporary trace folder replace the user's.
    """
    with TemporaryDirectory(prefix="ctxtrace-demo-") as folder, settings.defaults(Path(folder)):
        good, bad = run(GOOD), run(BAD)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(good, keep / f"{GOOD.name}.jsonl")
            shutil.copy(bad, keep / f"{BAD.name}.jsonl")
        yield load(good), load(bad)

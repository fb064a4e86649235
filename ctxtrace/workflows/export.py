"""`export`: reads the traces to export under the privacy options, and never writes over them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import files_under, runs_if_log
from ctxtrace.model import Run, Step, Trace
from ctxtrace.store.find import is_path
from ctxtrace.traces import load
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.many.bundles import group_files
from ctxtrace.traces.many.read import ids_in
from ctxtrace.traces.privacy import without_content

Selection = Iterator[tuple[Trace, Sequence[Step]]]
"""Each trace to export, with the steps of it that were asked for."""


@contextmanager
def traces_to_export(ref: str | None, redact: Sequence[str], no_content: bool) -> Iterator[Selection]:
    """The traces that `ref` names, read one at a time. Use them inside the `with` block.

    There the user's settings are made stricter by the `redact` patterns and by `no_content`.
    """
    strict = settings.current()
    strict = replace(strict, redact=(*strict.redact, *map(_redact_pattern, redact)))
    if no_content or not strict.content:
        # Constraints in the settings are text of the run too, and the HTML page would list them.
        strict = replace(strict, content=False, constraints=None)
    with settings.fixed(strict):
        traces = _read_lazily(ref)
        yield chain([next(traces)], traces)  # a bad reference fails here, before anything is written


def single_trace(selection: Selection) -> tuple[Trace, Step | None]:
    """The one trace for an HTML page, and its step if only one is selected. Several traces are an error."""
    (trace, steps), *others = islice(selection, 2)
    if others:
        raise CtxtraceError(
            f"a page shows one run, and there are several, such as {trace.id} and {others[0][0].id}. "
            "Give the id or the file of one."
        )
    return trace, steps[0] if len(steps) == 1 else None


def refuse_to_overwrite_input(output: Path, ref: str | None) -> None:
    """Raise an error if writing `output` would destroy a trace that `ref` reads."""
    if output.is_file() and _is_input(output, ref):
        raise CtxtraceError(f"{output} is a trace that would be overwritten. Give -o another name.")


def _redact_pattern(text: str) -> re.Pattern[str]:
    """Compile a `--redact` value. One that is invalid or matches empty text is an error."""
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise CtxtraceError(f"--redact '{text}' is not a regular expression: {error}.") from None
    if pattern.fullmatch(""):
        raise CtxtraceError(f"--redact '{text}' matches empty text. Make it need at least one character.")
    return pattern


def _read_lazily(ref: str | None) -> Selection:
    """Yield at least one trace, or raise. A folder is read in groups of files that share a trace id."""
    name, number = load.split_step(ref)
    if number is not None:
        step = load.step_at(_interpret_privately(load.load_runs(name)[-1]), number)
        yield step.trace, [step]
        return
    if ref and os.path.isdir(ref):  # noqa: PTH112 - Path.is_dir raises on a long id
        bundles = group_files((file, ids_in(file)) for file in files_under(ref))
        parts = ([part for file in files for part in runs_if_log(file)] for files in bundles)
        runs: Iterable[Run] = chain.from_iterable(map(load.join_and_warn, parts))
    else:
        runs = load.load_runs(ref)
    trace = None
    for trace in map(_interpret_privately, runs):
        yield trace, trace.steps
    if trace is None:
        raise CtxtraceError(f"{ref} holds no recorded step.")


def _interpret_privately(run: Run) -> Trace:
    """Interpret a run. With `content` off its text is removed first, so no name or finding can quote it."""
    return build_trace(run if settings.current().content else without_content(run))


def _is_input(output: Path, ref: str | None) -> bool:
    """Whether `ref` reads the file `output`, under any name or as standard input.

    In a folder only the files that hold a trace count, so an earlier export there may be replaced.
    """
    name = str(load.split_step(ref)[0] or "")
    if name == "-":
        with suppress(OSError):
            return os.path.samestat(os.fstat(0), output.stat())
        return False
    path = Path(name) if is_path(name) else settings.current().dir
    if path.is_dir():
        return any(map(output.samefile, files_under(str(path)))) and bool(ids_in(output))
    return path.exists() and output.samefile(path)

"""Loads the runs, traces or step that a reference names.

A reference is a file, a folder, `-` for standard input, or a trace's id or the start of one. `REF@N` is step
N of that trace. A *part* is a run as one file holds it, before `join` has joined it to others.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from ctxtrace import settings
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.files import runs_at, runs_if_log
from ctxtrace.model import Run, Step, Trace
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.store import find
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.join import join_parts
from ctxtrace.traces.privacy import recorded_id

Ref = str | os.PathLike[str]


class NothingRecorded(CtxtraceError):
    """There is no trace or log in the folder that was searched by default."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message or f"there is no trace in {settings.current().dir}. {find.HOW_TO_RECORD}")


def load(ref: Ref | None = None) -> Trace:
    """The trace in a file, or with an id or a unique prefix. Of several, or with no `ref`, the newest."""
    return build_trace(load_runs(ref)[-1])


def load_all(ref: Ref | None = None) -> list[Trace]:
    """Every trace in a file or a folder, oldest first. With no `ref`, those in the trace folder."""
    return [build_trace(run) for run in (every_run() if ref is None else load_runs(ref))]


def gaps_in(traces: Iterable[Trace]) -> list[str]:
    """Why calls or text may be missing from these traces, or from the folder or id that they came from.

    Each cause is given once, in order. A gate must not pass while there is one.
    """
    return gaps_of_runs([trace.run for trace in traces])


def gaps_of_runs(runs: Sequence[Run]) -> list[str]:
    """As `gaps_in`, for runs."""
    gaps = [gap for run in runs for gap in run.gaps]
    # Runs that were read together share one tuple, which is gone through only once.
    for nearby in {id(run.gaps_nearby): run.gaps_nearby for run in runs}.values():
        gaps += nearby
    return list(map(masked, dict.fromkeys(gaps)))


def as_trace(trace: Trace | Ref) -> Trace:
    """The trace itself, or the one that a reference names."""
    return trace if isinstance(trace, Trace) else load(trace)


def resolve(ref: Ref | None) -> Step | list[Trace]:
    """The step that `REF@N` names, or all the traces of any other reference."""
    name, number = split_step(ref)
    return [build_trace(run) for run in load_runs(name)] if number is None else step_at(load(name), number)


def one_step(ref: Ref | None) -> Step:
    """The step that `REF@N` names. Without `@N`, the last step of the main lane."""
    name, number = split_step(ref)
    trace = load(name)
    return next(iter(trace.lanes.values()))[-1] if number is None else step_at(trace, number)


def split_step(ref: Ref | None) -> tuple[Ref | None, int | None]:
    """Splits `REF@N` into the reference and the step's number, which is None if there is no `@N`.

    An existing file or id that ends in `@N` is not split. `@7` alone gives (None, 7), for the newest trace.
    """
    match = re.fullmatch(r"(?s)(.*)@([+-]?\d{1,18})", str(ref))
    if not match or find.is_path(match[0]) or find.is_id(match[0]):
        return ref, None
    return match[1] or None, int(match[2])


def step_at(trace: Trace, number: int) -> Step:
    """The step with this number, counted from 1, or from the end if negative. An error if there is none."""
    if not 0 < abs(number) <= len(trace.steps):
        steps = "only step 1" if len(trace.steps) == 1 else f"steps 1 to {len(trace.steps)}"
        raise CtxtraceError(f"{trace.id} has no step {number}: it has {steps}.")
    return trace.steps[number - 1 if number > 0 else number]


def load_runs(ref: Ref | None) -> list[Run]:
    """The runs that a reference names, oldest first; for None, the newest run. An error if there is none."""
    if ref is None:
        if not (runs := _join_or_raise(next(find.recent_runs(), []))):
            raise NothingRecorded
        return runs[-1:]
    if isinstance(ref, list | tuple | Step):
        raise CtxtraceError(f"one trace or a reference to one is needed here, not a {type(ref).__name__}.")
    name = str(ref)
    if find.is_path(name):
        if not (runs := _join_or_raise(runs_at(name))):
            raise CtxtraceError(f"{'standard input' if name == '-' else name} holds no recorded step.")
        return runs
    if isinstance(ref, os.PathLike):
        raise CtxtraceError(f"{name} does not exist.")
    id, parts = find.runs_named(recorded_id(name))
    runs = _join_or_raise(parts)
    if not (named := [run for run in runs if run.id == id]):
        raise CtxtraceError(f"there is no run {id}: that id has {len(runs)} with steps.")
    return named


def every_run() -> list[Run]:
    """All the runs in the trace folder, oldest first. An error if there is none."""
    folder = settings.current().dir
    runs = _join_or_raise(runs_at(str(folder))) if folder.is_dir() else []
    if not runs:
        raise NothingRecorded
    return runs


def runs_named_by(refs: Sequence[str]) -> dict[Run, int | None]:
    """The runs of several references, each with the N of its `REF@N` or None. With none, `every_run`.

    A run that two references lead to is given once.
    """
    if not refs:
        return dict.fromkeys(every_run())
    found: dict[object, tuple[Run, int | None]] = {}
    for name, number in map(split_step, dict.fromkeys(refs)):
        runs = load_runs(name)
        for run in runs if number is None else runs[-1:]:
            last = run.calls[-1]
            key = run.id, run.file and run.file.resolve(), last.time, last.fingerprint, number
            found.setdefault(key, (run, number))
    return dict(found.values())


def runs_in_usual_logs(tools: Sequence[str]) -> Iterator[Run]:
    """Yields the runs in these tools' usual log folders, a file at a time, since logs can be very large."""
    from ctxtrace.importers.usual.folders import LOGS_OF

    if not (paths := [path for tool in tools for path in sorted(LOGS_OF[tool]())]):
        raise NothingRecorded(f"there is no {' or '.join(tools)} log in the usual folders.")
    for path in paths:
        parts = runs_if_log(path)
        warn_of_gaps(part for part in parts if not part.calls)
        yield from join_parts(parts)


def join_and_warn(parts: list[Run]) -> list[Run]:
    """Joins parts into runs, and logs a warning for each of their gaps and problems."""
    warn_of_gaps(parts)
    return join_parts(parts)


def warn_of_gaps(parts: Iterable[Run]) -> None:
    """Logs a masked warning for each distinct gap and problem."""
    for message in dict.fromkeys(message for part in parts for message in (*part.gaps, *part.problems)):
        logging.getLogger("ctxtrace").warning("%s", masked(message))


def _join_or_raise(parts: list[Run]) -> list[Run]:
    """Joins parts into runs with warnings. If they have gaps and no call, the first gap is raised."""
    gaps = list(dict.fromkeys(gap for part in parts for gap in part.gaps))
    if gaps and not any(part.calls for part in parts):
        warn_of_gaps([Run("", gaps=gaps[1:])])
        raise CtxtraceError(gaps[0])
    return join_and_warn(parts)

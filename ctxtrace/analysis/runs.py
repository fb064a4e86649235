"""Joining what several processes wrote under one id, without blending two runs of a program."""

from collections.abc import Iterable
from operator import attrgetter

from ctxtrace.dialects.context import ContextReader
from ctxtrace.model import TURNS, Origin, Run


def joined(written: Iterable[Run]) -> list[Run]:
    """The runs, oldest first. Of those that share an id, the newest keeps it and the one before is `ID~1`."""
    by_id: dict[str, list[Run]] = {}
    parts = sorted(written, key=_start)
    for part in parts:
        runs = by_id.setdefault(part.id, [])
        related = [run for run in runs if _is_related(part, run)]
        if related := related or [run for run in runs[-1:] if _carries_on(part, run)]:
            # Workers that wrote before their parent did are one run only from here on.
            for other in (*related[1:], part):
                _absorb(related[0], other)
            runs[:] = [run for run in runs if run not in related[1:]]
        elif part.calls:
            runs.append(part)
    _keep_gaps(parts, [run for runs in by_id.values() for run in runs])
    for id, runs in by_id.items():
        for age, run in enumerate(reversed(runs)):
            run.id = f"{id}~{age}" if age else id
    return sorted((run for runs in by_id.values() for run in runs), key=lambda run: run.calls[-1].time)


def _keep_gaps(parts: list[Run], runs: list[Run]) -> None:
    """Give every run the gaps of the parts that joined none, such as a file that cannot be read."""
    held = {gap for run in runs for gap in run.gaps}
    left_over = tuple(gap for part in parts for gap in part.gaps if gap not in held)
    for run in runs:
        run.gaps_nearby = left_over


def _start(part: Run) -> tuple[float, int]:
    """In logs without times, a file that holds a whole run must come before those that repeat parts of it."""
    return part.calls[0].time if part.calls else float("inf"), -len(part.calls) if part.processes else 0


def _is_related(part: Run, run: Run) -> bool:
    if not (
        run.processes.isdisjoint(part.ancestors | part.processes) and part.processes.isdisjoint(run.ancestors)
    ):
        return True
    # Workers forked inside a wrapper, by a parent that made no call itself.
    return bool(part.calls) and not run.calls[0].wrappers.keys().isdisjoint(part.calls[0].wrappers)


def _carries_on(part: Run, run: Run) -> bool:
    """Its first context holds the newest turn of the run's last, and an answer after it."""
    if not part.calls or part.origin != Origin() or part.calls[0].fingerprint == run.calls[0].fingerprint:
        return False
    first = part.calls[0]
    last = next(call for call in reversed(run.calls) if call.time <= first.time)
    reader = ContextReader(Run(run.id))
    (before, reply), (after, _) = reader.read(last), reader.read(first)
    if reply.id and reply.id == first.frame.get("previous_response_id"):
        return True
    newest = next((block.key for block in reversed(before) if block.source in TURNS), None)
    keys = [block.key for block in after]
    return newest in keys and any(block.role == "assistant" for block in after[keys.index(newest) + 1 :])


def _absorb(run: Run, part: Run) -> None:
    known = (
        {(call.time, call.fingerprint) for call in run.calls} if part.processes <= run.processes else set()
    )
    run.calls += [call for call in part.calls if (call.time, call.fingerprint) not in known]  # a copied file
    run.calls.sort(key=attrgetter("time"))
    run.tags += part.tags
    run.gaps += part.gaps
    run.marks |= part.marks
    run.processes |= part.processes
    run.ancestors |= part.ancestors

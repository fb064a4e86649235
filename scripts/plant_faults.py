"""Plant faults in real logs, one at a time, and count how many the checks find at the right step.

    python scripts/plant_faults.py FOLDER [--seed N] [--each N]

A fault is written into the requests of one lane, from a random step onward, and the run is read and checked
again. It is a hit only if the right rule opens a warning or an error at exactly that step, and does not
without the fault. The logs take turns, so that a long one does not decide the rate. No place is used twice
for one kind, so a kind with few places has few trials. The requests are checked as if they had been recorded:
in a log that only retells them, `tool-pairing` takes a gap for a fault of the log and says `unknown`.

constraint deleted   A sentence that opens with "Never", "Always", "Do not", "Don't" or "Only", or holds
                     "must", 必须, 不要, 禁止 or 只能. It stands in a request or in the lane's first system
                     prompt, outside code fences, is 15 to 240 bytes long, and ends in neither a colon nor a
                     question mark. It was there a step earlier, and is there once, since deleting one of two
                     copies loses nothing.
                     Nor is it tried if over half of its words, and six at least, stand in a row elsewhere in
                     the prompt, tools or requests, since the rule is then said twice. These are counted.
quantity changed     Such a sentence, but chosen for a number after "at most", "up to", "within", "only",
                     不超过 and the like. The number is changed. In a request it must also be worded as an
                     order or a wish ("must", "should", "prefer", "Keep ..."), since users report figures too.
                     Both kinds are tried with the sentence declared in `constraints=`, and with nothing
                     declared.
result cut           A result loses its end, with no notice, where it first appears. Any result is cut at a
                     limit that a program might have (500 to 20,000 characters), and a JSON result at any
                     character. Other results are cut at any character too, though most plain text that stops
                     at an arbitrary place looks like text that ended there.
call orphaned        A tool call, or its result, is removed at any step that holds both. It needs a call id:
                     without ids nothing says which result answers which call.
turns spliced        The messages of the first three steps of another run, which shares no request with this
                     one, go in before the history or before the newest turn. Each run is given a `task=`, and
                     the two are checked together, since the rule asks for that.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from random import Random

import faults
from faults import Fault

import ctxtrace
from ctxtrace.checks import RULES, check_together
from ctxtrace.checks.rule import CheckConfig, Severity
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Call, Lack, Origin, Piece, Run, Trace
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.traces.build import build_trace

KINDS = {
    "constraint deleted, declared": ("constraints-intact", partial(faults.deleted, declared=True)),
    "constraint deleted, inferred": ("constraints-intact", partial(faults.deleted, declared=False)),
    "quantity changed, declared": ("constraints-intact", partial(faults.changed, declared=True)),
    "quantity changed, inferred": ("constraints-intact", partial(faults.changed, declared=False)),
    "result cut at a limit": ("tool-result-complete", partial(faults.cut, where="limit")),
    "JSON result cut anywhere": ("tool-result-complete", partial(faults.cut, where="json")),
    "call orphaned": ("tool-pairing", faults.orphaned),
    "turns spliced": ("residue", faults.spliced),
    "plain text cut anywhere": ("tool-result-complete", partial(faults.cut, where="text")),
}
STEPS_AFTER = 4
"""The run is checked up to so many steps past the fault, to save time."""


def trials(
    kind: str, traces: list[Trace], seed: int, skipped: list[Fault] | None = None
) -> Iterator[tuple[Fault, bool]]:
    """Each fault of a kind, and whether it was found. The harmless ones go to `skipped`, untried."""
    (rule, places), random = KINDS[kind], Random(f"{seed} {kind}")
    waiting = [places(trace, traces, random) for trace in random.sample(traces, len(traces))]
    while waiting:
        if not (fault := next(queue := waiting.pop(0), None)):
            continue
        waiting.append(queue)
        if fault.harmless:
            if skipped is not None:
                skipped.append(fault)
            continue
        sound = replace(fault, edit=lambda value: value, inserted=[])
        call = fault.step.call
        if _values(_damaged(call, fault, partial(_edited, fault))) != _values(call):
            found = _alarms(fault, rule)
            yield fault, bool(found and found - _alarms(sound, rule))


def _alarms(fault: Fault, rule: str) -> set[tuple[str, str]]:
    """What the rule first says at the fault's step."""
    step, edited = fault.step, cache(partial(_edited, fault))
    calls = []
    for other in step.trace.steps[: step.number + STEPS_AFTER]:
        call = replace(other.call, pieces=list(other.call.pieces))
        if other.lane == step.lane and fault.declared and other.number >= step.previous.number:
            call.options = replace(call.options, constraints=fault.declared)
        is_damaged = other.lane == step.lane and other.number >= step.number
        calls.append(_damaged(call, fault, edited) if is_damaged else call)
    run = step.trace.run
    # A message that the log calls a tool's output is still one when it has been damaged.
    marks = {
        fault.edit(text).strip(): mark for text, mark in run.message_sources.items()
    } | run.message_sources
    runs = [replace(run, calls=calls, message_sources=marks, origin=_origin(run, calls))]
    if fault.donor:
        runs = [_as_task(fault.donor, "earlier", 0), _as_task(runs[0], "later", len(fault.donor.calls))]
    health = check_together(list(map(build_trace, runs)), CheckConfig(off=frozenset(RULES) - {rule}))[-1]
    return {
        (found.message, found.evidence)
        for found in health.findings
        if found.step == step.number and found.severity is not Severity.INFO
    }


def _edited(fault: Fault, piece: Piece) -> Piece | None:
    value = fault.edit(piece.value)
    return piece if value == piece.value else None if value is None else Piece(value)


def _damaged(call: Call, fault: Fault, edited) -> Call:
    fields, pieces = {}, []
    for name, own in fields_of(call):
        kept = list(filter(None, map(edited, own)))
        if SLOT_OF.get(name) == "messages":
            kept[fault.at : fault.at] = fault.inserted
        fields[name] = None if call.fields[name] is None and len(kept) == 1 else len(kept)
        pieces += kept
    return replace(call, fields=fields, pieces=pieces)


def _values(call: Call) -> list[object]:
    return [piece.value for piece in call.pieces]


def _as_task(run: Run, task: str, start: int) -> Run:
    calls = [
        replace(call, time=time, options=replace(call.options, task=task))
        for time, call in enumerate(run.calls, start)
    ]
    return replace(run, calls=calls, origin=_origin(run, calls))


def _origin(run: Run, calls: list[Call]) -> Origin:
    """The origin of some of a run's calls, as if they had been recorded. They may all have their content."""
    is_whole = not any(call.incomplete for call in calls)
    return Origin(lacks=tuple(lack for lack in run.origin.lacks if not (is_whole and lack is Lack.CONTENT)))


def alarm_rate(traces: Sequence[Trace]) -> str:
    healths = check_together(traces, CheckConfig())
    raised = Counter(found.severity for health in healths for found in health.findings)
    calls, warnings = sum(len(trace.steps) for trace in traces), raised[Severity.WARNING]
    return (
        f"Unchanged: {len(traces)} runs, {calls:,} calls, {raised[Severity.ERROR]} errors, "
        f"{warnings} warnings ({100 * warnings / calls:.1f} per 100 calls)"
    )


def _rate(name: str, hits: Sequence[bool]) -> str:
    share = f"{sum(hits) / len(hits):.1%}" if hits else "no place"
    return f"{name:<30}{sum(hits):>4} of {len(hits):<4}{share:>9}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=60, help="the most trials of one kind")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    try:
        traces = ctxtrace.load_all(arguments.folder)
    except CtxtraceError as error:
        parser.error(str(error))
    hits: dict[str, list[bool]] = {kind: [] for kind in KINDS}
    skipped: list[Fault] = []
    for kind in KINDS:
        for fault, hit in islice(trials(kind, traces, arguments.seed, skipped), max(0, arguments.each)):
            hits[kind].append(hit)
            if not hit:
                print(f"Missed, {kind}: {fault.step.trace.id}@{fault.step.number} {fault.what!r}")
    rows = [*hits.items(), ("overall", [hit for own in hits.values() for hit in own])]
    print("", *(_rate(*row) for row in rows), "", sep="\n")
    print(f"Not tried, since the rule is said twice: {len(skipped)} deletions", alarm_rate(traces), sep="\n")


if __name__ == "__main__":
    main()

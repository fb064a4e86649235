"""What there is to say of a trace beside its tokens: its origin, its events and its lanes."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from ctxtrace.analysis.events import Kind, events_at
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.model import Lack, Step, Trace
from ctxtrace.report.style import fit, step_span, table, wrap

MOST_EVENTS = 20
_MARKS = {
    Kind.ERROR: ("E", "red"),
    Kind.TASK_CHANGED: ("│", "bold"),
    Kind.COMPACTION: ("▼", "cyan"),
    Kind.FRONT_TRIMMED: ("◀", "cyan"),
    Kind.RESULTS_CLEARED: ("▽", "cyan"),
    Kind.PARTS_DROPPED: ("◁", "cyan"),
    Kind.SYSTEM_CHANGED: ("◆", "cyan"),
    Kind.TOOLS_CHANGED: ("◇", "cyan"),
}


def origin_lines(trace: Trace, width: int) -> Iterator[Text]:
    """Nothing for a trace that ctxtrace recorded whole."""
    origin = trace.run.origin
    if origin != type(origin)():
        contexts = "Exact contexts" if origin.exact else "Contexts rebuilt"
        contexts = "Incomplete contexts" if Lack.CONTENT in origin.lacks else contexts
        lacks = f" Not in the log: {', '.join(origin.lacks)}." * bool(origin.lacks)
        yield from (
            Text(line, "dim") for line in wrap(f"{contexts} from a log ({origin.format}).{lacks}", width)
        )


def event_marks(steps: Sequence[Step]) -> dict[Step, Text]:
    return {step: Text(*_MARKS[events[0].kind]) for step in steps if (events := events_at(step))}


def event_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """An event that recurs step after step, such as a clock in the prompt, takes one line."""
    happened = [(event, at) for at, step in enumerate(lane) for event in events_at(step)]
    happened.sort(key=lambda pair: list(Kind).index(pair[0].kind))
    spells = []
    for _, spell in groupby(enumerate(happened), lambda item: (item[1][0].kind, item[1][1] - item[0])):
        (event, first), *rest = (pair for _, pair in spell)
        spells.append((lane[first].number, lane[rest[-1][1] if rest else first].number, event))
    for first, last, event in sorted(spells[:MOST_EVENTS]):
        head = Text.assemble(_MARKS[event.kind], (f" {step_span(first, last)}  ", "dim"))
        yield head.append(fit(event.text + ", and so on" * (first != last), width - head.cell_len))
    if len(spells) > MOST_EVENTS:
        yield Text(f"and {len(spells) - MOST_EVENTS:,} lesser events. --format json has all.", "dim")


def step_story(step: Step, width: int) -> Iterator[Text]:
    for event in events_at(step):
        yield Text.assemble(_MARKS[event.kind], f" {fit(event.text, width - 2)}")


def lane_lines(trace: Trace) -> Iterator[Text]:
    rows = [
        (
            fit(name, 24),
            f"{len(branch.steps):,}",
            f"{branch.steps[0].number}",
            f"{branch.started_by.number}" if branch.started_by else "",
            f"{branch.consumed:,}",
            "" if branch.handed_back is None else f"{branch.handed_back:,}",
        )
        for name, branch in branches_of(trace).items()
    ]
    return table(("lane", "steps", "first", "started by", "consumed", "handed back"), rows, right=range(1, 6))

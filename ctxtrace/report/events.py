"""Lines about a trace that several reports show: the log that it came from, its events and its lanes."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.events import Event, Kind, events_at
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.model import Lack, Origin, Step, Trace
from ctxtrace.report.style import consecutive_ranges, counted, fit, step_span, table, wrapped
from ctxtrace.traces.contradiction import contradiction_in

_MAX_EVENTS = 20
_MAX_LANES = 20
EVENT_MARKS = {
    Kind.ERROR: ("E", "red"),
    Kind.TASK_CHANGED: ("│", "bold"),
    Kind.COMPACTION: ("▼", "cyan"),
    Kind.FRONT_TRIMMED: ("◀", "cyan"),
    Kind.RESULTS_CLEARED: ("▽", "cyan"),
    Kind.PARTS_DROPPED: ("◁", "cyan"),
    Kind.SYSTEM_CHANGED: ("◆", "cyan"),
    Kind.TOOLS_CHANGED: ("◇", "cyan"),
}
"""The one-cell mark and the style of each kind of event."""


def origin_lines(trace: Trace, width: int) -> Iterator[Text]:
    """A note on the log that a trace was read from and what it lacks. Nothing if ctxtrace recorded it all."""
    origin = trace.run.origin
    if origin == Origin():
        return
    contexts = "Exact contexts" if origin.exact else "Contexts rebuilt"
    if Lack.CONTENT in origin.lacks:
        contexts = "Incomplete contexts"
    lacks = f" Not in the log: {', '.join(origin.lacks)}." if origin.lacks else ""
    yield from wrapped(f"{contexts} from a log ({origin.format}).{lacks}", width, "dim")
    if contradiction := contradiction_in(trace):
        yield from wrapped(contradiction, width, "yellow")


def event_marks(steps: Sequence[Step]) -> dict[Step, Text]:
    """For each step that has events, the mark of the most important one."""
    return {step: Text(*EVENT_MARKS[events[0].kind]) for step in steps if (events := events_at(step))}


def event_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """A line for each of a lane's most important events, in step order, and any note on uncounted tokens.

    A kind of event that recurs step after step, such as a clock in the prompt, takes one line.
    """
    by_kind: dict[Kind, dict[int, Event]] = {kind: {} for kind in Kind}
    for index, step in enumerate(lane):
        for event in events_at(step):
            by_kind[event.kind][index] = event
    spans = [
        (lane[first].number, lane[last].number, events[first])
        for events in by_kind.values()
        for first, last in consecutive_ranges(events)
    ]
    for first, last, event in sorted(spans[:_MAX_EVENTS]):
        head = Text.assemble(EVENT_MARKS[event.kind], (f" {step_span(first, last)}  ", "dim"))
        text = event.text if first == last else f"{event.text}, and so on"
        yield head.append(fit(text, width - head.cell_len))
    if len(spans) > _MAX_EVENTS:
        yield Text(f"and {len(spans) - _MAX_EVENTS:,} lesser events. --format json has all.", "dim")
    yield from _uncounted_lines(lane, width)


def step_event_lines(step: Step, width: int) -> Iterator[Text]:
    """A line for each event at one step: its mark and its text. Then any note on uncounted tokens."""
    for event in events_at(step):
        yield Text.assemble(EVENT_MARKS[event.kind], f" {fit(event.text, width - 2)}")
    yield from _uncounted_lines([step], width)


def _uncounted_lines(steps: Sequence[Step], width: int) -> Iterator[Text]:
    """A note on the step whose reported total is furthest below what was sent. Nothing if none is far."""
    missed = {step: sum(step.uncounted.values()) for step in steps if step.uncounted}
    if not missed or contradiction_in(steps[0].trace):  # then the rebuilding is in doubt, not the provider
        return
    worst = max(missed, key=missed.__getitem__)
    sent = worst.total + missed[worst]
    note = f"The provider did not count ~{missed[worst]:,} of the ~{sent:,} tokens sent"
    note += f" at step {worst.number}"
    if len(missed) > 1:
        note += f", and also fell short at {counted(len(missed) - 1, 'other step')}"
    note += ". It may have cut the context, or left cached tokens out of its figure."
    yield from wrapped(note, width, "yellow")


def lane_lines(trace: Trace) -> Iterator[Text]:
    """A table of a trace's longest lanes: the step that started each, its tokens, and what it handed back."""
    rows, branches = [], list(branches_of(trace).items())
    for name, branch in branches[:_MAX_LANES]:
        steps, first = f"{len(branch.steps):,}", str(branch.steps[0].number)
        started_by = str(branch.started_by.number) if branch.started_by else ""
        handed_back = "" if branch.handed_back is None else f"{branch.handed_back:,}"
        rows.append((fit(name, 24), steps, first, started_by, f"{branch.consumed:,}", handed_back))
    titles = "lane", "steps", "first", "started by", "consumed", "handed back"
    yield from table(titles, rows, right=range(1, 6))
    if others := [branch for _, branch in branches[_MAX_LANES:]]:
        step_count, tokens = sum(len(each.steps) for each in others), sum(each.consumed for each in others)
        more = f"{counted(len(others), 'more lane')}: {counted(step_count, 'step')}, {tokens:,} tokens"
        yield Text(f"and {more}. --format json has all.", "dim")

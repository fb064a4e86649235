"""`check --explain`: each goal and constraint, and its state from step to step."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from ctxtrace.analysis.tracking.history import BROKEN, History, Span, Status
from ctxtrace.checks import Health
from ctxtrace.checks.explain import followed_in
from ctxtrace.model import Json, Step
from ctxtrace.report.style import fit, step_span, wrap

STATUS_LOOKS = {
    Status.VERBATIM: ("=", "green"),
    Status.REWORDED: ("~", "cyan"),
    Status.ALTERED: ("!", "bold red"),
    Status.LOST: ("x", "bold red"),
    Status.SUPERSEDED: ("s", "dim"),
    Status.UNKNOWN: ("?", "yellow"),
}
_BLANK = ("·", "dim")
_CHANGED_ROWS = 12
_STEADY_ROWS = 6
_WORST_FIRST = list(Status)


class Row(NamedTuple):
    followed: History
    spans: list[Span]

    @property
    def worst(self) -> Span:
        return min(self.spans, key=lambda span: _WORST_FIRST.index(span.reading.state))


def rows_by_lane(health: Health, steps: Sequence[Step]) -> Iterator[tuple[str, list[int], list[Row]]]:
    """Each lane with the numbers of its steps among `steps`, and its rows, the most telling first."""
    numbers: dict[str, list[int]] = {}
    for step in steps:
        numbers.setdefault(step.lane, []).append(step.number)
    lanes: dict[str, list[Row]] = {}
    for followed in followed_in(health):
        if spans := list(followed.spans(numbers.get(followed.lane, ()))):
            lanes.setdefault(followed.lane, []).append(Row(followed, spans))
    for lane, rows in lanes.items():
        yield lane, numbers[lane], sorted(rows, key=partial(_rank, last_step=numbers[lane][-1]))


def _rank(row: Row, last_step: int) -> tuple[object, ...]:
    state, has_ended = row.worst.reading.state, row.spans[-1].last < last_step
    concern = state not in BROKEN, state is Status.VERBATIM, not row.followed.declared
    return *concern, _WORST_FIRST.index(state), has_ended, row.followed.rank


def followed_json(health: Health, steps: Sequence[Step]) -> Json:
    return [
        {
            "kind": followed.kind,
            "text": followed.text,
            "declared": followed.declared,
            "origin": followed.origin,
            "lane": lane,
            "states": [
                {"step": first, "last_step": last, **reading._asdict()} for first, last, reading in spans
            ],
        }
        for lane, _, rows in rows_by_lane(health, steps)
        for followed, spans in rows
    ]


def followed_lines(health: Health, steps: Sequence[Step], width: int) -> Iterator[Text]:
    lanes = list(rows_by_lane(health, steps))
    if not lanes:
        yield from (Text(line, "dim") for line in wrap("No goal or constraint was found to follow.", width))
        return
    for lane, numbers, rows in lanes:
        cells = min(len(numbers), max(8, width // 3))
        scale = f", about {len(numbers) / cells:.0f} to a mark" if len(numbers) >= 1.5 * cells else ""
        title = f"Goals and constraints{f' in {lane}' * (len(health.trace.lanes) > 1)}"
        heading = f"{title}: {step_span(numbers[0], numbers[-1])}{scale}"
        yield from (Text(line, "bold") for line in wrap(heading, width))
        changed = [row for row in rows if row.worst.reading.state is not Status.VERBATIM]
        shown = changed[:_CHANGED_ROWS] + rows[len(changed) :][:_STEADY_ROWS]
        for row in shown:
            yield from _row_lines(row, strip(row, numbers, cells), width)
        folded = Counter(row.worst.reading.state for row in changed[_CHANGED_ROWS:])
        counts = [f"{count:,} more {state}" for state, count in folded.items()]
        if steady := len(rows[len(changed) + _STEADY_ROWS :]):
            counts.append(f"{steady:,} more that stayed verbatim")
        yield from (Text(line, "dim") for line in wrap(f"and {', '.join(counts)}", width) if counts)
        yield Text()
    yield from legend(width)


def strip(row: Row, numbers: Sequence[int], cells: int) -> Text:
    """One mark for each step, or for the worst of several."""
    states: list[Status | None] = [None] * cells
    for first, last, reading in sorted(row.spans, key=lambda span: -_WORST_FIRST.index(span.reading.state)):
        start, end = (bisect_left(numbers, number) * cells // len(numbers) for number in (first, last))
        states[start : end + 1] = [reading.state] * (end + 1 - start)
    return Text.assemble(*(STATUS_LOOKS[state] if state else _BLANK for state in states))


def legend(width: int) -> Iterator[Text]:
    line = Text()
    for name, look in (*STATUS_LOOKS.items(), ("not followed", _BLANK)):
        entry = Text.assemble(look, (f" {name}", "dim"))
        if line and line.cell_len + 2 + entry.cell_len > width:
            yield line
            line = Text()
        line = Text("  ").join([line, entry]) if line else entry
    yield line


def _row_lines(row: Row, marks: Text, width: int) -> Iterator[Text]:
    followed, (first, last, reading) = row.followed, row.worst
    indent, room = " " * (marks.cell_len + 2), width - marks.cell_len - 2
    yield Text.assemble(marks, "  ", fit(followed.text, room))
    how = f"declared by the {followed.origin}" if followed.declared else f"inferred from {followed.origin}"
    about = f"{followed.kind}, {how}"
    if reading.state in BROKEN and reading.why:
        about += f"; {reading.state} in {reading.why}"
    elif reading.state is not Status.VERBATIM:
        about += f"; {reading.state} at {step_span(first, last)}" + f". {reading.why}" * bool(reading.why)
    yield from (Text(indent + line, "dim") for line in wrap(" ".join(about.split()), room))
    if reading.left:
        label = {Status.LOST: "nearest", Status.SUPERSEDED: "by"}.get(reading.state, "now")
        yield Text.assemble(indent, (f"{label}: ", "dim"), fit(reading.left, room - len(label) - 2))

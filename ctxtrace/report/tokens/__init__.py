"""`tokens`: where a trace's tokens come from."""

from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.events import events_at
from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, reuse_at
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.section_cost import Load, load_of
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.analysis.metrics.window import WARN_AT, steps_left, window_at
from ctxtrace.model import Json, Source, Step, Trace
from ctxtrace.report.curve import Curve, sparkline, swatch
from ctxtrace.report.events import event_lines, event_marks, lane_lines, origin_lines
from ctxtrace.report.style import SOURCE_LOOKS, counted, fit, hanging, source_label, table, wrap
from ctxtrace.report.tokens.cache import cache_lines, reuse_json
from ctxtrace.report.tokens.cost import (
    Bills,
    carried_json,
    carried_lines,
    cost_json,
    cost_lines,
    dollars,
    run_cost_json,
)
from ctxtrace.report.tokens.overlap import overlap_json, overlap_lines

MOST_ROWS = 12
MOST_LANES = 4
_CURVE_HEIGHT = 8


def tokens_json(trace: Trace, steps: Sequence[Step]) -> Json:
    lanes = [
        {
            "name": name,
            "started_by": branch.started_by and branch.started_by.number,
            "consumed": branch.consumed,
            "handed_back": branch.handed_back,
        }
        for name, branch in branches_of(trace).items()
    ]
    bills = {step: bill_at(step) for step in steps}
    loads = [load_of(lane, bills) for lane in _lanes(trace, steps)]
    return {
        "id": trace.id,
        "origin": trace.run.origin.as_json(),
        "lanes": lanes,
        "steps": [step_json(step) | _economy_json(step, bills) for step in steps],
        "cost": run_cost_json(bills, loads),
        "carried": [carried_json(section, bills) for load in loads for section in load.sections],
        "overlap": overlap_json(trace),
    }


def step_json(step: Step) -> dict[str, Json]:
    usage = step.reply.usage
    return {
        "step": step.number,
        "lane": step.lane,
        "model": step.model,
        "fingerprint": step.fingerprint,
        "estimated": step.estimated,
        "reported": usage.input if usage else None,
        "cached": usage.cached if usage else None,
        "total": step.total,
        "sources": step.sources,
        "events": [event._asdict() for event in events_at(step)],
    }


def _economy_json(step: Step, bills: Bills) -> dict[str, Json]:
    window = window_at(step)
    room = {"window": window, "steps_left": window and steps_left(step, window)}
    return room | {"cost": cost_json([bills[step]])} | reuse_json(step)


def total_of(step: Step) -> str:
    """A `~` marks an estimate."""
    return f"{'' if step.reply.usage else '~'}{step.total:,}"


def tokens_lines(chosen: Sequence[tuple[Trace, Sequence[Step]]], width: int, colour: bool) -> Iterator[Text]:
    for trace, steps in chosen:
        yield from _trace_lines(trace, steps, width, colour)
    note = "~ marks a total that the provider did not report. Every split is an estimate."
    yield from (Text(line, "dim") for line in wrap(note, width))


def _lanes(trace: Trace, steps: Sequence[Step]) -> list[list[Step]]:
    chosen = set(steps)
    return [own for lane in trace.lanes.values() if (own := [step for step in lane if step in chosen])]


def _trace_lines(trace: Trace, steps: Sequence[Step], width: int, colour: bool) -> Iterator[Text]:
    lanes, bills = _lanes(trace, steps), {step: bill_at(step) for step in steps}
    for lane in [lanes[0], *(lane for lane in lanes[1:MOST_LANES] if len(lane) > 1)]:
        models = ", ".join(dict.fromkeys(step.model for step in lane if step.model))
        about = [f"lane {lane[0].lane}" * (len(lanes) > 1), counted(len(lane), "step"), models]
        title = Text(fit(trace.id, width // 2), "bold")
        yield Text.assemble(
            title, (f"  {fit(' · '.join(filter(None, about)), width - title.cell_len - 2)}", "dim")
        )
        yield from (*(origin_lines(trace, width) if lane is lanes[0] else ()), Text())
        yield from _spaced(*_lane_paragraphs(lane, bills, width, colour))
    if len(lanes) > 1:
        yield from _spaced(lane_lines(trace), cost_lines("Run     ", steps, bills, width))


def _spaced(*paragraphs: Iterable[Text]) -> Iterator[Text]:
    for paragraph in paragraphs:
        if lines := list(paragraph):
            yield from (*lines, Text())


def _lane_paragraphs(
    lane: Sequence[Step], bills: Bills, width: int, colour: bool
) -> Iterator[Iterable[Text]]:
    load, window, curve = load_of(lane, bills), window_at(lane[-1]), Curve(lane, width)
    limit = round(WARN_AT * window) if window and len(lane) > 1 else 0
    limit *= curve.reaches(limit)
    if len(lane) > 1:
        yield (*curve.bars(_CURVE_HEIGHT, colour, limit), *curve.axis(curve.marked(event_marks(lane))))
    yield _by_source(lane, load, width, colour)
    yield _by_step(lane, bills, width)
    yield event_lines(lane, width)
    yield (
        *(_window_lines(lane[-1], window, limit, width) if window else ()),
        *cost_lines("Cost    ", lane, bills, width),
        *cache_lines(lane, width),
    )
    yield carried_lines(load, bills, width)
    yield overlap_lines(lane, width)


def _window_lines(step: Step, window: int, limit: int, width: int) -> Iterator[Text]:
    text = f"{step.total / window:.0%} of {window:,}"
    if (left := steps_left(step, window)) is not None:
        text += f"; {counted(left, 'step')} left at this growth"
    return hanging(Text("Window  ", "bold"), f"{text}." + f" ┄ marks {WARN_AT:.0%}." * bool(limit), width)


def _by_source(lane: Sequence[Step], load: Load, width: int, colour: bool) -> Iterator[Text]:
    """From the top of the stack down, as the curve shows them."""
    has_prices = any(load.costs.values())
    sampled = Curve(lane, min(width - 48 - 10 * has_prices, 55)).shown
    rows: list[list[Text | str]] = []
    for source in reversed(Source):
        series = [step.sources.get(source, 0) for step in lane]
        if any(series):
            spark = Text(
                sparkline([step.sources.get(source, 0) for step in sampled]), SOURCE_LOOKS[source][0]
            )
            figures = (f"{tokens:,}" for tokens in (series[0], max(series), series[-1]))
            share, cost = f"{series[-1] / max(1, lane[-1].total):.0%}", dollars(load.costs[source])
            rows.append([swatch(source, colour), spark, *figures, share, *[cost] * has_prices])
    tail = ["share", *["cost"] * has_prices]
    if len(lane) == 1:
        return table(("source", "tokens", *tail), ([row[0], *row[4:]] for row in rows), right=range(1, 4))
    return table(("source", "curve", "first", "peak", "last", *tail), rows, right=range(2, 7))


def _by_step(lane: Sequence[Step], bills: Bills, width: int) -> Iterator[Text]:
    by_interest = sorted(lane, key=lambda step: (step not in (lane[0], lane[-1]), -abs(_growth(step))))
    shown = sorted(by_interest[:MOST_ROWS], key=lambda step: step.number)
    is_cacheable = any(step.total >= SHORTEST_CACHED for step in lane)
    columns = {
        "step": [str(step.number) for step in shown],
        "tokens": [total_of(step) for step in shown],
        "change": [f"{_growth(step):+,}" if step.previous else "" for step in shown],
        "reusable": [
            f"{own.reusable:,}" if is_cacheable and (own := reuse_at(step)) else "" for step in shown
        ],
        "cached": [f"{step.reply.usage.cached:,}" if step.reply.usage else "" for step in shown],
        "cost": [dollars(bill.total) if (bill := bills[step]) else "" for step in shown],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    room = width - sum(max(map(len, (title, *cells))) + 2 for title, cells in columns.items())
    rows = zip(*columns.values(), (_movers(step, room) for step in shown), strict=True)
    yield from table([*columns, "mostly"], rows, right=range(len(columns)))
    if len(shown) < len(lane):
        yield Text(
            f"The {len(shown)} steps of {len(lane):,} that changed most. --format json has all.", "dim"
        )


def _growth(step: Step) -> int:
    return step.total - step.previous.total if step.previous else 0


def _movers(step: Step, width: int) -> Text:
    """The sources that account for the step's change, or for a first step's size."""
    before = step.previous.sources if step.previous else {}
    changes = {source: step.sources.get(source, 0) - before.get(source, 0) for source in Source}
    largest = max(map(abs, changes.values()))
    line = Text()
    for source in sorted(changes, key=lambda source: -abs(changes[source]))[:3]:
        figure = f" {changes[source]:+,}" if step.previous else f" {changes[source]:,}"
        if abs(changes[source]) * 10 > largest and len(line) + len(source + figure) + 2 <= width:
            line.append(", " if line else "").append(source_label(source)).append(figure)
    return line

"""The report of `tokens`: which sources fill each step's context, and what that costs."""

from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.events import events_at
from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, reuse_at
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.analysis.metrics.section_cost import Load, load_of
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.analysis.metrics.window import WARN_AT, steps_left, window_at, window_for
from ctxtrace.model import Json, Source, Step, Trace
from ctxtrace.report.curve import Curve, sparkline, swatch
from ctxtrace.report.events import event_lines, event_marks, lane_lines, origin_lines
from ctxtrace.report.style import counted, hanging, percent, source_label, spaced, table, title_line, wrapped
from ctxtrace.report.tokens.cache import cache_lines, miss_lines, reuse_json
from ctxtrace.report.tokens.cost import Bills, carried_lines, cost_json, cost_lines, dollars, run_cost_json
from ctxtrace.report.tokens.overlap import overlap_json, overlap_lines
from ctxtrace.traces.contradiction import contradiction_in

_MAX_STEP_ROWS = 12
_MAX_LANES_DRAWN = 4
_CURVE_HEIGHT = 8


def tokens_json(trace: Trace, steps: Sequence[Step]) -> Json:
    """A trace's lanes, and the tokens and cost of the given steps, as JSON."""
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
        "contradiction": contradiction_in(trace),
        "lanes": lanes,
        "steps": [step_json(step) | _window_and_cost_json(step, bills) for step in steps],
        **run_cost_json(bills, loads),
        "overlap": overlap_json(trace),
    }


def step_json(step: Step) -> dict[str, Json]:
    """A step's token counts and events as JSON. `show` and `export` give these too."""
    usage = step.answer.reported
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
        "uncounted": sum(step.uncounted.values()),
        "events": [event._asdict() for event in events_at(step)],
    }


def _window_and_cost_json(step: Step, bills: Bills) -> dict[str, Json]:
    window = window_for(step)
    room = {
        "window": window and window.tokens,
        "window_assumed": bool(window and window.alternative),
        "steps_left": steps_left(step, window.tokens) if window and not known_keeper(step) else None,
    }
    return room | {"cost": cost_json([bills[step]])} | reuse_json(step)


def total_of(step: Step) -> str:
    """A step's tokens, such as "1,200", or "~1,200" if the provider did not report them."""
    return f"{'' if step.answer.usage else '~'}{step.total:,}"


def tokens_lines(traces: Sequence[tuple[Trace, Sequence[Step]]], width: int, colour: bool) -> Iterator[Text]:
    """The text report on the given steps of each trace."""
    for trace, steps in traces:
        yield from _trace_lines(trace, steps, width, colour)
    note = "~ marks a total that the provider did not report. Every split is an estimate."
    yield from wrapped(note, width, "dim")


def _lanes(trace: Trace, steps: Sequence[Step]) -> list[list[Step]]:
    """The given steps grouped by lane, in the order of `trace.lanes`."""
    wanted = set(steps)
    lanes = ([step for step in lane if step in wanted] for lane in trace.lanes.values())
    return list(filter(None, lanes))


def _trace_lines(trace: Trace, steps: Sequence[Step], width: int, colour: bool) -> Iterator[Text]:
    """A report on the first lane and on the next few that have several steps, then a table of all lanes."""
    lanes, bills = _lanes(trace, steps), {step: bill_at(step) for step in steps}
    for lane in [lanes[0], *(lane for lane in lanes[1:_MAX_LANES_DRAWN] if len(lane) > 1)]:
        yield title_line(lane, width, f"lane {lane[0].lane}" if len(lanes) > 1 else "")
        if lane is lanes[0]:
            yield from origin_lines(trace, width)
        yield from (Text(), *spaced(_lane_paragraphs(lane, bills, width, colour)))
    if len(lanes) > 1:
        yield from spaced([lane_lines(trace), cost_lines("Run     ", steps, bills, width)])


def _lane_paragraphs(
    lane: Sequence[Step], bills: Bills, width: int, colour: bool
) -> Iterator[Iterable[Text]]:
    """The paragraphs of one lane's report, in order. Some may be empty."""
    load, window, curve = load_of(lane, bills), window_at(lane[-1]), Curve(lane, width)
    limit = 0
    if len(lane) > 1:
        if window and curve.reaches(round(WARN_AT * window)):
            limit = round(WARN_AT * window)
        yield (*curve.bars(_CURVE_HEIGHT, colour, limit), *curve.axis(curve.marked(event_marks(lane))))
    yield _source_table(lane, load, width, colour)
    yield _step_table(lane, bills, width)
    yield event_lines(lane, width)
    window_lines = _window_lines(lane[-1], window, limit > 0, width) if window else ()
    cache = (*cache_lines(lane, width), *miss_lines(lane, width))
    yield (*window_lines, *cost_lines("Cost    ", lane, bills, width), *cache)
    yield carried_lines(load, bills, width)
    yield overlap_lines(lane, width)


def _window_lines(step: Step, window: int, limit_is_drawn: bool, width: int) -> Iterator[Text]:
    """How full the window is at a step, and how many more steps would fit if nobody makes room."""
    text = f"{percent(step.total / window)} of {window:,}"
    keeper = known_keeper(step)
    if not keeper and (left := steps_left(step, window)) is not None:
        text += f"; {counted(left, 'step')} left at this growth"
    text += f". ┄ marks {WARN_AT:.0%}." if limit_is_drawn else "."
    if keeper:
        text += f" {keeper}"
    if (known := window_for(step)) and known.compacted_at:
        text += f" This window is assumed, since the run compacted itself at {known.compacted_at:,} tokens."
    elif known and known.alternative:
        text += f" This window is assumed: the model also runs with {known.alternative:,}."
    return hanging(Text("Window  ", "bold"), text, width)


def _source_table(lane: Sequence[Step], load: Load, width: int, colour: bool) -> Iterator[Text]:
    """A table of each source's tokens, share and cost. The rows are in the order of the curve's layers."""
    has_prices = any(load.costs.values())
    other_columns_width = 58 if has_prices else 48
    sampled = Curve(lane, min(width - other_columns_width, 55)).shown
    rows: list[list[Text | str]] = []
    for source in reversed(Source):
        series = [step.sources.get(source, 0) for step in lane]
        if any(series):
            spark = sparkline([step.sources.get(source, 0) for step in sampled], source)
            figures = (f"{tokens:,}" for tokens in (series[0], max(series), series[-1]))
            share = f"{series[-1] / max(1, lane[-1].total):.0%}"
            cost = [dollars(load.costs[source])] if has_prices else []
            rows.append([swatch(source, colour), spark, *figures, share, *cost])
    tail = ["share", "cost"] if has_prices else ["share"]
    if len(lane) == 1:
        return table(("source", "tokens", *tail), ([row[0], *row[4:]] for row in rows), right=range(1, 4))
    return table(("source", "curve", "first", "peak", "last", *tail), rows, right=range(2, 7))


def _step_table(lane: Sequence[Step], bills: Bills, width: int) -> Iterator[Text]:
    """A table of the lane's first and last steps and those that changed most, without its empty columns."""
    by_interest = sorted(lane, key=lambda step: (step not in (lane[0], lane[-1]), -abs(_growth(step))))
    shown = sorted(by_interest[:_MAX_STEP_ROWS], key=lambda step: step.number)
    is_cacheable = any(step.total >= SHORTEST_CACHED for step in lane)
    reuses = [reuse_at(step) if is_cacheable else None for step in shown]
    columns = {
        "step": [str(step.number) for step in shown],
        "tokens": [total_of(step) for step in shown],
        "change": [f"{_growth(step):+,}" if step.previous else "" for step in shown],
        "reusable": [f"{reuse.reusable:,}" if reuse else "" for reuse in reuses],
        "cached": [f"{step.answer.usage.cached:,}" if step.answer.usage else "" for step in shown],
        "cost": [dollars(bill.total) if bill else "" for bill in map(bills.get, shown)],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    room = width - sum(max(map(len, (title, *cells))) + 2 for title, cells in columns.items())
    rows = zip(*columns.values(), (_largest_changes(step, room) for step in shown), strict=True)
    yield from table([*columns, "mostly"], rows, right=range(len(columns)))
    if len(shown) < len(lane):
        note = f"The {len(shown)} steps of {len(lane):,} that changed most. --format json has all."
        yield Text(note, "dim")


def _growth(step: Step) -> int:
    """The change in tokens since the previous step, or 0 for the first of a lane."""
    return step.total - step.previous.total if step.previous else 0


def _largest_changes(step: Step, width: int) -> Text:
    """Up to three sources that changed most at a step, such as "tool_results +900, history +120".

    For the first step of a lane they are its largest sources. One at or under a tenth of the top is left out.
    """
    before = step.previous.sources if step.previous else {}
    changes = {source: step.sources.get(source, 0) - before.get(source, 0) for source in Source}
    largest = max(map(abs, changes.values()))
    line = Text()
    for source in sorted(changes, key=lambda source: -abs(changes[source]))[:3]:
        figure = f" {changes[source]:+,}" if step.previous else f" {changes[source]:,}"
        if abs(changes[source]) * 10 > largest and len(line) + len(source + figure) + 2 <= width:
            line.append(", " if line else "").append(source_label(source)).append(figure)
    return line

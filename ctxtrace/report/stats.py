"""The report of `stats`: a few groups of runs as columns, or many as rows, and the largest shift."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxtrace.model import Json, Source
from ctxtrace.report.curve import short_count
from ctxtrace.report.style import fit, hanging, on_one_line, percent, source_label, table, wrapped
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.store.find import trace_index
from ctxtrace.traces.filters import label_text
from ctxtrace.traces.many.read import ref_of
from ctxtrace.workflows.stats import Stats
from ctxtrace.workflows.stats.figures import TEXT_SOURCES, Figures, Group, Shift, Spending, largest_shift

_NONE = "-"
"""The cell for a figure that a group does not have."""
_MAX_MEANS = 8
_MAX_SPENDERS = 7
"""How many lanes or causes are listed under one heading. There are no more causes than this."""


class _Measure(NamedTuple):
    """One figure, such as the cost, formatted for every group."""

    label: Text
    cells: list[str]
    """One for each group."""


_Topics = dict[str, list[_Measure]]
"""The measures under each heading. The first heading is empty."""


def stats_json(stats: Stats) -> Json:
    """Each group's figures and the largest shift between groups, as JSON."""
    shift = largest_shift(stats.groups)
    return {
        "by": stats.by,
        "groups": list(map(_group_json, stats.groups)),
        "shift": shift and _shift_json(shift),
        "skipped": stats.skipped,
    }


def _group_json(group: Group) -> Json:
    figures = group.figures
    return {
        "name": None if group.value is None else label_text(group.value),
        "traces": figures.traces,
        "steps": figures.steps,
        "shares": figures.shares,
        "tokens": {source: figures.tokens[source] for source in Source if figures.tokens[source]},
        "peak_window_share": figures.peak,
        "cache_hit_rate": figures.hit_rate,
        "cost": round(figures.cost, 9) if figures.priced else None,
        "unpriced_steps": figures.steps - figures.priced,
        "lanes": _spendings_json(figures.lanes),
        "cache_misses": {
            "by_cause": _spendings_json(figures.misses_by_cause),
            "by_lane": _spendings_json(figures.misses_by_lane),
        },
        "findings": dict(sorted(figures.findings.items())),
        "flagged": dict(sorted(figures.flagged.items())),
        "accepted": dict(sorted(figures.accepted.items())),
        "means": figures.means,
    }


def _spendings_json(spendings: Mapping[str, Spending]) -> Json:
    return {
        name: {
            "steps": each.steps,
            "tokens": each.tokens,
            "cost": round(each.cost, 9) if each.priced else None,
            "unpriced_steps": each.steps - each.priced,
        }
        for name, each in sorted(spendings.items())
    }


def _shift_json(shift: Shift) -> Json:
    index = trace_index()
    return {
        "source": shift.source,
        "groups": [label_text(shift.before.value), label_text(shift.after.value)],
        "shares": shift.shares,
        "traces": [
            {"id": place.id, "group": label_text(group.value), "share": share, "ref": ref_of(place, index)[0]}
            for group, (share, place) in shift.examples
        ],
    }


def stats_lines(stats: Stats, width: int) -> Iterator[Text]:
    """The groups' figures, side by side if that fits and else one group to a row, then the largest shift."""
    groups = [group.figures for group in stats.groups]
    names = [_name(group, width) for group in stats.groups]
    key = fit(stats.by, width // 4)
    topics = {
        "": [*_overview(groups), *_means(groups, stats.by)],
        "share of the text, and tokens a step": list(_sources(groups)),
        **_spending_topics(groups),
        "traces with a warning or an error": list(_flagged(groups)),
    }
    topics = {title: measures for title, measures in topics.items() if measures}
    lines = list(_side_by_side(key, names, topics)) if len(names) < width // 8 else []
    if lines and all(line.cell_len <= width for line in lines):
        yield from lines
    else:
        yield from _one_to_a_row(key, names, topics, width)
    if shift := largest_shift(stats.groups):
        yield from _shift_lines(shift, width)
    elif sum(group.value is not None for group in stats.groups) > 1:
        yield from wrapped("No source's share moves by a point from one group to the next.", width)
    if stats.skipped:
        yield Text(f"Skipped, as reported: {len(stats.skipped):,} that could not be read.", "dim")


def _name(group: Group, width: int) -> str:
    """A group's name for a table. A long one is cut in the middle: names often differ only at the end."""
    name = "(none)" if group.value is None else fit(label_text(group.value), 500) or '""'
    room = width * 2 // 5
    return name if cell_len(name) <= room else fit(name, room - cell_len(name[-6:])) + name[-6:]


def _overview(groups: Sequence[Figures]) -> Iterator[_Measure]:
    """The counts, window use, cache hits, cost and accepted findings. One that no group has is left out."""
    measures = {
        "traces": [f"{each.traces:,}" for each in groups],
        "steps": [f"{each.steps:,}" for each in groups],
        "tokens/step": [f"{each.tokens.total() / each.steps:,.0f}" for each in groups],
        "peak window": [_percent(each.peak) for each in groups],
        "cache hits": [_percent(each.hit_rate) for each in groups],
        "cost": [_cost(each) for each in groups],
        "cost/trace": [_cost(each, each.traces) for each in groups],
        "accepted": [f"{each.accepted.total():,}" if each.accepted else _NONE for each in groups],
    }
    return (_Measure(Text(label), cells) for label, cells in measures.items() if set(cells) != {_NONE})


def _cost(figures: Figures | Spending, divisor: int = 1) -> str:
    """The cost of some steps over `divisor`. A "+" follows it if some steps have no price."""
    if not figures.priced:
        return _NONE
    return dollars(figures.cost / divisor) + ("+" if figures.priced < figures.steps else "")


def _means(groups: Sequence[Figures], by: str) -> Iterator[_Measure]:
    """The mean of each numeric `meta` value, except the one that the runs are grouped `by`."""
    means = [each.means for each in groups]
    for key in sorted({key for each in means for key in each} - {by})[:_MAX_MEANS]:
        values = [each.get(key) for each in means]
        largest = max(abs(value or 0) for value in values)
        form = ".3g"
        if 0.1 <= largest < 1e12:
            form = ".2f" if largest < 1000 else ",.0f"
        cells = [_NONE if value is None else format(value, form) for value in values]
        yield _Measure(Text(f"mean {fit(key, 16)}"), cells)


def _sources(groups: Sequence[Figures]) -> Iterator[_Measure]:
    """Each source's share of the text and its tokens in the mean step, the largest source first."""
    sizes = {
        source: [short_count(round(each.tokens[source] / each.steps)) for each in groups]
        for source in TEXT_SOURCES
    }
    room = max(len(size) for column in sizes.values() for size in column)
    shares = [each.shares for each in groups]
    for source in sorted(TEXT_SOURCES, key=lambda source: -sum(each.get(source, 0) for each in shares)):
        cells = [
            f"{_percent(each[source])} {size:>{room}}" if source in each else _NONE
            for each, size in zip(shares, sizes[source], strict=True)
        ]
        if set(cells) != {_NONE}:
            yield _Measure(source_label(source), cells)


def _spending_topics(groups: Sequence[Figures]) -> _Topics:
    """The cache misses by cause. If there are several lanes, also their cost and their misses."""
    topics = {"cache misses by cause, and extra cost": _spenders([each.misses_by_cause for each in groups])}
    if len({lane for each in groups for lane in each.lanes}) > 1:
        topics["cache misses by lane, and extra cost"] = _spenders([each.misses_by_lane for each in groups])
        if any(each.priced for each in groups):
            topics["steps by lane, and cost"] = _spenders([each.lanes for each in groups])
    return topics


def _spenders(groups: Sequence[Mapping[str, Spending]]) -> list[_Measure]:
    """The steps and the cost under each name, the dearest first. The rest of a long list is summed."""
    totals: defaultdict[str, Spending] = defaultdict(Spending)
    for each in groups:
        for name, spending in each.items():
            totals[name].add(spending)
    names = sorted(totals, key=lambda name: (-totals[name].cost, -totals[name].tokens, name))
    rows = [(fit(name, 24), [name]) for name in names[:_MAX_SPENDERS]]
    if rest := names[_MAX_SPENDERS:]:
        rows.append((f"{len(rest):,} more", rest))
    sums = [[_summed(each, members) for each in groups] for _, members in rows]
    room = max((len(_cost(each)) for row in sums for each in row), default=0)
    return [
        _Measure(
            Text(label), [f"{each.steps:,} {_cost(each):>{room}}" if each.steps else _NONE for each in row]
        )
        for (label, _), row in zip(rows, sums, strict=True)
    ]


def _summed(spendings: Mapping[str, Spending], names: Sequence[str]) -> Spending:
    """The sum of the spendings that have these names."""
    total = Spending()
    for name in names:
        total.add(spendings.get(name, Spending()))
    return total


def _flagged(groups: Sequence[Figures]) -> Iterator[_Measure]:
    """For each rule, the number of traces with a warning or an error. The most common rule is first."""
    rules = {rule for each in groups for rule in each.flagged}
    for rule in sorted(rules, key=lambda rule: (-sum(each.flagged[rule] for each in groups), rule)):
        cells = [f"{each.flagged[rule]:,}" if each.flagged[rule] else _NONE for each in groups]
        yield _Measure(Text(rule), cells)


def _percent(share: float | None) -> str:
    return _NONE if share is None else percent(share)


def _side_by_side(key: str, names: list[str], topics: _Topics) -> Iterator[Text]:
    """One table with a column for each group. `key` is what the runs are grouped by."""
    rows: list[list[Text | str]] = [[label, *cells] for each in topics.values() for label, cells in each]
    lines = table([key, *names], rows, right=range(1, len(names) + 1))
    head = next(lines)
    for title, measures in topics.items():
        yield Text(title.capitalize(), "bold") if title else head
        yield from (next(lines) for _ in measures)
        yield Text()


def _one_to_a_row(key: str, names: list[str], topics: _Topics, width: int) -> Iterator[Text]:
    """A table for each topic, with a row for each group. Columns that do not fit go in a further table."""
    room = width - max(map(cell_len, (key, *names)))
    for title, measures in topics.items():
        if title:
            yield Text(title.capitalize(), "bold")
        tables: list[list[_Measure]] = []
        used = room
        for measure in measures:
            needed = 2 + max(measure.label.cell_len, *map(len, measure.cells))
            if used + needed > room:
                tables.append([])
                used = 0
            tables[-1].append(measure)
            used += needed
        for columns in tables:
            rows = zip(names, *(each.cells for each in columns), strict=True)
            shown = (row for row in rows if set(row[1:]) != {_NONE})
            head = [key, *(measure.label.plain for measure in columns)]
            yield from table(head, shown, right=range(1, len(head)))
            yield Text()


def _shift_lines(shift: Shift, width: int) -> Iterator[Text]:
    """The source whose share moved most, example traces from both groups, and a `diff` command for two."""
    before, after = map(_percent, shift.shares)
    text = f"{shift.source} {before} -> {after} in {_name(shift.after, width)}"
    text += " ({:,.0f} -> {:,.0f} tokens a step)".format(*shift.tokens)
    yield from hanging(Text("Largest shift: ", "bold"), text, width)
    index = trace_index()
    room = max(cell_len(_name(group, width)) for group in (shift.before, shift.after))
    refs = []
    for group, (share, place) in shift.examples:
        ref, is_exact = ref_of(place, index)
        typed = on_one_line(shlex.quote(ref or ""))
        refs.append(typed if is_exact else None)
        within = f" in {typed}" if ref else ""
        where = typed if is_exact else fit(place.id, 60) + within
        name = Text(_name(group, width), "dim")
        name.align("left", room)
        # The reference is never cut to the width, so that it can be pasted.
        yield Text.assemble("  ", name, f"  {_percent(share):>4}  {where}")
    if refs[0] and refs[1]:
        yield Text.assemble(("Compare: ", "dim"), f"ctxtrace diff {refs[0]} {refs[1]}")

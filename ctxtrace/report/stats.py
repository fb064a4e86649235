"""`stats`: a few groups side by side, or many one to a row."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxtrace.model import Json, Source
from ctxtrace.report.curve import short
from ctxtrace.report.style import fit, hanging, source_label, table, visible, wrap
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.store.find import trace_index
from ctxtrace.traces.many.read import ref_of
from ctxtrace.workflows.stats import Stats
from ctxtrace.workflows.stats.figures import TEXT, Figures, Group, Shift, largest_shift
from ctxtrace.workflows.stats.labels import spelled

_NONE = "-"
_MOST_MEANS = 8


class _Measure(NamedTuple):
    label: Text
    cells: list[str]
    """One for each group."""


def stats_json(stats: Stats) -> Json:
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
        "name": None if group.value is None else spelled(group.value),
        "traces": figures.traces,
        "steps": figures.steps,
        "shares": figures.shares,
        "tokens": {source: figures.tokens[source] for source in Source if figures.tokens[source]},
        "peak_window_share": figures.peak,
        "cache_hit_rate": figures.hit_rate,
        "cost": round(figures.cost, 9) if figures.priced else None,
        "unpriced_steps": figures.steps - figures.priced,
        "findings": dict(sorted(figures.findings.items())),
        "flagged": dict(sorted(figures.flagged.items())),
        "means": figures.means,
    }


def _shift_json(shift: Shift) -> Json:
    index = trace_index()
    return {
        "source": shift.source,
        "groups": [spelled(shift.before.value), spelled(shift.after.value)],
        "shares": shift.shares,
        "traces": [
            {"id": place.id, "group": spelled(group.value), "share": share, "ref": ref_of(place, index)[0]}
            for group, (share, place) in shift.examples
        ],
    }


def stats_lines(stats: Stats, width: int) -> Iterator[Text]:
    every = [group.figures for group in stats.groups]
    names = [_name(group, width) for group in stats.groups]
    key = fit(stats.by, width // 4)
    sections = {
        "": [*_overview(every), *_means(every, stats.by)],
        "share of the text, and tokens a step": list(_sources(every)),
        "traces with a warning or an error": list(_flagged(every)),
    }
    sections = {title: measures for title, measures in sections.items() if measures}
    lines = list(_side_by_side(key, names, sections)) if len(names) < width // 8 else []
    if lines and all(line.cell_len <= width for line in lines):
        yield from lines
    else:
        yield from _one_to_a_row(key, names, sections, width)
    if shift := largest_shift(stats.groups):
        yield from _shift_lines(shift, width)
    elif sum(group.value is not None for group in stats.groups) > 1:
        yield from map(Text, wrap("No source's share moves by a point from one group to the next.", width))
    if stats.skipped:
        yield Text(f"Skipped, as reported: {len(stats.skipped):,} that could not be read.", "dim")


def _name(group: Group, width: int) -> str:
    """Long names often differ only at the end."""
    name, room = "(none)" if group.value is None else fit(spelled(group.value), 500) or '""', width * 2 // 5
    return name if cell_len(name) <= room else fit(name, room - cell_len(name[-6:])) + name[-6:]


def _overview(every: Sequence[Figures]) -> Iterator[_Measure]:
    measures = {
        "traces": [f"{each.traces:,}" for each in every],
        "steps": [f"{each.steps:,}" for each in every],
        "tokens/step": [f"{each.tokens.total() / each.steps:,.0f}" for each in every],
        "peak window": [_percent(each.peak) for each in every],
        "cache hits": [_percent(each.hit_rate) for each in every],
        "cost": [_cost(each, 1) for each in every],
        "cost/trace": [_cost(each, each.traces) for each in every],
    }
    return (_Measure(Text(label), cells) for label, cells in measures.items() if set(cells) != {_NONE})


def _cost(figures: Figures, among: int) -> str:
    return dollars(figures.cost / among) + "+" * (figures.priced < figures.steps) if figures.priced else _NONE


def _means(every: Sequence[Figures], by: str) -> Iterator[_Measure]:
    means = [each.means for each in every]
    for key in sorted({key for each in means for key in each} - {by})[:_MOST_MEANS]:
        values = [each.get(key) for each in means]
        largest = max(abs(value or 0) for value in values)
        form = ",.0f" if 1000 <= largest < 1e12 else ".2f" if 0.1 <= largest < 1000 else ".3g"
        cells = [_NONE if value is None else format(value, form) for value in values]
        yield _Measure(Text(f"mean {fit(key, 16)}"), cells)


def _sources(every: Sequence[Figures]) -> Iterator[_Measure]:
    sizes = {source: [short(round(each.tokens[source] / each.steps)) for each in every] for source in TEXT}
    room = max(len(size) for column in sizes.values() for size in column)
    shares = [each.shares for each in every]
    for source in sorted(TEXT, key=lambda source: -sum(each.get(source, 0) for each in shares)):
        cells = [
            f"{_percent(each[source])} {size:>{room}}" if source in each else _NONE
            for each, size in zip(shares, sizes[source], strict=True)
        ]
        if set(cells) != {_NONE}:
            yield _Measure(source_label(source), cells)


def _flagged(every: Sequence[Figures]) -> Iterator[_Measure]:
    rules = {rule for each in every for rule in each.flagged}
    for rule in sorted(rules, key=lambda rule: (-sum(each.flagged[rule] for each in every), rule)):
        yield _Measure(
            Text(rule), [f"{each.flagged[rule]:,}" if each.flagged[rule] else _NONE for each in every]
        )


def _percent(share: float | None) -> str:
    return _NONE if share is None else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def _side_by_side(key: str, names: list[str], sections: dict[str, list[_Measure]]) -> Iterator[Text]:
    rows: list[list[Text | str]] = [[label, *cells] for each in sections.values() for label, cells in each]
    lines = table([key, *names], rows, right=range(1, len(names) + 1))
    head = next(lines)
    for title, measures in sections.items():
        yield Text(title.capitalize(), "bold") if title else head
        yield from (next(lines) for _ in measures)
        yield Text()


def _one_to_a_row(
    key: str, names: list[str], sections: dict[str, list[_Measure]], width: int
) -> Iterator[Text]:
    """A section that is too wide goes on in a further table."""
    room = width - max(map(cell_len, (key, *names)))
    for title, measures in sections.items():
        yield from [Text(title.capitalize(), "bold")] * bool(title)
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
            yield from table(
                [key, *(c.label.plain for c in columns)], shown, right=range(1, len(columns) + 1)
            )
            yield Text()


def _shift_lines(shift: Shift, width: int) -> Iterator[Text]:
    before, after = map(_percent, shift.shares)
    text = f"{shift.source} {before} -> {after} in {_name(shift.after, width)}"
    text += " ({:,.0f} -> {:,.0f} tokens a step)".format(*shift.tokens)
    yield from hanging(Text("Largest shift: ", "bold"), text, width)
    index = trace_index()
    room = max(cell_len(_name(group, width)) for group in (shift.before, shift.after))
    refs = []
    for group, (share, place) in shift.examples:
        ref, is_exact = ref_of(place, index)
        typed = visible(shlex.quote(ref or "")).replace("\n", "\\n")
        refs.append(typed if is_exact else None)
        where = typed if is_exact else fit(place.id, 60) + f" in {typed}" * bool(ref)
        name = Text(_name(group, width), "dim")
        name.align("left", room)
        yield Text.assemble(
            "  ", name, f"  {_percent(share):>4}  {where}"
        )  # never cut: it is there to be pasted
    if refs[0] and refs[1]:
        yield Text.assemble(("Compare: ", "dim"), f"ctxtrace diff {refs[0]} {refs[1]}")

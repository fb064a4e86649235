"""Where two runs part, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Prefix
from rich.text import Text

from ctxtrace.analysis.diff.divergence import Parting, Point
from ctxtrace.analysis.diff.missing import MissingText
from ctxtrace.model import Block, Json, Source
from ctxtrace.report.style import counted, fit, hanging

_FIRSTS = {
    "context": "the contexts first differ",
    "reply": "the model first replies differently",
    "call": "the model first acts differently",
}
_MOST_LACKS = 3
_LONGEST_JSON = 2_000


def parting_json(parting: Parting) -> dict[str, Json]:
    points = [
        {
            "first": point.firsts,
            "steps": [step and step.number for step in (point.before, point.after)],
            "lacks": list(map(_lack_json, point.lacks)),
        }
        for point in parting.points
    ]
    return {"traces": parting.traces, "points": points}


def _lack_json(lack: MissingText) -> dict[str, Json]:
    return {
        "source": lack.section.source,
        "section": lack.section.name,
        "text": None if lack.whole else lack.text[:_LONGEST_JSON],
        "binding": lack.binding,
        "instead": lack.instead[:_LONGEST_JSON] or None,
        "cause": lack.cause or None,
    }


def parting_lines(parting: Parting, width: int) -> Iterator[Text]:
    names = [fit(name or "", width // 4) for name in parting.traces]
    if names[0] == names[1]:
        names = ["A", "B"]
    for point in parting.points:
        yield from hanging(Text(), _heading(point, names), width, "bold")
        for sign, colour, act, other in zip(
            "-+", ("red", "green"), point.acts, point.acts[::-1], strict=True
        ):
            if act:
                yield Text(f"  {sign} {fit(_spelt(act, other), width - 4)}", colour)
        if point.lacks:
            yield from hanging(Text("  "), f"{names[1]} lacks what {names[0]} held there:", width)
        elif point.before and point.after:
            yield from hanging(
                Text("  "), _without_lacks(point, names[1], point is parting.points[0]), width, "dim"
            )
        for lack in point.lacks[:_MOST_LACKS]:
            yield from _lack_lines(lack, width)
        if len(point.lacks) > _MOST_LACKS:
            yield Text(f"    … and {len(point.lacks) - _MOST_LACKS:,} more", "dim")


def _heading(point: Point, names: list[str]) -> str:
    before, after = point.before, point.after
    if before and after:
        numbers = str(before.number) + f" → {after.number}" * (before.number != after.number)
        return f"At step {numbers} {', and '.join(_FIRSTS[first] for first in point.firsts)}."
    step = before or after
    assert step
    return f"Only {names[not before]} has its step {step.number}, in lane {fit(step.lane, 40)}."


def _spelt(act: Sequence[Block], other: Sequence[Block]) -> str:
    """The calls that the other run does not make, or else the words, from near their first difference."""
    ours, theirs = ([block for block in side if block.source is Source.TOOL_CALLS] for side in (act, other))
    if ours:
        shared = {block.key for block in theirs}
        calls = [block for block in ours if block.key not in shared] or ours
        label, text = (
            f"calls {calls[0].name} ",
            ", ".join([calls[0].text, *(f"{c.name} {c.text}" for c in calls[1:])]),
        )
        rival = next((block.text for block in theirs if block.name == calls[0].name), "")
    else:
        label, text, rival = "says ", *(" ".join(block.text for block in side) for side in (act, other))
    same = Prefix.similarity(text, rival)
    return label + (text if same < 30 or text == rival else f"…{text[same - 20 :]}")


def _without_lacks(point: Point, name: str, is_first: bool) -> str:
    if not point.changes:
        return "No section that was compared differs there."
    kinds = Counter(f"{change.source} {change.kind}" for change in point.changes)
    tally = ", ".join(list(kinds)[:4]) + ", …" * (len(kinds) > 4)
    return f"{name} lacks nothing{'' if is_first else ' more'} there ({tally})."


def _lack_lines(lack: MissingText, width: int) -> Iterator[Text]:
    section, indent = lack.section, Text("      ")
    name = fit(section.name, 40)
    place = name if name.startswith(section.source) else f"{section.source} ({name})"
    words = f'"{fit(lack.text, (width - 8) * (1 if lack.whole else 2))}"'
    yield from hanging(Text("    • "), words, width, "bold red" if lack.binding else "")
    if lack.instead:
        yield from hanging(indent, f'instead: "{fit(lack.instead, 2 * width - 30)}"', width)
    where = f"all of {place}, {counted(section.tokens, 'token')}" if lack.whole else f"in {place}"
    yield from hanging(indent, where + f"; lost in {lack.cause}" * bool(lack.cause), width, "dim")

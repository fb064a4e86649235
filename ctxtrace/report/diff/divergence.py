"""The part of `diff` that shows where two runs first diverge, and what the second run lacks there."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Prefix
from rich.text import Text

from ctxtrace.analysis.diff.divergence import Divergence, Point
from ctxtrace.analysis.diff.missing import MissingText
from ctxtrace.model import Block, Json, Source
from ctxtrace.report.style import counted, fit, hanging, wrapped

_FIRST_PHRASES = {
    "context": "the contexts first differ",
    "reply": "the model first replies differently",
    "call": "the model first acts differently",
}
_MAX_LACKS = 3
_LONG_START, _START_KEPT = 30, 20
"""Characters. A start that two replies share is cut, if it is this long, to its last few."""
_MAX_JSON_TEXT = 2_000
"""Characters of a missing text that the JSON holds."""


def parting_json(parting: Divergence) -> dict[str, Json]:
    """The points at which two runs first differ, as JSON."""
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
        "text": None if lack.whole else lack.text[:_MAX_JSON_TEXT],
        "binding": lack.binding,
        "instead": lack.instead[:_MAX_JSON_TEXT] or None,
        "cause": lack.cause or None,
    }


def parting_lines(parting: Divergence, width: int) -> Iterator[Text]:
    """For each point where two runs first differ: what the model did in each, and what the second lacks."""
    names = [fit(name or "", width // 4) for name in parting.traces]
    if names[0] == names[1]:
        names = ["A", "B"]
    for point in parting.points:
        yield from wrapped(_heading(point, names), width, "bold")
        old, new = point.acts
        for sign, colour, act, other in (("-", "red", old, new), ("+", "green", new, old)):
            if act:
                yield Text(f"  {sign} {fit(_describe_act(act, other), width - 4)}", colour)
        if point.lacks:
            yield from hanging(Text("  "), f"{names[1]} lacks what {names[0]} held there:", width)
        elif point.before and point.after:
            note = _no_lacks_note(point, names[1], is_first=point is parting.points[0])
            yield from hanging(Text("  "), note, width, "dim")
        for lack in point.lacks[:_MAX_LACKS]:
            yield from _lack_lines(lack, width)
        if len(point.lacks) > _MAX_LACKS:
            yield Text(f"    … and {len(point.lacks) - _MAX_LACKS:,} more", "dim")


def _heading(point: Point, names: list[str]) -> str:
    """A sentence on what first differs at a point, or on which run alone has the step."""
    before, after = point.before, point.after
    if before and after:
        numbers = before.number if before.number == after.number else f"{before.number} → {after.number}"
        return f"At step {numbers} {', and '.join(_FIRST_PHRASES[first] for first in point.firsts)}."
    step = before or after
    assert step
    return f"Only {names[0 if before else 1]} has its step {step.number}, in lane {fit(step.lane, 40)}."


def _describe_act(act: Sequence[Block], other: Sequence[Block]) -> str:
    """What the model did in one run, such as 'calls search {"q": "refund"}' or "says Hello".

    Calls that the `other` run makes too are left out, unless they are all. So is a long shared start.
    """
    ours, theirs = ([block for block in side if block.source is Source.TOOL_CALLS] for side in (act, other))
    if ours:
        their_keys = {block.key for block in theirs}
        first, *rest = [block for block in ours if block.key not in their_keys] or ours
        label = f"calls {first.name} "
        text = ", ".join([first.text, *(f"{call.name} {call.text}" for call in rest)])
        other_text = next((block.text for block in theirs if block.name == first.name), "")
    else:
        label = "says "
        text, other_text = (" ".join(block.text for block in side) for side in (act, other))
    shared = Prefix.similarity(text, other_text)
    if shared >= _LONG_START and text != other_text:
        text = f"…{text[shared - _START_KEPT :]}"
    return label + text


def _no_lacks_note(point: Point, name: str, is_first: bool) -> str:
    """The sentence for a point at which the run `name` lacks nothing, with the kinds of change there."""
    if not point.changes:
        return "No section that was compared differs there."
    kinds = list(dict.fromkeys(f"{change.source} {change.kind}" for change in point.changes))
    tally = ", ".join(kinds if len(kinds) <= 4 else [*kinds[:4], "…"])
    return f"{name} lacks nothing{'' if is_first else ' more'} there ({tally})."


def _lack_lines(lack: MissingText, width: int) -> Iterator[Text]:
    """One missing text: a quote, what stands in its place, its section, and the event that removed it."""
    section, indent = lack.section, Text("      ")
    name = fit(section.name, 40)
    place = name if name.startswith(section.source) else f"{section.source} ({name})"
    words = f'"{fit(lack.text, (width - 8) * (1 if lack.whole else 2))}"'
    yield from hanging(Text("    • "), words, width, "bold red" if lack.binding else "")
    if lack.instead:
        yield from hanging(indent, f'instead: "{fit(lack.instead, 2 * width - 30)}"', width)
    where = f"all of {place}, {counted(section.tokens, 'token')}" if lack.whole else f"in {place}"
    yield from hanging(indent, f"{where}; lost in {lack.cause}" if lack.cause else where, width, "dim")

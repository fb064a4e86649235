"""How much of what was retrieved, and of what tools returned, the replies overlap."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.metrics.reply_overlap import MATERIAL, Overlap, Tally, overlaps, tally
from ctxtrace.model import Json, Source, Step, Trace
from ctxtrace.report.style import counted, fit, hanging, wrap

_NOUNS = {Source.RETRIEVAL: "passage", Source.TOOL_RESULTS: "tool result"}
_MOST_NAMED = 3


def overlap_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    tallies = {source: found for source in MATERIAL if any(found := tally(lane, source))} if lane else {}
    if tallies:
        yield from (
            Text(line, "dim") for line in wrap("Overlap with replies (a hint of use, not proof)", width)
        )
    for source, (touched, untouched) in tallies.items():
        idle = sum(untouched.values())
        said = f"{len(touched):,} of {counted(len(touched) + len(untouched), _NOUNS[source])}"
        if untouched:
            share = idle / max(1, idle + sum(touched.values()))
            said += f"; no reply touched ~{counted(idle, 'token')} ({share:.0%})"
        yield from hanging(Text("  "), said, width)
        heaviest = sorted(untouched, key=lambda block: -untouched[block])[:_MOST_NAMED]
        for block in heaviest if source is Source.RETRIEVAL else ():
            size = f"~{untouched[block]:,}".rjust(10)
            name = "" if block.whole or block.name == block.part else f"{block.name}: "
            yield Text.assemble(
                (f"{size}  ", "dim"), fit(name + block.text[: 8 * width], width - len(size) - 2)
            )


def overlap_json(trace: Trace) -> Json:
    """By lane and source. One with no known reply is left out."""
    return [
        {"lane": name, "source": source, **_tally_json(found)}
        for name, lane in trace.lanes.items()
        for source in MATERIAL
        if any(found := tally(lane, source))
    ]


def overlap_notes(step: Step) -> dict[int, str]:
    """What the step's reply shares with a section, by its block's key."""
    found = overlaps(step.trace).get(step, {})
    return {key: overlap_note(overlap) for key, overlap in found.items()}


def overlap_note(overlap: Overlap) -> str:
    return "overlaps the reply ({}): {}".format(*overlap)


def _tally_json(found: Tally) -> dict[str, int]:
    return {
        "touched": len(found.touched),
        "touched_tokens": sum(found.touched.values()),
        "untouched": len(found.untouched),
        "untouched_tokens": sum(found.untouched.values()),
    }

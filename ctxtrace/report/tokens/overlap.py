"""The overlap part of `tokens`: how many passages and tool results share words with a reply."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.metrics.reply_overlap import MATERIAL, Overlap, Tally, overlaps, tally
from ctxtrace.model import Json, Source, Step, Trace
from ctxtrace.report.style import counted, fit, hanging, wrapped

_NOUNS = {Source.RETRIEVAL: "passage", Source.TOOL_RESULTS: "tool result"}
_MAX_PASSAGES_NAMED = 3


def overlap_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """How many passages and tool results the replies overlap, and the largest passages that none does."""
    tallies = _tallies(lane) if lane else {}
    if tallies:
        yield from wrapped("Overlap with replies (a hint of use, not proof)", width, "dim")
    for source, (touched, untouched) in tallies.items():
        idle = sum(untouched.values())
        text = f"{len(touched):,} of {counted(len(touched) + len(untouched), _NOUNS[source])}"
        if untouched:
            share = idle / max(1, idle + sum(touched.values()))
            text += f"; no reply touched ~{counted(idle, 'token')} ({share:.0%})"
        yield from hanging(Text("  "), text, width)
        if source is Source.RETRIEVAL:
            for block in sorted(untouched, key=lambda block: -untouched[block])[:_MAX_PASSAGES_NAMED]:
                size = f"~{untouched[block]:,}".rjust(10) + "  "
                name = "" if block.whole or block.name == block.part else f"{block.name}: "
                yield Text.assemble((size, "dim"), fit(name + block.text[: 8 * width], width - len(size)))


def overlap_json(trace: Trace) -> Json:
    """The overlap counts of each lane and source, as JSON. One with no known reply is left out."""
    return [
        {"lane": name, "source": source, **_tally_json(counts)}
        for name, lane in trace.lanes.items()
        for source, counts in _tallies(lane).items()
    ]


def overlap_notes(step: Step) -> dict[int, str]:
    """A note for each section that the step's reply overlaps, by the key of its block."""
    by_key = overlaps(step.trace).get(step, {})
    return {key: overlap_note(overlap) for key, overlap in by_key.items()}


def overlap_note(overlap: Overlap) -> str:
    """A note on how a section overlaps the reply (a citation, a quote or terms), with the evidence."""
    return "overlaps the reply ({}): {}".format(*overlap)


def _tallies(lane: Sequence[Step]) -> dict[Source, Tally]:
    """The tallies of a lane's passages and tool results, without those that are empty."""
    return {source: counts for source in MATERIAL if any(counts := tally(lane, source))}


def _tally_json(counts: Tally) -> dict[str, int]:
    return {
        "touched": len(counts.touched),
        "touched_tokens": sum(counts.touched.values()),
        "untouched": len(counts.untouched),
        "untouched_tokens": sum(counts.untouched.values()),
    }

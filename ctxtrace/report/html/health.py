"""The page's data on health: the checklist, the findings, and the goals and constraints."""

from ctxtrace.checks import RULES, Health, lacks_text
from ctxtrace.checks.accepted import AcceptedFinding
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Json, Trace
from ctxtrace.report.check import VERDICT_LOOKS, checklist, tally
from ctxtrace.report.check.evidence import place_of_finding
from ctxtrace.report.check.explain import STATUS_LOOKS, followed_json
from ctxtrace.report.html.contents import readable
from ctxtrace.report.style import consecutive_ranges


def health_data(health: Health) -> dict[str, Json]:
    """The health members of the page's data.

    A finding's "spells" are the [first, last] ranges of positions in its lane at which it holds. If other
    lanes have the same fault, its "repeats" give the first step, the message and the spells in each.
    """
    steps = health.trace.steps
    spells: dict[Finding, list[tuple[int, int]]] = {}
    for lane in health.trace.lanes.values():
        positions: dict[Finding, list[int]] = {}
        for position, step in enumerate(lane):
            for finding in health.findings_at([step]):
                positions.setdefault(finding, []).append(position)
        spells |= {finding: consecutive_ranges(positions[finding]) for finding in positions}
    return {
        "tally": tally(health.findings, health.accepted).plain,
        "lacks_text": lacks_text(health.trace),
        "checklist": [
            {"rule": rule, "question": RULES[rule].question, "verdict": verdict, "note": note}
            for rule, verdict, note in checklist(health, steps)
        ],
        "findings": [
            finding.as_json() | _whereabouts(finding, spells) | _evidence(finding, health.trace)
            for finding in health.findings
        ],
        "accepted": [_accepted(finding, health.trace) for finding in health.accepted],
        "followed": followed_json(health, steps),
        "marks": {state: mark for state, (mark, _) in (*STATUS_LOOKS.items(), *VERDICT_LOOKS.items())},
    }


def _accepted(finding: AcceptedFinding, trace: Trace) -> dict[str, Json]:
    """An accepted finding. A page without the trace's text has no reason either, since that may quote it."""
    return finding.as_json() | _evidence(finding, trace) | ({"reason": ""} if lacks_text(trace) else {})


def _whereabouts(finding: Finding, spells: dict[Finding, list[tuple[int, int]]]) -> dict[str, Json]:
    """A finding's "spells" and "repeats"."""
    first, *others = finding.by_lane or [finding]
    repeats = [{"step": other.step, "message": other.message, "spells": spells[other]} for other in others]
    return {"spells": spells[first], "repeats": repeats}


def _evidence(finding: Finding, trace: Trace) -> dict[str, Json]:
    """The index of the section that a finding is about, and the words to highlight.

    The index is None if the section is not in the context of the finding's step, as after a loss.
    """
    place, blocks = place_of_finding(finding, trace), trace.steps[finding.step - 1].blocks
    is_here = place.step == finding.step and place.block in blocks
    words = readable(place.words, place.block) if place.block else place.words
    return {"place": blocks.index(place.block) if is_here else None, "words": words}

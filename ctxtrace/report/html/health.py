"""The checklist, the findings, and the goals and constraints, for the page."""

from itertools import groupby

from ctxtrace.checks import RULES, Health, lacks_text
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Json, Trace
from ctxtrace.report.check import VERDICT_LOOKS, checklist, tally
from ctxtrace.report.check.evidence import place_of_finding
from ctxtrace.report.check.explain import STATUS_LOOKS, followed_json


def health_data(health: Health) -> dict[str, Json]:
    steps = health.trace.steps
    spells: dict[Finding, list[list[int]]] = {}
    for lane in health.trace.lanes.values():
        held: dict[Finding, list[int]] = {}
        for at, step in enumerate(lane):
            for finding in health.findings_at([step]):
                held.setdefault(finding, []).append(at)
        spells |= {finding: _spells(places) for finding, places in held.items()}
    return {
        "tally": tally(health.findings).plain,
        "lacks_text": lacks_text(health.trace),
        "checklist": [
            {"rule": rule, "question": RULES[rule].question, "verdict": verdict, "note": note}
            for rule, verdict, note in checklist(health, steps)
        ],
        "findings": [
            finding.as_json() | {"spells": spells[finding]} | _evidence(finding, health.trace)
            for finding in health.findings
        ],
        "followed": followed_json(health, steps),
        "marks": {state: mark for state, (mark, _) in (*STATUS_LOOKS.items(), *VERDICT_LOOKS.items())},
    }


def _spells(places: list[int]) -> list[list[int]]:
    """The first and the last of each unbroken stretch of places in a lane."""
    stretches = ([at for _, at in own] for _, own in groupby(enumerate(places), lambda x: x[1] - x[0]))
    return [[own[0], own[-1]] for own in stretches]


def _evidence(finding: Finding, trace: Trace) -> dict[str, Json]:
    """The place of the section that it speaks of, and the words to mark. A loss shows in the changes."""
    place, blocks = place_of_finding(finding, trace), trace.steps[finding.step - 1].blocks
    is_here = place.step == finding.step and place.block in blocks
    return {"place": blocks.index(place.block) if is_here else None, "words": place.words}

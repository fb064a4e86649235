"""All the data that the page shows, worked out here so that its script has only to draw."""

from collections.abc import Sequence

from ctxtrace.analysis.events import events_at
from ctxtrace.analysis.metrics.cache_misses import misses_in
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.section_cost import load_of
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.analysis.metrics.window import window_for
from ctxtrace.checks import check
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.events import EVENT_MARKS, origin_lines
from ctxtrace.report.export import meta_texts, time_of
from ctxtrace.report.html.changes import Changes
from ctxtrace.report.html.contents import Contents
from ctxtrace.report.html.health import health_data
from ctxtrace.report.show import SHORT_FINGERPRINT
from ctxtrace.report.style import SOURCE_LOOKS, UNSAFE, counted, fit, model_names
from ctxtrace.report.tokens import total_of
from ctxtrace.report.tokens.cache import miss_summary
from ctxtrace.report.tokens.cost import Bills, dollars

_ONE_LINE = 400
"""The width of a line on the page, in cells. The browser wraps it further."""
_HEAVIEST = 20
"""How many of the sections that were heaviest to carry are listed for a lane."""


def page_data(trace: Trace, opening: Step | None) -> Json:
    """The JSON that the page embeds. `opening` is the step to show first."""
    contents, changes, health = Contents(), Changes(trace), check(trace)
    steps = [_step_data(step, contents, changes) for step in trace.steps]
    bills = {step: bill_at(step) for step in trace.steps}
    return {
        "id": trace.id,
        "facts": _facts(trace, bills),
        "labels": meta_texts(trace),
        "origin": " ".join(line.plain for line in origin_lines(trace, _ONE_LINE)),
        "colours": {source: colour for source, (colour, _) in SOURCE_LOOKS.items()},
        "event_kinds": {mark: kind.replace("-", " ") for kind, (mark, _) in EVENT_MARKS.items()},
        "unsafe": UNSAFE.pattern,
        "opening": (opening or next(iter(trace.lanes.values()))[0]).number,
        "lanes": [
            {
                "name": name,
                "steps": [step.number for step in branch.steps],
                "started_by": branch.started_by and branch.started_by.number,
                "heaviest": _heaviest(branch.steps, bills),
            }
            for name, branch in branches_of(trace).items()
        ],
        "steps": steps,
        "sections": contents.sections,
        "texts": contents.texts,
        "edits": changes.edits,
        **health_data(health),
    }


def _facts(trace: Trace, bills: Bills) -> list[str]:
    """The facts in the page's header: steps, models and peak, and the cost and start time if known."""
    steps, began = trace.steps, time_of(trace.steps[0])
    costs = [bill.total for bill in bills.values() if bill]
    facts = (
        counted(len(steps), "step"),
        model_names(steps),
        f"peak {total_of(max(steps, key=lambda step: step.total))} tokens",
        f"about {dollars(sum(costs))}" if len(costs) == len(steps) else "",
        f"{began[:10]} {began[11:16]} UTC" if began else "",
    )
    return list(filter(None, facts))


def _heaviest(lane: Sequence[Step], bills: Bills) -> Json:
    """The sections that were heaviest to send step after step in a lane. Empty for a lane of one step.

    Each is [its first step, its index there, how many steps hold it, its tokens over those, their cost].
    """
    if len(lane) == 1:
        return []
    rows = []
    for section in load_of(lane, bills).sections[:_HEAVIEST]:
        first = section.first
        place = next(at for at, block in enumerate(first.blocks) if block.key == section.block.key)
        cost = dollars(section.cost) if bills[first] else ""
        rows.append([first.number, place, section.steps, round(section.carried), cost])
    return rows


def _step_data(step: Step, contents: Contents, changes: Changes) -> Json:
    """One step's data. Empty members are left out, to keep the page small."""
    reply, window, miss = step.answer, window_for(step), misses_in(step.trace).get(step)
    members = {
        "context": contents.context(step),
        "previous": step.previous and step.previous.number,
        "requests": contents.requests(step),
        "reasoning_from": step.reasoning_from,
        "changes": changes.at(step),
        "reply": contents.numbers(step, reply.blocks),
        "error": reply.error,
        "partial": reply.partial,
        "sources": step.sources,
        "estimated": not reply.usage,
        "cached": reply.usage and reply.usage.cached,
        "miss": miss and miss_summary([miss]),
        "uncounted": dict(step.uncounted),
        "window": window and window.tokens,
        "other_window": window and window.alternative,
        "model": step.model,
        "fingerprint": step.fingerprint[:SHORT_FINGERPRINT],
        "events": [[EVENT_MARKS[kind][0], fit(text, _ONE_LINE - 2)] for kind, text in events_at(step)],
    }
    return {"total": step.total} | {key: value for key, value in members.items() if value}

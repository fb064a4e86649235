"""All that the page shows, worked out here so that its script has only to draw."""

from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.checks import check
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.events import origin_lines, step_story
from ctxtrace.report.export import labels_of, time_of
from ctxtrace.report.html.changes import Changes
from ctxtrace.report.html.contents import Contents
from ctxtrace.report.html.health import health_data
from ctxtrace.report.show import SHORT_FINGERPRINT
from ctxtrace.report.style import SOURCE_LOOKS, UNSAFE, counted
from ctxtrace.report.tokens import total_of
from ctxtrace.report.tokens.cost import dollars

_ONE_LINE = 400


def page_data(trace: Trace, opening: Step | None) -> Json:
    contents, changes, health = Contents(), Changes(trace), check(trace)
    steps = [_step(step, contents, changes) for step in trace.steps]
    return {
        "id": trace.id,
        "facts": _facts(trace),
        "labels": labels_of(trace),
        "origin": " ".join(line.plain for line in origin_lines(trace, _ONE_LINE)),
        "colours": {source: colour for source, (colour, _) in SOURCE_LOOKS.items()},
        "unsafe": UNSAFE.pattern,
        "opening": (opening or next(iter(trace.lanes.values()))[0]).number,
        "lanes": [
            {
                "name": name,
                "steps": [step.number for step in branch.steps],
                "started_by": branch.started_by and branch.started_by.number,
            }
            for name, branch in branches_of(trace).items()
        ],
        "steps": steps,
        "sections": contents.sections,
        "texts": contents.texts,
        "edits": changes.edits,
        **health_data(health),
    }


def _facts(trace: Trace) -> list[str]:
    steps, began = trace.steps, time_of(trace.steps[0])
    bills = [bill.total for bill in map(bill_at, steps) if bill]
    facts = (
        counted(len(steps), "step"),
        ", ".join(dict.fromkeys(step.model for step in steps if step.model)),
        f"peak {total_of(max(steps, key=lambda step: step.total))} tokens",
        f"about {dollars(sum(bills))}" if len(bills) == len(steps) else "",
        f"{began[:10]} {began[11:16]} UTC" if began else "",
    )
    return list(filter(None, facts))


def _step(step: Step, contents: Contents, changes: Changes) -> Json:
    """What is empty is left out."""
    reply = step.reply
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
        "window": window_at(step),
        "model": step.model,
        "fingerprint": step.fingerprint[:SHORT_FINGERPRINT],
        "events": [line.plain.split(" ", 1) for line in step_story(step, _ONE_LINE)],
    }
    return {"total": step.total} | {key: value for key, value in members.items() if value}

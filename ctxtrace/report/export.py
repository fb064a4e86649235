"""The output of `export`: JSON, JSON Lines or an HTML page, each yielded in chunks as the traces are read."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.checks import check
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Json, Section, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.report.style import escape_json
from ctxtrace.report.tokens import step_json
from ctxtrace.traces.filters import label_text
from ctxtrace.values.text import as_json
from ctxtrace.workflows.export import Selection, single_trace

COLUMNS = (
    *("kind", "trace", "step", "time", "model", "lane", "meta", "total", "window", "source", "tokens"),
    *("rule", "severity", "last_step", "section", "message", "evidence", "hint"),
)
"""The keys of every JSON Lines row. Those that do not apply to a row are null."""
_LONE_SURROGATE = lazy_pattern("[\ud800-\udfff]")


def html_chunks(selection: Selection) -> Iterator[str]:
    """The HTML page of the one selected trace, as a single chunk."""
    from ctxtrace.report.html import page

    yield page(*single_trace(selection))


def json_chunks(selection: Selection) -> Iterator[str]:
    """One JSON document with every selected step's full context, each step on a line of its own."""
    yield '{"format":1,"traces":['
    for trace_index, (trace, steps) in enumerate(selection):
        header = {"id": trace.id, "meta": meta_texts(trace), "origin": trace.run.origin.as_json()}
        unclosed = compact_json(header).removesuffix("}")
        yield (",\n" if trace_index else "\n") + unclosed + ',"steps":['
        for step_index, step in enumerate(steps):
            yield (",\n" if step_index else "\n") + compact_json(_full_step_json(step))
        yield "\n]}"
    yield "\n]}\n"


def jsonl_chunks(selection: Selection) -> Iterator[str]:
    """JSON Lines: a row for each source of each step, then a row for each finding, trace by trace."""
    for trace, steps in selection:
        blank = dict.fromkeys(COLUMNS) | {"trace": trace.id, "meta": meta_texts(trace)}
        for step in steps:
            row = blank | _step_columns(step)
            for source, tokens in step.sources.items():
                yield _json_line(row | {"kind": "source", "source": source, "tokens": tokens})
        health = check(trace)
        for kind, findings in (
            ("finding", health.findings_at(steps)),
            ("accepted", health.accepted_at(steps)),
        ):
            for finding in findings:
                row = blank | _step_columns(trace.steps[finding.step - 1])
                yield _json_line(row | {"kind": kind, **Finding.as_json(finding)})  # no column has a reason


def compact_json(value: Json) -> str:
    """JSON without spaces. Text that is not ASCII stays readable, and what is unsafe to print is escaped."""
    return escape_json(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def meta_texts(trace: Trace) -> dict[str, str]:
    """The trace's `meta` without its nulls. Values become strings, so a label has one type in all traces."""
    return {key: label_text(value) for key, value in trace.meta.items() if value is not None}


def time_of(step: Step) -> str | None:
    """The time of the step's call, such as "2026-03-01T14:30:00.000Z". None if it is not known."""
    if not step.call.time:
        return None
    return datetime.fromtimestamp(step.call.time, UTC).isoformat("T", "milliseconds").replace("+00:00", "Z")


def _full_step_json(step: Step) -> Json:
    """A step's figures, with the text of its sections and of its reply."""
    reply = step.answer
    return step_json(step) | {
        "time": time_of(step),
        "sections": list(map(_section_json, step.sections)),
        "reply": [{"source": block.source, "name": block.name, "text": block.text} for block in reply.blocks],
        "error": reply.error,
    }


def _section_json(section: Section) -> Json:
    return {
        "source": section.source,
        "name": section.name,
        "role": section.block.role,
        "tokens": section.tokens,
        "text": section.text,
    }


def _step_columns(step: Step) -> dict[str, Json]:
    """The columns of a row that describe its step."""
    return {
        "step": step.number,
        "time": time_of(step),
        "model": step.model,
        "lane": step.lane,
        "total": step.total,
        "window": window_at(step),
    }


def _json_line(row: Json) -> str:
    """A row as a line. Lone surrogates are replaced: data engines refuse a file for one, even escaped."""
    return escape_json(_LONE_SURROGATE.sub("\ufffd", as_json(row))) + "\n"

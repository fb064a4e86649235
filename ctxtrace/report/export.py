"""`export` for programs: whole contexts as JSON, and rows as JSON Lines. Both come a piece at a time."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.checks import check
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.style import UNSAFE
from ctxtrace.report.tokens import step_json

Chosen = Iterable[tuple[Trace, Sequence[Step]]]

COLUMNS = (
    *("kind", "trace", "step", "time", "model", "lane", "meta", "total", "window", "source", "tokens"),
    *("rule", "severity", "last_step", "section", "message", "evidence", "hint"),
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def contexts(chosen: Chosen) -> Iterator[str]:
    """One JSON document, with a line for each step."""
    yield '{"format":1,"traces":['
    for number, (trace, steps) in enumerate(chosen):
        about = {"id": trace.id, "meta": labels_of(trace), "origin": trace.run.origin.as_json()}
        yield f'{"," * bool(number)}\n{json_text(about)[:-1]},"steps":['
        for at, step in enumerate(steps):
            yield f"{',' * bool(at)}\n{json_text(_context(step))}"
        yield "\n]}"
    yield "\n]}\n"


def rows(chosen: Chosen) -> Iterator[str]:
    """Every row has every column."""
    for trace, steps in chosen:
        blank = dict.fromkeys(COLUMNS) | {"trace": trace.id, "meta": labels_of(trace)}
        for step in steps:
            row = blank | _placed(step)
            for source, tokens in step.sources.items():
                yield _line(row | {"kind": "source", "source": source, "tokens": tokens})
        for finding in check(trace).findings_at(steps):
            yield _line(
                blank | _placed(trace.steps[finding.step - 1]) | {"kind": "finding", **finding.as_json()}
            )


def json_text(value: Json) -> str:
    """Readable in any script, and safe to print."""
    return _escaped(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def labels_of(trace: Trace) -> dict[str, str]:
    """All as text, so that a label has one type whatever each trace put in it."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in trace.run.meta.items()
        if value is not None
    }


def time_of(step: Step) -> str | None:
    if not step.call.time:
        return None
    return datetime.fromtimestamp(step.call.time, UTC).isoformat("T", "milliseconds").replace("+00:00", "Z")


def _context(step: Step) -> Json:
    reply = step.reply
    return step_json(step) | {
        "time": time_of(step),
        "sections": [
            {
                "source": own.source,
                "name": own.name,
                "role": own.block.role,
                "tokens": own.tokens,
                "text": own.text,
            }
            for own in step.sections
        ],
        "reply": [{"source": block.source, "name": block.name, "text": block.text} for block in reply.blocks],
        "error": reply.error,
    }


def _placed(step: Step) -> dict[str, Json]:
    return {
        "step": step.number,
        "time": time_of(step),
        "model": step.model,
        "lane": step.lane,
        "total": step.total,
        "window": window_at(step),
    }


def _line(row: Json) -> str:
    """Data engines refuse a whole file for one lone surrogate, even as an escape."""
    return _escaped(_LONE_SURROGATE.sub("\ufffd", json.dumps(row, ensure_ascii=False))) + "\n"


def _escaped(text: str) -> str:
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)

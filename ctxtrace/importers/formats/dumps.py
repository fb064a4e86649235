"""Dumps that an application writes for itself: a `{"trace_id", "ts", "parts"}` record for each call.

`parts` is what `dump_context` takes. A file holds many records, or a folder holds one file for each.
"""

from collections.abc import Iterator

from ctxtrace.importers.bodies import response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Options, Run

FORMAT = "dumps"
_OPTIONS = "task", "agent", "model", "window", "meta"


def recognises(record: Json) -> bool:
    """Whether a record has a `trace_id` and `parts`."""
    match record:
        case {"trace_id": _, "parts": dict() | list() | str()}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each trace id, with its calls in order of time."""
    # A folder's one-call files are joined by id. Two longer files are two runs, even under one id.
    group = str(log.path.resolve().parent) if log.path and len(log.head) == 1 else ""
    builders: dict[str, RunBuilder] = {}
    for record in log:
        if not recognises(record):
            log.unknown[str(first(record, "type") or "no parts")] += 1
            continue
        with log.tolerating():
            id = log.stem if record["trace_id"] in (None, "") else str(record["trace_id"])
            if id not in builders:
                builders[id] = RunBuilder(id, FORMAT, exact=True, group=group)
            parts, response = _parts_by_name(record["parts"]), response_in(record.get("response"))
            options = Options(**{name: record.get(name) for name in _OPTIONS})
            builders[id].add_call(parts, response, time=first(record, "ts timestamp time"), options=options)
    for builder in builders.values():
        builder.sort_by_time()
        yield builder.run


def _parts_by_name(parts: Json) -> Json:
    """Turn `[{"name": "docs", "text": "a"}]` into `{"docs": ["a"]}`. Any other form comes back unchanged."""
    if not isinstance(parts, list):
        return parts
    named: dict[str, list[Json]] = {}
    for part in parts:
        name = first(part, "source name")
        if not isinstance(name, str) or "role" in part:
            return parts
        value = first(part, "text content value")
        named.setdefault(name, []).extend(value if isinstance(value, list) else [value])
    return named

"""The home-made dump, `{"trace_id", "ts", "parts"}` for each call."""

from collections.abc import Iterator

from ctxtrace.importers.bodies import response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Options, Run

FORMAT = "dumps"


def recognises(record: Json) -> bool:
    match record:
        case {"trace_id": _, "parts": dict() | list() | str()}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    # A file with a single call is one of many. Two longer files are two runs, even under one id.
    group = str(log.path.resolve().parent) if log.path and len(log.head) == 1 else ""
    traces: dict[str, RunBuilder] = {}
    for record in log:
        if not recognises(record):
            log.unknown[str(first(record, "type") or "no parts")] += 1
            continue
        with log.tolerating():
            id = log.stem if record["trace_id"] in (None, "") else str(record["trace_id"])
            if id not in traces:
                traces[id] = RunBuilder(id, FORMAT, exact=True, group=group)
            traces[id].add_call(
                _named(record["parts"]),
                response_in(record.get("response")),
                time=first(record, "ts timestamp time"),
                options=Options(
                    **{name: record.get(name) for name in ("task", "agent", "model", "window", "meta")}
                ),
            )
    for builder in traces.values():
        builder.sort_by_time()
        yield builder.run


def _named(parts: Json) -> Json:
    """Parts may also be listed, each with its name."""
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

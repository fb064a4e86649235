"""The completion logs that OpenHands writes: one JSON file for each call, and a folder for the run.

A file holds the request's `messages` and `tools`, the client's `kwargs`, the `response` and a `timestamp`.
"""

from collections.abc import Iterator

from ctxtrace.importers.bodies import has_messages, request_in, response_in
from ctxtrace.importers.builder import RunBuilder, seconds
from ctxtrace.importers.fields import error_text, first
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Options, Run

FORMAT = "openhands-completions"


def recognises(record: Json) -> bool:
    """Whether a record has messages, `kwargs` and a `timestamp`."""
    match record:
        case {"kwargs": dict(), "timestamp": _}:
            return has_messages(record)
    return False


def runs(log: Log) -> Iterator[Run]:
    """The file's calls as one run. A file with a single call is later joined to the others in its folder."""
    folder = log.path.resolve().parent if log.path and len(log.head) == 1 else None
    builder = RunBuilder(folder.name if folder else log.stem, FORMAT, exact=True, group=str(folder or ""))
    for record in log:
        if not recognises(record):
            log.unknown["no messages"] += 1
            continue
        with log.tolerating():
            # `kwargs` has the tools as they were sent, unless the SDK removed them as a duplicate.
            fields = record | {key: value for key, value in record["kwargs"].items() if value is not None}
            if first(record, "raw_messages fncall_messages"):  # the tools were spelled out in the prompt
                fields["tools"] = None
            builder.add_call(
                request_in(fields),
                response_in(first(record, "raw_response response")),
                time=seconds(record["timestamp"]) - seconds(record.get("latency_sec")),
                error=error_text(record.get("error")),
                options=Options(window=record.get("context_window")),
            )
    yield builder.run

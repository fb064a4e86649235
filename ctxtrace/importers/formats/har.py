"""HTTP archives (HAR), as browsers, mitmproxy and Polly.js write them.

The file is one JSON document, `{"log": {"entries": [...]}}`, with an entry for each request and its response.
Headers, cookies and query strings are never read.
"""

from base64 import b64decode
from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import count, error_text, first, listed, parsed
from ctxtrace.importers.log import Log
from ctxtrace.importers.traffic import Exchange, add_model_calls
from ctxtrace.model import Json, Run

FORMAT = "har"


def recognises(record: Json) -> bool:
    """Whether a record is an archive with `log.entries`."""
    match record:
        case {"log": {"entries": list(), "version": _} | {"entries": [{"request": _}, *_]}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """All the model calls in the file as one run, in order of time."""
    builder = RunBuilder(log.stem, FORMAT, exact=True)
    for archive in log:
        add_model_calls(listed(first(archive, "log.entries")), _exchange, builder, log)
    builder.sort_by_time()
    yield builder.run


def _exchange(entry: Json) -> Exchange:
    request, response = entry["request"], entry.get("response")
    unanswered = "no response arrived" if isinstance(response, dict) and response.get("status") == 0 else None
    return Exchange(
        request["method"],
        request["url"],
        sent=lambda: _body(request["postData"]),
        received=lambda: _body(first(response, "content")),
        status=count(response, "status") or None,
        time=entry.get("startedDateTime"),
        error=error_text(first(response, "_error _failureText") or unanswered),
    )


def _body(content: Json) -> bytes:
    """The bytes of a request's or a response's body. Raises `ValueError` for bad hex or base64."""
    text = first(content, "text") or ""
    in_hex = first(content, "_isBinary")
    if not in_hex and first(content, "encoding") != "base64":
        return str(text).encode(errors="replace")
    chunks = listed(parsed(text))  # Polly.js lists the chunks as they arrived, still compressed
    return b"".join(bytes.fromhex(chunk) if in_hex else b64decode(chunk) for chunk in chunks)

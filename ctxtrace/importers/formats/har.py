"""HTTP archives (HAR), as browsers, mitmproxy and Polly.js write them.

The file is one JSON document, `{"log": {"entries": [...]}}`, with an entry for each request and its response.
Headers, cookies and query strings are never read.
"""

import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from ctxtrace.importers.bodies import request_at, response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import count, error_text, first, listed, parsed
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Options, Run
from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.providers.formats.openai_responses.background import fetched_id, finished_id, pending_id
from ctxtrace.providers.streams import Folded
from ctxtrace.values.encode import decode

FORMAT = "har"
MAX_BODY_BYTES = 64 << 20
"""The most that is unpacked from one gzipped body."""
_GZIP_MAGIC = b"\x1f\x8b"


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
        entries = listed(first(archive, "log.entries"))
        fetched = _fetched_responses(entries)
        for entry in entries:
            with log.tolerating():
                _add_entry(entry, builder, fetched)
    builder.sort_by_time()
    yield builder.run


def _fetched_responses(entries: list[Json]) -> dict[str | None, Json]:
    """The finished responses that were fetched or cancelled by their id, under that id."""
    fetched: dict[str | None, Json] = {}
    for entry in entries:
        method, url = str(first(entry, "request.method")), str(first(entry, "request.url"))
        with suppress(ValueError, TypeError):  # a poll that cannot be read leaves its call queued
            if reply_id := fetched_id(method.upper(), urlsplit(url).path):
                body = response_in(_body(first(entry, "response.content")))
                if finished_id(body) == reply_id:
                    fetched[reply_id] = body
    return fetched


def _add_entry(entry: Json, builder: RunBuilder, fetched: dict[str | None, Json]) -> None:
    """Add an entry as a call, if it posts a conversation to a model's endpoint.

    If the call only queued a response, its reply is the finished one in `fetched`.
    """
    request, response = entry["request"], entry.get("response")
    endpoint = endpoint_at(urlsplit(request["url"]).path)
    if not endpoint or request["method"].upper() != "POST":
        return
    sent = _body(request["postData"])
    if not (endpoint.expected.search(sent) and (body := request_at(endpoint, decode(sent)))):
        return
    reply = None
    with suppress(ValueError):  # keep the call even if its reply cannot be decoded
        reply = response_in(_body(first(response, "content")))
    reply = fetched.get(pending_id(reply.body if isinstance(reply, Folded) else reply), reply)
    unanswered = "no response arrived" if isinstance(response, dict) and response.get("status") == 0 else None
    builder.add_call(
        body,
        reply,
        time=entry.get("startedDateTime"),
        status=count(response, "status") or None,
        error=None if reply else error_text(first(response, "_error _failureText") or unanswered),
        options=Options(model=endpoint.model if "model" not in body else None),
    )


def _body(content: Json) -> bytes:
    """The bytes of a request's or a response's body, decoded from hex or base64 and unpacked from gzip.

    Raises `ValueError` if they cannot be decoded.
    """
    text = first(content, "text") or ""
    in_hex = first(content, "_isBinary")
    if not in_hex and first(content, "encoding") != "base64":
        return str(text).encode(errors="replace")
    chunks = listed(parsed(text))  # Polly.js lists the chunks as they arrived, still compressed
    data = b"".join(bytes.fromhex(chunk) if in_hex else b64decode(chunk) for chunk in chunks)
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return zlib.decompressobj(wbits=31).decompress(data, MAX_BODY_BYTES)
    except zlib.error as error:
        raise ValueError(error) from None

"""HTTP archives from browsers, mitmproxy and Polly.js. Of an entry, only the path and the bodies are read."""

import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from ctxtrace.importers.bodies import request_in, response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import count, error_text, first, listed, parsed
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Options, Run
from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.values.encode import decode

FORMAT = "har"
MAX_BODY_BYTES = 64 << 20


def recognises(record: Json) -> bool:
    match record:
        case {"log": {"entries": list(), "version": _} | {"entries": [{"request": _}, *_]}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    builder = RunBuilder(log.stem, FORMAT, exact=True)
    for archive in log:
        for entry in listed(first(archive, "log.entries")):
            with log.tolerating():
                _add(entry, builder)
    builder.sort_by_time()
    yield builder.run


def _add(entry: Json, builder: RunBuilder) -> None:
    request, response = entry["request"], entry.get("response")
    endpoint = endpoint_at(urlsplit(request["url"]).path)
    if not endpoint or request["method"].upper() != "POST":
        return
    sent = _body(request["postData"])
    if not (endpoint.expected.search(sent) and (body := request_in(decode(sent)))):
        return
    reply = None
    with suppress(ValueError):  # the context is worth having without its reply
        reply = response_in(_body(first(response, "content")))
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
    text = first(content, "text") or ""
    in_hex = first(content, "_isBinary")
    if not in_hex and first(content, "encoding") != "base64":
        return str(text).encode(errors="replace")
    chunks = listed(parsed(text))  # Polly.js lists them as they came, still packed
    data = b"".join(bytes.fromhex(chunk) if in_hex else b64decode(chunk) for chunk in chunks)
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return zlib.decompressobj(wbits=31).decompress(data, MAX_BODY_BYTES)
    except zlib.error as error:
        raise ValueError(error) from None

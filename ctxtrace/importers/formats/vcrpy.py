"""The cassettes in which vcrpy keeps a test's HTTP traffic: `{"interactions": [{"request", "response"}]}`.

A cassette in YAML has become JSON by now, in `containers.cassette`. Cassettes hold no times.
"""

from base64 import b64decode
from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.containers.cassette import BINARY_KEY
from ctxtrace.importers.fields import count, first, listed
from ctxtrace.importers.log import Log
from ctxtrace.importers.traffic import Exchange, add_model_calls
from ctxtrace.model import Json, Run
from ctxtrace.values.encode import encode

FORMAT = "vcrpy"


def recognises(record: Json) -> bool:
    """Whether a record is a cassette. A Pact contract has `interactions` too, but its requests no `uri`."""
    match record:
        case {"interactions": [{"request": {"uri": _}}, *_]}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """All the model calls in the cassette as one run, in the order that they were recorded."""
    builder = RunBuilder(log.stem, FORMAT, exact=True)
    for cassette in log:
        add_model_calls(listed(first(cassette, "interactions")), _exchange, builder, log)
    yield builder.run


def _exchange(interaction: Json) -> Exchange:
    """An interaction as an exchange.

    Older versions gave an httpx response `content` and `status_code`. `parsed_body` is from Pydantic AI's
    serializer, which other projects have adopted.
    """
    request, response = interaction["request"], interaction["response"]
    return Exchange(
        request["method"],
        request["uri"],
        sent=lambda: _bytes(first(request, "parsed_body body")),
        received=lambda: _bytes(first(response, "parsed_body body content")),
        status=count(response, "status.code status_code") or None,
    )


def _bytes(body: Json) -> bytes:
    """The bytes of a body that is kept as text, as binary, as a Python object or as parsed JSON."""
    match body:
        case None:
            return b""
        case str():
            return body.encode(errors="replace")
        case {"string": inner} | {"state": [inner, *_]}:  # the second is a BytesIO
            return _bytes(inner)
        case {"args": [list(chunks)]}:  # an iterator
            return b"".join(map(_bytes, chunks))
        case dict() if BINARY_KEY in body:
            return b64decode(body[BINARY_KEY])
    return encode(body)

"""Finds the model calls in recorded HTTP traffic. Headers, cookies and query strings are never read."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPMethod
from typing import NamedTuple
from urllib.parse import urlsplit

from ctxtrace.importers.bodies import request_at, response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.log import WRONG_SHAPE, Log
from ctxtrace.model import Json, Options
from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.providers.formats.openai_responses.background import fetched_id, finished_id, pending_id
from ctxtrace.providers.streams import Folded
from ctxtrace.values.compression import unpacked
from ctxtrace.values.encode import decode

MAX_BODY_BYTES = 64 << 20
"""The most that is unpacked from one compressed body."""


class Exchange(NamedTuple):
    """A request and its response. The bodies are decoded on demand, since most traffic is not a model's."""

    method: str
    url: str
    sent: Callable[[], bytes]
    received: Callable[[], bytes]
    status: int | None = None
    time: Json = None
    error: str | None = None
    """Why no response arrived."""


def add_model_calls(
    entries: Iterable[Json], exchange_in: Callable[[Json], Exchange], builder: RunBuilder, log: Log
) -> None:
    """Add a call for each entry that posts a conversation to a model. `exchange_in` reads one entry."""
    exchanges = []
    for entry in entries:
        with log.tolerating():
            exchanges.append(exchange_in(entry))
    fetched = _fetched_responses(exchanges)
    for exchange in exchanges:
        with log.tolerating():
            _add_exchange(exchange, builder, fetched)


def _fetched_responses(exchanges: list[Exchange]) -> dict[str | None, Json]:
    """The finished responses that were fetched or cancelled by their id, under that id."""
    fetched: dict[str | None, Json] = {}
    for exchange in exchanges:
        with suppress(*WRONG_SHAPE):  # a poll that cannot be read leaves its call queued
            if reply_id := fetched_id(exchange.method.upper(), urlsplit(exchange.url).path):
                body = _reply(exchange)
                if finished_id(body) == reply_id:
                    fetched[reply_id] = body
    return fetched


def _add_exchange(exchange: Exchange, builder: RunBuilder, fetched: dict[str | None, Json]) -> None:
    """Add an exchange as a call, if it posts a conversation to a model's endpoint.

    If the call only queued a response, its reply is the finished one in `fetched`.
    """
    endpoint = endpoint_at(urlsplit(exchange.url).path)
    if not endpoint or HTTPMethod(exchange.method.upper()) != HTTPMethod.POST:
        return
    sent = unpacked(exchange.sent(), MAX_BODY_BYTES)
    if not (endpoint.expected.search(sent) and (body := request_at(endpoint, decode(sent)))):
        return
    reply = None
    with suppress(ValueError):  # keep the call even if its reply cannot be decoded
        reply = _reply(exchange)
    reply = fetched.get(pending_id(reply.body if isinstance(reply, Folded) else reply), reply)
    builder.add_call(
        body,
        reply,
        time=exchange.time,
        status=exchange.status,
        error=None if reply else exchange.error,
        options=Options(model=endpoint.model if "model" not in body else None),
    )


def _reply(exchange: Exchange) -> Json:
    return response_in(unpacked(exchange.received(), MAX_BODY_BYTES))

"""Remembers the calls whose responses were queued, so that a later request can fetch their outcomes."""

from typing import NamedTuple

from ctxtrace.providers.formats.openai_responses.background import fetched_id
from ctxtrace.record import process
from ctxtrace.record.recorder import Sent

MAX_QUEUED = 1024
"""How many unfinished responses a process remembers. An older one keeps its "queued" outcome."""


class Queued(NamedTuple):
    """A call whose response the provider is still working on."""

    reply_id: str
    sent: Sent
    started: float
    """When its request was sent, by `time.perf_counter`."""


_queued: dict[str, Queued] = {}
"""By reply id, the oldest first."""


def remember(queued: Queued) -> None:
    """Wait for a response's outcome, and give up on the oldest if there are too many."""
    _queued[queued.reply_id] = queued
    if len(_queued) > MAX_QUEUED:
        _queued.pop(next(iter(_queued.copy())), None)  # a copy, since other threads may be adding theirs


def fetched_by(method: str, path: str) -> Queued | None:
    """The call whose response a request asks for, if that is still awaited."""
    return _queued.get(fetched_id(method, path) or "") if _queued else None


def take(reply_id: str) -> bool:
    """Stop waiting for a response. False if another request has fetched its outcome already."""
    return _queued.pop(reply_id, None) is not None


process.on_fork(_queued.clear)  # the calls are in the parent's files

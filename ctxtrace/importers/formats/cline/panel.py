"""Reads the files beside a task's history that say what each call was billed, and what it was not sent."""

from dataclasses import dataclass, replace

from ctxtrace.importers.beside import records_beside
from ctxtrace.importers.fields import count, first, parsed
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import (
    usage_in_parts,
)
from ctxtrace.model import Json, Run, Usage

_COUNT_CACHED_AS_INPUT = frozenset({"openai", "litellm", "lmstudio", "qwen", "xai", "zai"})
"""The providers for which Cline logs the whole prompt as input, and its cached part once more."""
_BEFORE_AN_ANSWER = frozenset({"api_req_failed", "api_req_retried", "error_retry", "checkpoint_created"})
"""The rows that may stand between a request and its answer. A retry may be sent with less history."""


@dataclass(slots=True)
class Request:
    """What `ui_messages.json` says about one call."""

    time: int = 0
    model: Json = None
    usage: Usage | None = None
    dropped_to: int | None = None
    """The index of the last message that was left out, or 0 if none was. None if that is not logged."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A text that replaces a part of a message, in the calls that start after `time`."""

    time: int
    message: int
    part: int
    text: str


def requests_beside(log: Log, run: Run) -> dict[int, Request]:
    """The requests in `ui_messages.json`, by the index of their reply in the history."""
    requests: dict[int, Request] = {}
    waiting, reply_index = None, -1
    for row in records_beside(log, "ui_messages.json", run):
        with log.tolerating():
            last_index = row.get("conversationHistoryIndex")
            if row.get("say") == "api_req_started":
                # The row is written just before the user's message joins the history.
                reply_index = reply_index + 2 if last_index is None else last_index + 2
                waiting = requests[reply_index] = _request(row)
            if waiting and last_index is not None and first(row, "say ask") not in _BEFORE_AN_ANSWER:
                waiting.dropped_to = int((row.get("conversationHistoryDeletedRange") or [0, 0])[1])
                if last_index >= reply_index - 1:  # the first row of the answer has the range as it was sent
                    waiting = None
    return requests


def edits_beside(log: Log, run: Run) -> list[Edit]:
    """The edits in `context_history.json`, oldest first, such as a note in place of a file read twice."""
    edits = []
    for record in records_beside(log, "context_history.json", run):
        with log.tolerating():
            message, (_, by_part) = record
            for part, changes in by_part:
                edits += [Edit(int(time), int(message), int(part), text[0]) for time, _, text, *_ in changes]
    return sorted(edits, key=lambda edit: edit.time)


def usage_of(provider: Json, counts: Json, names: str) -> Usage | None:
    """The usage in Cline's counts, with `names` as for `usage_in_parts`. None if they count no input."""
    usage = usage_in_parts(counts, names)
    if usage and provider in _COUNT_CACHED_AS_INPUT:
        in_cache = usage.cached + usage.cache_written
        if 0 < in_cache <= (logged := usage.input - in_cache):
            return replace(usage, input=logged)
    return usage


def _request(row: Json) -> Request:
    provider, counts = first(row, "modelInfo.providerId"), parsed(row.get("text"))
    usage = usage_of(provider, counts, "tokensIn cacheReads cacheWrites tokensOut")
    return Request(count(row, "ts"), first(row, "modelInfo.modelId"), usage)

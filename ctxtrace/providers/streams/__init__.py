"""A streamed reply, folded into the body that a plain call would have returned."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ctxtrace.model import Json
from ctxtrace.providers.streams import anthropic, bedrock, gemini, openai_chat, openai_responses
from ctxtrace.providers.streams.deltas import Fold, settled
from ctxtrace.providers.streams.events import DONE, Framing, framing_of

_FORMATS = (
    openai_chat.Chunks,
    openai_responses.Events,
    anthropic.Events,
    anthropic.Completion,
    gemini.Chunks,
    bedrock.Events,
)
_BOM = b"\xef\xbb\xbf"


class Folded(NamedTuple):
    body: Json
    partial: bool = False
    """The stream broke off before the model had finished."""


class Folder:
    """Takes a reply's bytes as they come, or its events. The framing and the format are known by shape."""

    def __init__(self) -> None:
        self.over = False
        """The last event has come."""
        self._head = b""
        self._framing: Framing | None = None
        self._fold: Fold | None = None
        self._error: Json = None

    def feed(self, data: bytes) -> None:
        if self._framing is None:
            data = (self._head + data).removeprefix(_BOM).lstrip()
            if _BOM.startswith(data):
                self._head = data
                return
            self._framing = framing_of(data)
        for event in self._framing.feed(data):
            self.add(event)

    def add(self, event: Json) -> None:
        if event is DONE:
            self.over = True
        elif isinstance(event, dict):
            with suppress(AttributeError, LookupError, TypeError, ValueError):  # costs this event only
                self._add(bedrock.unwrapped(event) if "chunk" in event else event)

    def _add(self, event: dict[str, Json]) -> None:
        if str(event.get("type")).endswith("error"):
            self._error, self.over = event.get("error") or event, True
        elif event.get("error") and not ("type" in event or "role" in event):  # as against a failed tool call
            self._error, self.over = event["error"], True
        self._fold = self._fold or next((kind() for kind in _FORMATS if kind.claims(event)), None)
        if self._fold:
            self._fold.add(event)
            self.over |= self._fold.over

    def result(self) -> Folded | None:
        """Call it once, when no more will come. None if nothing could be read."""
        if self._framing:
            events, plain = self._framing.finish()
            for event in events:
                self.add(event)
            if plain is not None and not (self._fold or self._error):
                return Folded(plain)
        failure = {"error": self._error} if self._error else {}
        if self._fold is None:
            return Folded(failure) if failure else None
        whole = self._fold.stopped or (self.over and not failure)
        return Folded(settled(self._fold.body()) | failure, not whole)


def fold_events(events: Iterable[Json]) -> Folded | None:
    """None if they are not a stream's chunks or events."""
    folder = Folder()
    for event in events:
        folder.add(event)
    return folder.result()


def fold_bytes(data: bytes) -> Folded | None:
    """Server-sent events, an AWS event stream or a JSON array of chunks. A plain body stays as it is."""
    folder = Folder()
    folder.feed(data)
    return folder.result()

"""Records one HTTP request to a model and its reply, whoever carries them.

The caller gives the scope. Nothing here depends on the thread or task that it runs in.
"""

import os
import re
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.echoed import without_key
from ctxtrace.providers.endpoints import Endpoint
from ctxtrace.providers.formats.openai_responses.background import finished_id, pending_id
from ctxtrace.providers.streams import Folder
from ctxtrace.record import background, recorder
from ctxtrace.record.guard import harmless
from ctxtrace.record.scope import Scope

MAX_REPLY_BYTES = 64 * 2**20
"""A longer reply is recorded this far, and marked as partial."""
_LOWEST_ERROR_STATUS = 400

Decompress = Callable[[bytes], Iterable[bytes]]
OnFailure = Callable[["Exchange"], None] | None
"""Called when an exchange gets an error status or ends in an exception, either of which may be retried."""

_PRIVATE = lazy_pattern(r"""\?\S*[^\s'")>,.]|(?<=://)[^\s/]*@|(?<=header value) .*""", re.DOTALL)
"""What to remove from an exception's text: a URL's `?key=abc` or `user:password@`, and the rest of
`Illegal header value b'Bearer abc'`."""


class Exchange:
    """A recorded request that is waiting for its reply. It writes one outcome, however often it is ended.

    An exception in a `with exchange:` block ends it with that error. Leaving the block normally does not.
    """

    def __init__(self, sent: recorder.Sent, started: float, on_failure: OnFailure) -> None:
        self._sent, self._on_failure = sent, on_failure
        self._started = self._last_heard = started
        self._folder: Folder | None = Folder()
        """Puts the reply together. None once the exchange has ended."""
        self._status = 0
        """The reply's HTTP status, or 0 while there is none."""
        self._decompress: Decompress | None = None
        self._finalizer: weakref.finalize[Any, Any] | None = None
        self._reply_bytes = 0
        self._pid = os.getpid()
        self.key = ""
        """The request's key. It is masked in an error that repeats it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None:
            self.end(error)

    def answered(self, status: int, body: bytes) -> None:
        """Record a reply that has arrived whole."""
        self._begin_reply(status)
        self.feed(body)
        self.end(exhausted=True)

    def streaming(self, status: int, holder: object, decompress: Decompress | None = None) -> None:
        """Begin a reply whose body will come through `feed`.

        The exchange ends at the latest when `holder` is garbage-collected, or when the process exits.
        """
        self._begin_reply(status)
        self._decompress = decompress
        self._finalizer = weakref.finalize(holder, self.end)

    def feed(self, chunk: bytes, decompress: Decompress | None = None) -> None:
        """Take the next bytes of the reply's body. The stream's last event ends the exchange.

        `decompress` is for a hook that cannot tell before the read whether the bytes are still compressed.
        """
        if self._folder and not self._fold(self._folder, chunk, decompress or self._decompress):
            self.end()

    @harmless
    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        """Write the outcome, with as much of the reply as came. `exhausted`: the body was read to its end."""
        folder, self._folder = self._folder, None
        if folder is None or self._pid != os.getpid():  # a forked child inherits open streams
            return
        if self._finalizer:
            self._finalizer.detach()
        details: dict[str, Json] = {"status": self._status} if self._status else {}
        stopped_reading = self._status and not isinstance(error, Exception)  # as by cancelling a task
        if error is not None and not stopped_reading:
            details["error"] = f"{type(error).__name__}: {_PRIVATE.sub('', str(error))}".removesuffix(": ")
            self._last_heard = time.perf_counter()
            if self._on_failure:
                self._on_failure(self)
        self._on_failure = self._decompress = None  # either may hold much memory
        broke_off = not exhausted and 0 < self._status < _LOWEST_ERROR_STATUS
        body, partial = folder.result() or (None, broke_off)
        if self.key and self._status >= _LOWEST_ERROR_STATUS:
            body = without_key(body, self.key)
        if partial:
            details["partial"] = True
        self.key = ""
        self._write(body, details | {"ms": round((self._last_heard - self._started) * 1000, 1)})

    def retry(self, on_failure: OnFailure) -> "Exchange":
        """An exchange for the request sent again. It adds no step, and its outcome replaces this one."""
        self.end()  # first, because the last outcome in the file is the one that counts
        return Exchange(self._sent, self._started, on_failure)

    def _write(self, body: Json, details: dict[str, Json]) -> None:
        self._sent.finish(body, **details)
        if reply_id := pending_id(body):
            background.remember(background.Queued(reply_id, self._sent, self._started))

    def _begin_reply(self, status: int) -> None:
        self._status, self._last_heard = int(status), time.perf_counter()
        if status >= _LOWEST_ERROR_STATUS and self._on_failure:
            self._on_failure(self)

    @harmless
    def _fold(self, folder: Folder, chunk: bytes, decompress: Decompress | None) -> bool:
        """Add a chunk to the reply, and return whether more is wanted."""
        self._last_heard = time.perf_counter()
        parts = decompress(chunk) if decompress else (chunk,)
        for data in parts:
            self._reply_bytes += len(data)
            if self._reply_bytes > MAX_REPLY_BYTES:
                return False
            folder.feed(data)
        return not folder.over


class Poll(Exchange):
    """A request for a queued response. A finished one becomes the outcome of the call that queued it."""

    def __init__(self, queued: background.Queued) -> None:
        super().__init__(queued.sent, queued.started, None)
        self._reply_id = queued.reply_id

    def _write(self, body: Json, details: dict[str, Json]) -> None:
        if finished_id(body) == self._reply_id and background.take(self._reply_id):
            self._sent.finish(body, **details)


def begin(scope: Scope, endpoint: Endpoint, body: bytes, on_failure: OnFailure = None) -> Exchange | None:
    """Record the request of a model call in the trace of `scope`. None if it was not recorded."""
    sent = recorder.record_body(scope, body, endpoint.model, endpoint.path) if scope.settings else None
    return Exchange(sent, time.perf_counter(), on_failure) if sent else None


def unzipper(encoding: str) -> Decompress | None:
    """Decompresses a gzip or deflate reply, a megabyte at a time. None for any other `content-encoding`."""
    if encoding.lower() not in ("gzip", "deflate"):
        return None
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # accepts a gzip or a zlib header

    def unzip(chunk: bytes) -> Iterator[bytes]:
        with suppress(zlib.error):  # damaged data gives nothing
            while data := stream.decompress(chunk, 2**20):
                yield data
                chunk = stream.unconsumed_tail

    return unzip

"""One HTTP request to a model and its answer, whichever library carries them."""

import os
import re
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from ctxtrace.model import Json
from ctxtrace.providers.endpoints import Endpoint
from ctxtrace.providers.streams import Folder
from ctxtrace.record import recorder, scope
from ctxtrace.record.guard import harmless

MAX_REPLY_BYTES = 64 * 2**20
"""A reply is followed this far, and is then partial."""

Decompress = Callable[[bytes], Iterable[bytes]]

# An exception's text may quote a URL's query or user, or a header that was refused.
_PRIVATE = re.compile(r"""\?\S*[^\s'")>,.]|(?<=://)[^\s/]*@|(?<=header value) .*""", re.DOTALL)
_LATER_AWS_ATTEMPT = re.compile(r"attempt=(?!1\b)")

sdk_call: ContextVar[object] = ContextVar("ctxtrace_sdk_call", default=None)
"""Set round all the attempts of one call, for an SDK that does not mark its retries."""
_sending: ContextVar["Exchange | None"] = ContextVar("ctxtrace_sending", default=None)
_failed: ContextVar["_Failure | None"] = ContextVar("ctxtrace_failed", default=None)


class _Failure(NamedTuple):
    """The last attempt in this thread or task, if it failed. SDKs retry where they first tried."""

    exchange: "Exchange"
    request: int
    sdk_call: object


class Exchange:
    """Entered while the request is being sent. It has one outcome, however often it is ended."""

    def __init__(self, sent: recorder.Sent, request: tuple[str, bytes], started: float) -> None:
        self.sent, self.started = sent, started
        self.is_sending = False
        self._request: tuple[str, bytes] | None = request
        self._folder: Folder | None = Folder()
        self._status: int | None = None
        self._decompress: Decompress | None = None
        self._finalizer: weakref.finalize[Any, Any] | None = None
        self._heard = started
        self._size = 0
        self._pid = os.getpid()

    def __enter__(self) -> None:
        self.is_sending = True
        self._token = _sending.set(self)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.is_sending = False
        with suppress(ValueError):  # an abandoned coroutine is closed in whatever context collects it
            _sending.reset(self._token)
        if error is not None:
            self.end(error)

    def answered(self, status: int, body: bytes) -> None:
        self._begin_reply(status)
        self.feed(body)
        self.end(exhausted=True)

    def streaming(self, status: int, holder: object, decompress: Decompress | None = None) -> None:
        """The body is still to come. The exchange ends at the latest with `holder`, or with the process."""
        self._begin_reply(status)
        self._decompress = decompress
        self._finalizer = weakref.finalize(holder, self.end)

    def feed(self, chunk: bytes) -> None:
        if self._folder and not self._take(self._folder, chunk):
            self.end()

    @harmless
    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        folder, self._folder = self._folder, None
        if folder is None or self._pid != os.getpid():  # a forked child inherits open streams
            return
        if self._finalizer:
            self._finalizer.detach()
        details: dict[str, Json] = {"status": self._status} if self._status else {}
        # To stop reading, as by cancelling, is no failure of the call.
        if isinstance(error, Exception) or (error is not None and not self._status):
            details["error"] = f"{type(error).__name__}: {_PRIVATE.sub('', str(error))}".removesuffix(": ")
            self._heard = time.perf_counter()
            self._expect_retry()
        self._request = self._decompress = None
        body, partial = folder.result() or (None, not exhausted and 0 < (self._status or 0) < 400)
        if partial:
            details["partial"] = True
        self.sent.finish(body, **details, ms=round((self._heard - self.started) * 1000, 1))

    def _begin_reply(self, status: int) -> None:
        self._status, self._heard = int(status), time.perf_counter()
        if status >= 400:
            self._expect_retry()

    def _expect_retry(self) -> None:
        _failed.set(_Failure(self, hash(self._request), sdk_call.get()))

    @harmless
    def _take(self, folder: Folder, chunk: bytes) -> bool:
        """Whether more is wanted."""
        self._heard = time.perf_counter()
        for data in self._decompress(chunk) if self._decompress else (chunk,):
            self._size += len(data)
            if self._size > MAX_REPLY_BYTES:
                return False
            folder.feed(data)
        return not folder.over


def begin(endpoint: Endpoint, body: bytes, headers: Mapping[str, Any]) -> Exchange | None:
    """Record a POST to a model's endpoint, unless it is recorded already or is something else."""
    outer = _sending.get()
    if (outer and outer.is_sending) or not endpoint.expected.search(body):
        return None
    enclosing = scope.for_model_call()
    if not (enclosing and enclosing.settings):
        return None
    request = endpoint.path, body
    if failure := _failed.get():
        _failed.set(None)
        if _is_retry(failure, headers) and failure.request == hash(request):
            failure.exchange.end()  # or its outcome could come last
            return Exchange(failure.exchange.sent, request, failure.exchange.started)
    sent = recorder.record_body(enclosing, body, endpoint.model)
    return Exchange(sent, request, time.perf_counter()) if sent else None


def _is_retry(failure: _Failure, headers: Mapping[str, Any]) -> bool:
    marks = {name.lower(): value for name, value in headers.items()}
    return bool(
        marks.get("x-stainless-retry-count", "0") != "0"
        or _LATER_AWS_ATTEMPT.search(str(marks.get("amz-sdk-request")))
        or (failure.sdk_call and failure.sdk_call is sdk_call.get())
    )

"""Records what the proxy relays, on a thread of its own, so that no call waits for the disk.

The relay hands over jobs, which run in order. A job that fails gives a warning, and the call goes on.
"""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.providers.formats.gemini import code_assist
from ctxtrace.providers.lookalikes import looks_like_model_call
from ctxtrace.record import background, claims, recorder, unknown_paths
from ctxtrace.record.exchange import Exchange, Poll, begin, unzipper
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import is_marked_as_retry, key_in
from ctxtrace.record.proxy.codings import Unreadable, decoded
from ctxtrace.record.proxy.conversations import Conversations
from ctxtrace.record.scope import Scope
from ctxtrace.warn import warn_once

MAX_BACKLOG_BYTES = 512 * 2**20
"""While so much waits for a disk that hangs, further calls are relayed but not recorded."""
_BATCH_BYTES = 256 * 2**10
"""How much of a reply is handed over at once. Waking the thread for each chunk would double the cost."""
_FAILURES_KEPT = 256


class Request(NamedTuple):
    """A request as the upstream gets it, but with the client's own headers."""

    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes | None
    """Empty if it cannot be a model call's. None if the backlog had no room for it."""


class Recorder:
    """Records the calls of one proxy. `trace_id` is for those that name no conversation."""

    def __init__(self, trace_id: str, claims_file: Path | None = None) -> None:
        self._claims = claims.Claims(claims_file) if claims_file else None
        self._conversations = Conversations(trace_id)
        self._jobs: SimpleQueue[tuple[Callable[[], object], int] | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name="ctxtrace-recorder", daemon=True)
        self._bytes_queued = self._bytes_done = 0  # each has one thread that writes it
        self._failed: dict[int, Exchange] = {}
        """The failed attempts that a client may yet retry, by the hash of their request."""
        self._saw_request = self._saw_call = False
        self._lookalike: str | None = None
        self._loss: str | None = None

    def start(self) -> None:
        """Start the recorder's thread."""
        self._thread.start()

    def watch(self, request: Request) -> "Watch":
        """Begin to record a request, if it is a model call. What comes back goes to the result."""
        if self._bytes_queued - self._bytes_done > MAX_BACKLOG_BYTES:
            request = request._replace(body=None)
        watch = Watch(self)

        def start() -> None:
            watch.exchange = self._begin(request)
            if watch.exchange:
                watch.exchange.key = key_in(request.headers)

        self.later(start, len(request.body or b""))
        return watch

    def later(self, job: Callable[[], object], size: int = 0) -> None:
        """Run a job on the recorder's thread. `size` is how many bytes it holds until then."""
        self._bytes_queued += size
        self._jobs.put((job, size))

    def close(self) -> None:
        """Wait until all that was handed over is on disk."""
        self._jobs.put(None)
        self._thread.join()

    def why_nothing(self) -> str:
        """The likeliest reason why no step was written, as the end of a sentence."""
        chosen = settings.current()
        if chosen.disable:
            return "the setting `disable` is on"
        if self._loss:
            return f"a call was relayed, but {self._loss}"
        if self._saw_call and chosen.sample < 1:
            return "`sample` left its traces out"
        if self._saw_call:
            return "calls were seen, but could not be written"
        if self._lookalike:
            return f"a POST to {self._lookalike} looked like a model call, but that path is unknown"
        if self._saw_request:
            return "requests were relayed, but none was a model call"
        return "no request reached the proxy. The program made none, or has a base address of its own"

    def _work(self) -> None:
        run = harmless(operator.call)
        for job, size in iter(self._jobs.get, None):
            run(job)
            self._bytes_done += size

    def _begin(self, request: Request) -> Exchange | None:
        """Record a model call, or follow a request for the outcome of one. None for any other request."""
        self._saw_request = True
        if queued := background.fetched_by(request.method, request.path):
            return Poll(queued)
        if request.method != "POST":
            return None
        scope = self._scope(request.headers)
        if endpoint_at(request.path) or code_assist.is_call(request.path):
            return self._begin_call(scope, request)
        if scope.settings and looks_like_model_call(request.path, request.body):
            self._lookalike = unknown_paths.shown(request.path, scope.settings)
            unknown_paths.warn_of(self._lookalike)
        return None

    def _begin_call(self, scope: Scope, request: Request) -> Exchange | None:
        """Record a POST to a model's endpoint. A retry adds no step."""
        try:
            if request.body is None:
                raise Unreadable("the disk could not keep up")
            body = decoded(request.body, request.headers.get("content-encoding", ""))
        except Unreadable as reason:
            if scope.settings:
                self._loss = str(reason)
                warn_once(self._loss, f"a call was relayed, but not recorded: {reason}.")
                recorder.record_loss(scope)
            return None
        endpoint = endpoint_at(request.path)
        if not endpoint and (opened := code_assist.opened_request(body)):
            endpoint, body = endpoint_at(opened.path), opened.body
            scope = self._scope(request.headers, opened.session)
        if not (endpoint and endpoint.expected.search(body)):
            return None
        claims.claim(body)  # this proxy may run under another
        if self._claims and self._claims.take(body):
            return None
        self._saw_call = True
        attempt = scope.trace_id, endpoint.path, body
        on_failure = partial(self._remember_failure, attempt)
        if is_marked_as_retry(request.headers) and (earlier := self._failed.pop(hash(attempt), None)):
            return earlier.retry(on_failure)
        return begin(scope, endpoint, body, on_failure)

    def _remember_failure(self, attempt: object, exchange: Exchange) -> None:
        self._failed[hash(attempt)] = exchange
        if len(self._failed) > _FAILURES_KEPT:
            del self._failed[next(iter(self._failed))]

    def _scope(self, headers: Mapping[str, str], session_in_body: str | None = None) -> Scope:
        """The scope for a request. A subagent's is as if inside `dump_context(agent=...)`."""
        trace_id, agent = self._conversations.of(headers, session_in_body)
        scope = Scope(trace_id, recorder.active_settings(trace_id))
        if agent:
            scope.wrappers[f"{hash(agent) % 2**48:012x}"] = {"agent": agent}
        return scope


class Watch:
    """Takes one request's reply from the relay, and hands it to the recorder's thread."""

    def __init__(self, owner: Recorder) -> None:
        self.exchange: Exchange | None = None
        """Set on the recorder's thread, if the request turns out to be a model call."""
        self._owner = owner
        self._batch = bytearray()

    def reply_begins(self, status: int, coding: str = "") -> None:
        """Take the reply's status and its `content-encoding`."""
        self._hand_over(lambda exchange: exchange.streaming(status, self, unzipper(coding)))

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes of the reply's body."""
        self._batch += chunk
        if len(self._batch) >= _BATCH_BYTES:
            self._hand_over(lambda exchange: None)

    def end(self, error: BaseException | None = None) -> None:
        """The reply has ended: whole, or by this error."""
        self._hand_over(lambda exchange: exchange.end(error, exhausted=error is None))

    def _hand_over(self, then: Callable[[Exchange], object]) -> None:
        """Have the recorder's thread take the bytes so far, and then do something with the exchange."""
        batch, self._batch = bytes(self._batch), bytearray()

        def job() -> None:
            if self.exchange:
                if batch:
                    self.exchange.feed(batch)
                then(self.exchange)

        self._owner.later(job, len(batch))

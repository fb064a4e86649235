"""Sends variants to the model, several at once, and never more calls than were agreed."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Sequence
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import NamedTuple
from weakref import finalize

from ctxtrace.analysis.metrics.cost import Bill
from ctxtrace.client.address import address_for, key_for
from ctxtrace.client.journal import Journal
from ctxtrace.client.transport import Answer, Transport
from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Billing, Reply, Usage
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.failures import blames_account_or_model
from ctxtrace.providers.read import read_reply
from ctxtrace.tokens.catalog import model_behind
from ctxtrace.tokens.prices import prices_of
from ctxtrace.values.encode import encode

AT_ONCE = 8
_MOST_ATTEMPTS = 4
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0
"""In seconds. The wait doubles with each attempt. If a server asks for a longer one, the call fails."""
_POLL_SECONDS = 0.05
_USUAL_OUTPUT = 500
"""The tokens of a reply in an estimate, unless the recorded one was longer."""
_BUSY = (408, 429, 500, 502, 503, 504, 529)
_LOCKED_OUT = (401, 402)
_WRONG_PLACE = (*range(300, 400), 403, 404, 405, 407, 501)
"""Before any call has succeeded, these mean a wrong key, model or address."""


class _Job(NamedTuple):
    variant: int
    body: bytes
    attempt: int = 1


class Sender:
    """Sends the variants of one step. Making one sends nothing.

    The key comes from the provider's variable unless `key` is given, as the demo gives an empty one.
    Raises CtxtraceError if there is no address for the model, or no key for the address.
    """

    def __init__(
        self,
        original: Original,
        base_url: str | None = None,
        max_calls: int = 250,
        command: str = "why",
        key: str | None = None,
    ) -> None:
        self.original, self.max_calls = original, max_calls
        writer = original.writer
        address = address_for(writer, base_url)
        key = key_for(writer.host, address) if key is None else key
        try:
            self._transport = Transport(address, writer.headers(key), key)
        except (ImportError, ValueError, OSError) as error:  # as for a SOCKS proxy or a lost certificate file
            raise CtxtraceError(
                f"the proxy or certificate variables cannot be used ({type(error).__name__})."
            ) from None
        finalize(self, self._transport.close)
        self._journal = Journal(original, address.url, command)
        self.address: str = masked(self._transport.without_key(address.url))
        """The URL that is posted to, as it may be shown."""
        self.calls = 0
        """The requests made, retries included."""
        self.errors = 0
        """The variants that got an error in place of a reply."""
        self.cost: float | None = None if self.most_cost(1) is None else 0.0
        """In US dollars at list prices. None if the model has no known price."""
        self.interrupted = False
        self._has_succeeded = False
        self._paused_until = 0.0

    @property
    def trace_id(self) -> str | None:
        """The trace that holds the calls. None if none has been recorded."""
        return self._journal.trace_id

    def most_cost(self, calls: int) -> float | None:
        """About what so many calls cost with the whole context and no cache. None if no price is known."""
        step = self.original.step
        output = max(_USUAL_OUTPUT, step.answer.reported.output if step.answer.reported else 0)
        one = self._cost_of(
            Usage(step.total, output=min(output, step.parameters.max_output or output)), Billing()
        )
        return None if one is None else calls * one

    def stop(self) -> None:
        """Makes `send` return at once, as Ctrl-C does, and send nothing more. Any thread may call it."""
        self.interrupted = True

    def send(self, variants: Sequence[Sequence[Part]]) -> list[Reply | None]:
        """A reply for each variant, in order. A call that failed gives a reply with an `error`.

        The list is shorter if `max_calls` is reached. After Ctrl-C it has None for each reply that had not
        come. Raises CtxtraceError for a wrong key, an unknown model or an address that does not answer.
        """
        replies: list[Reply | None] = [None] * min(len(variants), max(0, self.max_calls - self.calls))
        try:
            self._fill(replies, variants)
        except KeyboardInterrupt:
            self.stop()
        return replies

    def _fill(self, replies: list[Reply | None], variants: Sequence[Sequence[Part]]) -> None:
        """Keeps calls under way until each variant has a reply. All the counting is done on this thread."""
        unsent = deque(range(len(replies)))
        retries: deque[_Job] = deque()
        answers: SimpleQueue[tuple[_Job, Answer]] = SimpleQueue()
        under_way = 0
        while (unsent or retries or under_way) and not self.interrupted:
            # The first call goes alone: it tries the key, and fills the provider's cache for the others.
            has_room = under_way < (AT_ONCE if self._has_succeeded else 1)
            if (unsent or retries) and has_room and time.monotonic() >= self._paused_until:
                job = retries.popleft() if retries else self._job(unsent.popleft(), variants)
                self.calls += 1
                under_way += 1
                threading.Thread(target=self._post, args=(job, answers), daemon=True).start()
                continue
            try:
                job, answer = answers.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            under_way -= 1
            reply = self._take(job, answer)
            can_afford_retry = self.calls + len(unsent) + len(retries) < self.max_calls
            if reply.error and self._backs_off(job, answer) and can_afford_retry:
                retries.append(job._replace(attempt=job.attempt + 1))
            else:
                replies[job.variant] = reply
                self.errors += bool(reply.error)
            cost = "" if self.cost is None else f", ${self.cost:.2f}"
            logging.getLogger("ctxtrace").info("calls: %d of at most %d%s", self.calls, self.max_calls, cost)

    def _job(self, index: int, variants: Sequence[Sequence[Part]]) -> _Job:
        return _Job(index, encode(self.original.request(variants[index])))

    def _post(self, job: _Job, answers: "SimpleQueue[tuple[_Job, Answer]]") -> None:
        answers.put((job, self._transport.post(job.body)))

    def _take(self, job: _Job, answer: Answer) -> Reply:
        """Records an answer, counts its cost and reads it. Raises if no later call could do better."""
        self._journal.record(self._transport.without_key(job.body.decode()).encode(), answer.outcome)
        reply = read_reply(answer.outcome)
        for block in reply.blocks:  # as the trace will show it
            block.text, block.data = masked(block.text), masked(block.data)
        if reply.error:
            reply.error = masked(reply.error)
            self._raise_if_hopeless(answer, reply)
        else:
            self._has_succeeded = True
        if reply.reported or not reply.error:  # a reply with no message may still be billed
            self._count_cost(reply)
        return reply

    def _raise_if_hopeless(self, answer: Answer, reply: Reply) -> None:
        status, error = answer.outcome.status, reply.error or ""
        is_no_model = status == HTTPStatus.OK and answer.outcome.response is None
        is_wrong_place = answer.is_unreachable or is_no_model or status in _WRONG_PLACE
        is_refused = status in _LOCKED_OUT or (
            status in (400, 429) and blames_account_or_model(f"{error} {reply.error_code}")
        )
        if is_refused or (is_wrong_place and not self._has_succeeded):
            what = "cannot be reached" if answer.is_unreachable else "did not take the call"
            variable = self.original.writer.host.key_variables[0]
            advice = f" Check {variable}." if status in (401, 403) else ""
            raise CtxtraceError(f"{self.address} {what}: {error.rstrip('.')}.{advice}")

    def _backs_off(self, job: _Job, answer: Answer) -> bool:
        """Whether a failed call is worth making again. If so, all calls wait, since they share the limit."""
        wait = answer.retry_after
        if wait is None or not wait >= 0:
            wait = _FIRST_WAIT * 2 ** (job.attempt - 1) * random.uniform(0.75, 1)
        is_busy = answer.outcome.status in _BUSY or answer.is_unreachable
        if not is_busy or job.attempt >= _MOST_ATTEMPTS or wait > _LONGEST_WAIT:
            return False
        self._paused_until = max(self._paused_until, time.monotonic() + wait)
        return True

    def _count_cost(self, reply: Reply) -> None:
        if reply.billing.is_local:
            self.cost = None
        elif self.cost is not None:
            costs = [
                self._cost_of(usage, reply.billing)
                for usage in reply.billing.rounds or filter(None, [reply.usage])
            ]
            self.cost += sum(filter(None, costs)) if costs else self.most_cost(1) or 0

    def _cost_of(self, usage: Usage, billing: Billing) -> float | None:
        step, model = self.original.step, self.original.model
        name = model_behind(step) if model == step.model else model
        prices = prices_of(name or model, time.time(), usage, billing)
        return None if prices is None else Bill(usage, prices).total + prices.fees

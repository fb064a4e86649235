"""What every hook does with a request: tell whether it is a model call or a retry, and find its scope."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.endpoints import Endpoint, endpoint_at
from ctxtrace.record import background, claims, lost_context, unknown_paths
from ctxtrace.record.exchange import Exchange, Poll, begin
from ctxtrace.record.guard import harmless
from ctxtrace.record.process_trace import process_scope
from ctxtrace.record.scope import Scope, current, mark_used

_LATER_AWS_ATTEMPT = lazy_pattern(r"attempt=(?!1\b)")
"""Matches the `amz-sdk-request` header `attempt=2; max=5`, and not `attempt=1`."""
_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")

sending: ContextVar["Within | None"] = ContextVar("ctxtrace_sending", default=None)
"""Set while a hook sends a request. One library may send through another, which must not record it again."""
sdk_call: ContextVar["Within | None"] = ContextVar("ctxtrace_sdk_call", default=None)
"""Set around all the attempts of one call, for an SDK that does not mark its retries."""
_failed: ContextVar[tuple[Exchange, int, object] | None] = ContextVar("ctxtrace_failed", default=None)
"""The last attempt of this thread or task, if it failed: its exchange, its request's hash and its `sdk_call`.

SDKs retry in the thread or task that made the first attempt.
"""


class Within:
    """A `with` block during which a context variable, `sending` or `sdk_call`, holds this object."""

    def __init__(self, variable: ContextVar["Within | None"]) -> None:
        self._variable, self.is_open = variable, True

    def __enter__(self) -> None:
        self._token = self._variable.set(self)

    def __exit__(self, *_: object) -> None:
        self.is_open = False  # a task started in the block keeps its copy of the context
        with suppress(ValueError):  # an abandoned coroutine is closed in whatever context collects it
            self._variable.reset(self._token)


def begin_request(
    method: str, path: str, headers: Mapping[str, Any], body: object, read_body: Callable[[], bytes]
) -> Exchange | None:
    """Begin to record a model call, or a request for the outcome of one. None for any other request.

    `body` is whatever the library holds. `read_body` gives its bytes, and is called only for a model's
    endpoint, since that may take time.
    """
    outer = sending.get()
    if outer and outer.is_open:  # another hook is recording it
        return None
    if queued := background.fetched_by(method, path):
        return Poll(queued)
    if method != "POST":
        return None
    if endpoint := endpoint_at(path):
        if exchange := _begin_attempt(endpoint, read_body(), headers):
            exchange.key = key_in(headers)
        return exchange
    unknown_paths.notice(path, body)
    return None


def _begin_attempt(endpoint: Endpoint, body: bytes, headers: Mapping[str, Any]) -> Exchange | None:
    """Record a POST to a model's endpoint under the running code's scope. A retry adds no step.

    None if it is no model call, or if no scope records it.
    """
    if not endpoint.expected.search(body):
        return None
    claims.claim(body)
    scope = _scope_for_call()
    if not (scope and scope.settings):
        return None
    request = endpoint.path, body

    def remember_failure(exchange: Exchange) -> None:
        _failed.set((exchange, hash(request), sdk_call.get()))

    if failure := _failed.get():
        _failed.set(None)
        earlier, earlier_hash, earlier_sdk_call = failure
        is_same_sdk_call = earlier_sdk_call and earlier_sdk_call is sdk_call.get()
        if (is_same_sdk_call or is_marked_as_retry(headers)) and earlier_hash == hash(request):
            return earlier.retry(remember_failure)
    return begin(scope, endpoint, body, remember_failure)


@harmless
def _scope_for_call() -> Scope | None:
    """The wrapper's scope, else the process's, else None. Warns of a call that has lost its wrapper."""
    if scope := current():
        mark_used(scope)
        lost_context.called_inside()
        return scope
    scope = process_scope()
    fate = f"went to the process's trace {scope.trace_id!r}" if scope else "was not recorded"
    lost_context.called_outside(fate)
    return scope


def is_marked_as_retry(headers: Mapping[str, Any]) -> bool:
    """Whether a request has the header with which OpenAI's, Anthropic's or AWS's SDK marks a retry."""
    lowered = {name.lower(): value for name, value in headers.items()}
    is_stainless_retry = lowered.get("x-stainless-retry-count", "0") != "0"
    is_aws_retry = _LATER_AWS_ATTEMPT.search(str(lowered.get("amz-sdk-request")))
    return bool(is_stainless_retry or is_aws_retry)


def key_in(headers: Mapping[str, Any]) -> str:
    """The key that a request carries, without a scheme such as `Bearer`. Empty if it has none."""
    values = (value for name, value in headers.items() if name.lower() in _KEY_HEADERS)
    return next((value for value in values if value and isinstance(value, str)), "").rpartition(" ")[2]

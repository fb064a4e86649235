"""The hook on requests. A session's `send` sees the body as it goes out, under any adapter."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial, wraps
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.record.exchange import Exchange
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import Within, begin_request, sending
from ctxtrace.record.hooks.urllib3 import body_bytes, follow_stream


def patch(sessions: Any) -> None:
    """Wrap `Session.send` in the module `requests.sessions`."""
    send = sessions.Session.send

    @wraps(send)
    def watched(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_generated_call(request):
            return _send_generated(request, partial(send, self, request, *args, **kwargs))
        if not (exchange := _begin(request, getattr(request, "body", None))):
            return send(self, request, *args, **kwargs)
        with exchange, Within(sending):  # a redirect comes through `send` again
            response = send(self, request, *args, **kwargs)
        _follow(response, exchange)
        return response

    sessions.Session.send = watched


@harmless
def _begin(request: Any, body: Any) -> Exchange | None:
    """Record a request if it is a model call. None for any other."""
    try:
        path = urlsplit(request.url or "").path
    except ValueError:  # a bad URL, which requests will refuse with its own error
        return None
    return begin_request(request.method, path, request.headers, body, partial(body_bytes, body))


@harmless
def _is_generated_call(request: Any) -> bool:
    """Whether a request posts to a model's endpoint a body that an iterator gives, which is not a file."""
    body = getattr(request, "body", None)
    if not isinstance(body, Iterator) or hasattr(body, "read") or request.method != "POST":
        return False
    return endpoint_at(urlsplit(request.url).path) is not None


def _send_generated(request: Any, send: Callable[[], Any]) -> Any:
    """Send a request whose body is an iterator, and record it once the last chunk has gone out."""
    body, exchange = request.body, None

    def copying() -> Iterator[Any]:
        nonlocal exchange
        chunks = []
        for chunk in body:
            chunks.append(body_bytes(chunk))
            yield chunk
        if exchange := _begin(request, b"".join(chunks)):
            until_answered.enter_context(exchange)
            until_answered.enter_context(Within(sending))

    with ExitStack() as until_answered:
        until_answered.callback(setattr, request, "body", body)
        request.body = copying()
        response = send()
    if exchange:
        _follow(response, exchange)
    return response


@harmless
def _follow(response: Any, exchange: Exchange) -> None:
    """Record a reply: at once if it has been read, and otherwise as the application reads it."""
    if response._content is not False:
        exchange.answered(response.status_code or 0, response._content or b"")
    elif isinstance(response.raw, BytesIO):  # from an adapter that stands in for the network
        exchange.answered(response.status_code or 0, response.raw.getvalue())
    else:
        follow_stream(response.raw, response.status_code, exchange)

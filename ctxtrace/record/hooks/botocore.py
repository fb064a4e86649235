"""The hook on botocore, which sends every attempt through its urllib3 session."""

from functools import partial, wraps
from typing import Any
from urllib.parse import urlsplit

from ctxtrace.record.exchange import Exchange
from ctxtrace.record.guard import harmless
from ctxtrace.record.hooks.attempts import Within, begin_request, sending
from ctxtrace.record.hooks.urllib3 import body_bytes, follow_stream


def patch(httpsession: Any) -> None:
    """Wrap `URLLib3Session.send` in the module `botocore.httpsession`."""
    send = httpsession.URLLib3Session.send

    @wraps(send)
    def watched(self: Any, request: Any) -> Any:
        if not (exchange := _begin(request)):
            return send(self, request)
        with exchange, Within(sending):
            response = send(self, request)
        _follow(response, exchange, request.stream_output)
        return response

    httpsession.URLLib3Session.send = watched


@harmless
def _begin(request: Any) -> Exchange | None:
    """Record a request if it is a model call. None for any other."""
    path, body = urlsplit(request.url).path, request.body
    return begin_request(request.method, path, request.headers, body, partial(body_bytes, body))


@harmless
def _follow(response: Any, exchange: Exchange, is_streamed: bool) -> None:
    """Record a reply: a streamed one as the application reads it, and any other at once."""
    if is_streamed:
        follow_stream(response.raw, response.status_code, exchange)
    else:
        exchange.answered(response.status_code, response.content)

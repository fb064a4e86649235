"""Decides which requests the proxy refuses, and which headers it passes on."""

from aiohttp import web
from multidict import CIMultiDict, MultiMapping

from ctxtrace.record.proxy.conversations import TRACE_HEADER

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
"""Headers about one connection, which HTTP forbids a proxy to pass on."""
_READABLE_CODINGS = ("gzip", "deflate", "identity")
_OWN_NAMES = ("127.0.0.1", "localhost")


def refusal(request: web.BaseRequest, port: int) -> str | None:
    """Why a request may not be relayed, or None if it may.

    A web page can make a browser send requests to loopback, even under the page's own host name.
    """
    own_hosts = [f"{name}:{port}" for name in _OWN_NAMES]
    if request.headers.get("host", "").lower() not in own_hosts:
        return f"it answers only to the host {own_hosts[0]}"
    if "origin" in request.headers or request.headers.get("sec-fetch-site") == "cross-site":
        return "it takes no requests from web pages"
    if not request.raw_path.startswith("/"):
        return "it relays only to its upstream. Use it as a base address, and not as HTTP_PROXY"
    return None


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    """The headers that are meant for the other end, in their order."""
    named = {name.strip() for name in ",".join(headers.getall("connection", [])).lower().split(",")}
    dropped = _HOP_BY_HOP | named
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in dropped)


def for_upstream(headers: MultiMapping[str]) -> CIMultiDict[str]:
    """A client's headers as the upstream gets them. It is offered only codings that the recorder can read."""
    passed = end_to_end(headers)
    for name in ("host", "expect", TRACE_HEADER):
        passed.popall(name, None)
    offered = passed.get("accept-encoding", "").split(",")
    readable = [coding for coding in offered if coding.partition(";")[0].strip().lower() in _READABLE_CODINGS]
    if "accept-encoding" in passed and readable != offered:
        passed["accept-encoding"] = ",".join(readable).strip() or "identity"
    return passed

"""The provider or gateway that a proxy relays to."""

import re
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from ctxtrace.errors import CtxtraceError
from ctxtrace.values.urls import http_url, is_loopback

_HOSTS_UNDER_V1 = ("api.anthropic.com", "api.openai.com")
_UNDER_V1 = re.compile(r"/(?:messages|chat/completions|responses|models|files|skills)\b")


class Upstream:
    """A base URL. Raises CtxtraceError if it is not one, or if it holds credentials."""

    def __init__(self, url: str) -> None:
        if not (parts := http_url(url.strip())):
            raise CtxtraceError("the upstream must be a URL such as https://api.openai.com/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise CtxtraceError(
                "the upstream's URL may not have a user name, a password or a query. "
                "The proxy holds no key: the program sends its own."
            )
        host = parts.netloc.encode("idna").decode()
        self.host = parts.hostname or ""
        self.origin = f"{parts.scheme}://{host}"
        """The scheme, host and port. Messages name this alone, since some gateways put a key in the path."""
        self._prefix = quote(parts.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
        self.network_proxy = None
        """The HTTP proxy through which this machine reaches the upstream, by `HTTPS_PROXY` and the like."""
        if not (is_loopback(self.host) or proxy_bypass(host)):
            proxies = getproxies()
            self.network_proxy = proxies.get(parts.scheme)
            if not self.network_proxy and proxies.get("all", "").startswith("http"):  # and not SOCKS
                self.network_proxy = proxies["all"]
        if self.network_proxy and "://" not in self.network_proxy:
            self.network_proxy = f"http://{self.network_proxy}"

    def target(self, asked: str) -> str:
        """The path and query to ask the upstream for, when a client has asked the proxy for `asked`.

        Clients differ on whether a base address ends in `/v1`: Anthropic's SDK adds `/v1/messages` to it, and
        Vercel's adds `/messages`. So `/v1` is never doubled, and is added where the host is known to need it.
        """
        if self._prefix.endswith("/v1") and asked.startswith("/v1/"):
            return self._prefix + asked.removeprefix("/v1")
        if not self._prefix and self.host in _HOSTS_UNDER_V1 and _UNDER_V1.match(asked):
            return "/v1" + asked
        return self._prefix + asked

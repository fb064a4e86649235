"""Checks the base URLs that users give for a provider."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit


def http_url(text: str) -> SplitResult | None:
    """The parts of an HTTP or HTTPS URL. None if the text is not one, or its host or port is not valid."""
    with suppress(ValueError):
        parts = urlsplit(text)
        parts.netloc.encode("idna")  # raises for a name such as `a..b`
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    return None


def is_loopback(host: str) -> bool:
    """Whether a host's name or address stands for this machine."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"

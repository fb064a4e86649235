"""Tells from a URL's path whether a request is a model call."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from ctxtrace.providers import PROVIDERS

# Every request of the application is looked up, so most must be turned away by one dictionary lookup.
_ROUTES = {
    word: route for provider in PROVIDERS for route in provider.routes for word in route.last_words.split()
}


class Endpoint(NamedTuple):
    """A path to which model calls are posted."""

    path: str
    model: str
    """The model or deployment that the path names, if any."""
    expected: re.Pattern[bytes]
    """What a model call's body holds."""


def endpoint_at(path: str) -> Endpoint | None:
    """None if no provider takes model calls at this path."""
    path = path.rstrip("/")
    route = _ROUTES.get(path.rpartition("/")[2].rpartition(":")[2])
    if route and (found := re.search(route.path + "$", path)):
        return Endpoint(path, unquote(found[1]) if found.lastindex else "", route.body)
    return None

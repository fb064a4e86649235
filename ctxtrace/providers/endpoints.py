"""Tells from a URL's path whether a request is a model call."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from ctxtrace.providers import PROVIDERS
from ctxtrace.providers.provider import Provider, Route

# Every request of the application is looked up, so most must be turned away by one dictionary lookup.
_ROUTES: dict[str, list[tuple[Route, Provider]]] = {}
"""The routes that end in each word. The first whose path matches is the one."""
for _provider in PROVIDERS:
    for _route in _provider.routes:
        for _word in _route.last_words.split():
            _ROUTES.setdefault(_word, []).append((_route, _provider))


class Endpoint(NamedTuple):
    """A path to which model calls are posted."""

    path: str
    model: str
    """The model or deployment that the path names, if any."""
    expected: re.Pattern[bytes]
    """What a model call's body holds."""
    has_layout: bool = False
    """Its requests may hold context in fields that `pieces/slots.py` does not list."""


def endpoint_at(path: str) -> Endpoint | None:
    """None if no provider takes model calls at this path."""
    path = path.rstrip("/")
    last_word = path.rpartition("/")[2].rpartition(":")[2].partition("_")[0]
    for route, provider in _ROUTES.get(last_word, ()):
        if found := re.search(route.path + "$", path):
            expected = re.compile(route.body.encode()) if isinstance(route.body, str) else route.body
            model = unquote(found[1]) if found.lastindex else ""
            return Endpoint(path, model, expected, bool(provider.layouts))
    return None

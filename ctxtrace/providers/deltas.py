"""Builds a reply from a stream's deltas, in linear time and without changing the deltas."""

from abc import ABC, abstractmethod
from collections.abc import Container

from ctxtrace.model import Json
from ctxtrace.values.encode import decode

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What a reader may raise for an event that is not as its format says."""


class StreamReader(ABC):
    """Collects the events of one streamed reply in one format."""

    stopped = False
    """The model has finished, though its usage may be still to come."""
    over = False
    """No more events can follow."""

    @staticmethod
    @abstractmethod
    def claims(event: dict[str, Json]) -> bool:
        """Whether the event is in this reader's format."""

    @abstractmethod
    def add(self, event: dict[str, Json]) -> None:
        """Takes the next event."""

    @abstractmethod
    def body(self) -> dict[str, Json]:
        """The body that a call without streaming would have returned. It may still hold `Fragments`."""


class Fragments(list[str]):
    """A string that is still growing. Adding to a real string would copy it each time."""


def append(into: dict[str, Json], key: str, fragment: str) -> None:
    """Adds a fragment to the string under `key`."""
    text = into.get(key)
    if type(text) is not Fragments:
        text = into[key] = Fragments([text] if isinstance(text, str) else ())
    text.append(str(fragment))


def merge(into: dict[str, Json], delta: dict[str, Json], joined: Container[str] = ()) -> dict[str, Json]:
    """Adds a delta to `into`, and returns that.

    Lists grow, and so do strings under the `joined` keys. Any other value replaces the last, unless empty.
    """
    for key, value in delta.items():
        kind = type(value)
        if kind is str and key in joined:
            append(into, key, value)
        elif kind is dict or kind is list:
            if type(into.get(key)) is not kind:
                into[key] = kind()
            if kind is dict:
                merge(into[key], value, joined)
            else:
                into[key] += value
        elif value or key not in into:
            into[key] = value
    return into


def without_nulls(values: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in values.items() if value is not None}


def parsed_arguments(text: Fragments) -> Json:
    """A tool call's arguments as JSON. Arguments that were cut short stay text."""
    whole = "".join(text)
    try:
        return decode(whole.encode("utf-8", "backslashreplace")) if whole else {}
    except (ValueError, RecursionError):
        return whole


def joined_up(value: Json) -> Json:
    """A copy of the value in which all `Fragments` are strings."""
    if type(value) is Fragments:
        return "".join(value)
    if isinstance(value, dict):
        return {key: joined_up(item) for key, item in value.items()}
    return [joined_up(item) for item in value] if isinstance(value, list) else value

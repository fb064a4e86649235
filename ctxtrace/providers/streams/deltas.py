"""What the formats share: building a value from deltas, without changing them and in linear time."""

from abc import ABC, abstractmethod
from collections.abc import Container

from ctxtrace.model import Json
from ctxtrace.values.encode import decode


class Fold(ABC):
    """One reply in one format, as far as it has come."""

    stopped = False
    """The model has finished, though its usage may be still to come."""
    over = False
    """Nothing can follow."""

    @staticmethod
    @abstractmethod
    def claims(event: dict[str, Json]) -> bool: ...

    @abstractmethod
    def add(self, event: dict[str, Json]) -> None: ...

    @abstractmethod
    def body(self) -> dict[str, Json]:
        """May hold Text."""


class Text(list[str]):
    """A string in fragments, since adding to a string copies it."""


def append(into: dict[str, Json], key: str, fragment: str) -> None:
    if type(text := into.get(key)) is not Text:
        text = into[key] = Text([text] if isinstance(text, str) else ())
    text.append(str(fragment))


def merge(into: dict[str, Json], delta: dict[str, Json], joined: Container[str] = ()) -> dict[str, Json]:
    """Strings under `joined` keys grow, as do lists. Another value replaces the last, unless empty."""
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


def present(values: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in values.items() if value is not None}


def arguments(text: Text) -> Json:
    """A tool's input. One that was cut short stays text."""
    whole = "".join(text)
    try:
        return decode(whole.encode("utf-8", "backslashreplace")) if whole else {}
    except (ValueError, RecursionError):
        return whole


def settled(value: Json) -> Json:
    if type(value) is Text:
        return "".join(value)
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    return [settled(item) for item in value] if isinstance(value, list) else value

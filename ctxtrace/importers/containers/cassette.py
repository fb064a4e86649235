"""Turns a vcrpy cassette from YAML into JSON. PyYAML is imported only when there is one to read."""

import json
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

from ctxtrace.importers.log import MAX_DEPTH
from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.read import UnreadableTrace

BINARY_KEY = "base64_string"
"""The only key of the object that stands for a `!!binary` value."""
MAX_GROWTH = 20
"""How many times its own length a cassette may stand for, once its aliases are written out."""
_START = lazy_pattern(
    r"(?:(?:#|%YAML|---|version:).*+\n\s*+)*+interactions:\s*+-\s++(?:request|response):\s*?\n"
)
"""`interactions:` and then `- request:`, after any comments or the version."""


def starts_cassette(opening: Iterable[str]) -> bool:
    """Whether a file's first lines are those of a cassette in YAML. Other YAML is never parsed."""
    return bool(_START.match("".join(opening)))


def cassette_as_json(text: str, name: str) -> str:
    """A cassette as one line of JSON. Raises `UnreadableTrace` if it is not valid YAML, or past a limit."""
    import yaml

    # libyaml is many times faster, but PyYAML can be built without it.
    loader: Any = type("CassetteLoader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_multi_constructor("", _untagged)
    try:
        _check_limits(yaml.parse(text, loader), len(text), name)
        return json.dumps(yaml.load(text, loader), default=_as_json_value, skipkeys=True)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        # PyYAML's own message may quote the line, and that may be a header with a key.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UnreadableTrace(f"{name} looks like a log (vcrpy), but is not valid YAML{place}.") from None


def _check_limits(events: Iterable[Any], length: int, name: str) -> None:
    """Refuse nesting that would overflow libyaml's stack, and aliases that would fill the memory."""
    import yaml

    size = 0
    sizes: dict[str | None, int] = {}  # of each anchor's value
    unfinished: list[tuple[str | None, int]] = []  # each open collection's anchor, and the size before it
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = unfinished.pop()
            sizes[anchor] = size - size_before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        if len(unfinished) > MAX_DEPTH:
            raise UnreadableTrace(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.")
        if size > MAX_GROWTH * length:
            raise UnreadableTrace(f"{name} has aliases past the limit of {MAX_GROWTH} times its length.")


def _untagged(loader: Any, tag: str, node: Any) -> Json:
    """The plain data under a tag that the safe loader does not know. No Python object is made of it."""
    if node.id == "mapping":
        return loader.construct_mapping(node)
    if node.id == "sequence":
        # A tuple, since it may be a key: aiohttp's header names are saved as `? !!python/object/apply:…istr`.
        return tuple(loader.construct_sequence(node))
    return loader.construct_scalar(node)


def _as_json_value(value: object) -> Json:
    """What stands in JSON for bytes, a date or a set."""
    return {BINARY_KEY: b64encode(value).decode()} if isinstance(value, bytes) else str(value)

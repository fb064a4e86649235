"""The changed values of an edited schema, call or result, by path."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from ctxtrace.model import Block, Json
from ctxtrace.providers.tool_schemas import is_definition, plain_definition
from ctxtrace.text.sequences import gaps, likeness, matches, most_alike, shingles
from ctxtrace.text.volatile import Volatile

_PLAIN_KEY = re.compile(r"[\w$-]+")
_MOST_WEIGHED = 2_500  # pairs of items; of more, each is taken to stand for the one in its place
_ALIKE = 0.3
_ABSENT = object()
_spell = json.JSONEncoder(ensure_ascii=False).encode
_canonical = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


class ValueChange(NamedTuple):
    path: str
    old: str | None
    new: str | None
    """JSON text, or None on the side that lacks the path."""


def value_changes(before: Block, after: Block, mask: Volatile) -> Iterator[ValueChange]:
    """None unless both blocks are JSON and differ in value. Lazy: take only what is shown."""
    with suppress(ValueError, RecursionError):
        old, new = (json.loads(block.text) if block.data is None else block.data for block in (before, after))
        if is_definition(before) and is_definition(after) and old.keys() != new.keys():
            old, new = plain_definition(old), plain_definition(new)
        if isinstance(old, dict | list) and type(old) is type(new):
            yield from _changes("", old, new, mask)


def _changes(path: str, old: Json, new: Json, mask: Volatile) -> Iterator[ValueChange]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            step = f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{_spell(key)}]"
            yield from _changes(path + step, old.get(key, _ABSENT), new.get(key, _ABSENT), mask)
    elif isinstance(old, list) and isinstance(new, list):
        for i, j in _differing_items(old, new, mask):
            x, y = _ABSENT if i is None else old[i], _ABSENT if j is None else new[j]
            yield from _changes(f"{path}[{i if j is None else j}]", x, y, mask)
    elif type(old) is not type(new) or old != new:
        x, y = (None if value is _ABSENT else _spell(value) for value in (old, new))
        # The key says whether a value is a time, and a missing value is not a null.
        if None in (x, y) or mask(f"{path}: {x}") != mask(f"{path}: {y}"):
            yield ValueChange(path.removeprefix("."), x, y)


def _differing_items(
    old: list[Json], new: list[Json], mask: Volatile
) -> Iterator[tuple[int | None, int | None]]:
    """Lined up first, so that an item put in at the top does not shift all the others."""
    a, b = (_masked(items, mask) for items in (old, new))
    for lost, gained in gaps(matches(a, b), len(a), len(b)):
        if len(lost) == len(gained) or len(lost) * len(gained) > _MOST_WEIGHED:
            yield from zip_longest(lost, gained)
            continue
        x, y = [shingles(a[i]) for i in lost], [shingles(b[j]) for j in gained]
        alike = [(i, j) for i, j in most_alike(x, y) if likeness(x[i], y[j]) >= _ALIKE]
        done = 0, 0
        for i, j in (*alike, (len(x), len(y))):
            yield from ((at, None) for at in lost[done[0] : i])
            yield from ((None, at) for at in gained[done[1] : j])
            yield from zip(lost[i : i + 1], gained[j : j + 1], strict=True)
            done = i + 1, j + 1


def _masked(items: list[Json], mask: Volatile) -> list[str]:
    """In one pass, unless a pattern of the user's reaches from one item into the next."""
    spelt = list(map(_canonical, items))
    masked = mask("\n".join(spelt)).split("\n")
    return masked if len(masked) == len(spelt) else list(map(mask, spelt))

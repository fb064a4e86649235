"""Holds a baseline's distinct pieces, so that each is written once.

A piece that is used in one place is written there. Any other goes under `shared`, and is used by name.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Indel

from ctxtrace.model import Json, Piece
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.providers.read import as_message, read_tool, read_turn
from ctxtrace.store.baseline.notation import escaped, to_notation
from ctxtrace.values.text import text_of

PieceNumbers = int | list[int]
"""A field's one piece or list of pieces, by their numbers in the pool."""
_NAME_WORDS = 5
_NAME_LENGTH = 40
"""The most characters of its first words that go into a shared piece's name."""


@dataclass(frozen=True, slots=True)
class Use:
    """A placeholder for a piece in the document, until it is known whether the piece is shared."""

    number: int


class PiecePool:
    """Numbers the distinct pieces, counts their uses, and finally writes them into the document."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._pieces: list[tuple[str, Piece]] = []
        """By number: the field that each piece was first seen in, and the piece."""
        self._uses = Counter[int]()

    def add(self, field: str, piece: Piece) -> int:
        """Adds a piece unless an equal one is there, and returns its number."""
        identity = json.dumps([piece.value, piece.missing, piece.unstored])
        if identity not in self._numbers:
            self._numbers[identity] = len(self._pieces)
            self._pieces.append((field, piece))
        return self._numbers[identity]

    def use(self, number: int) -> Use:
        """Counts one use of a piece, and returns the placeholder for it."""
        self._uses[number] += 1
        return Use(number)

    def field_entry(self, pieces: PieceNumbers, before: PieceNumbers | None) -> Json:
        """A field as edits to the previous step's: from A B C to B C D is `["@drop 1", "@keep", D]`.

        Keeping all the rest is a bare `@keep`, which need not change when an earlier step grows.
        """
        if pieces == before:
            return "@keep"
        if isinstance(pieces, int):
            return self.use(pieces)
        old: Sequence[int] = before if isinstance(before, list) else ()
        entry: list[Json] = []
        old_done = new_done = 0
        for old_start, new_start, size in _common_stretches(old, pieces):
            if old_start > old_done:
                entry.append(f"@drop {old_start - old_done}")
            entry += map(self.use, pieces[new_done:new_start])
            old_done, new_done = old_start + size, new_start + size
            entry.append("@keep" if old_done == len(old) else f"@keep {size}")
        return entry + list(map(self.use, pieces[new_done:]))

    def document(self, traces: Json) -> dict[str, Json]:
        """The baseline's `shared` pieces, and its `traces` with each placeholder filled in."""
        names = self._shared_names()

        def fill(value: Json) -> Json:
            if isinstance(value, Use):
                return f"@use {names[value.number]}" if value.number in names else self._json(value.number)
            if isinstance(value, dict):
                return {key: fill(item) for key, item in value.items()}
            return list(map(fill, value)) if isinstance(value, list) else value

        shared = {name: self._json(number) for number, name in names.items()}
        return ({"shared": shared} if shared else {}) | {"traces": fill(traces)}

    def _json(self, number: int) -> Json:
        """A piece in the baseline's notation."""
        _, piece = self._pieces[number]
        if piece.missing:
            return "@missing"
        value = to_notation(piece.value)
        if piece.unstored:
            return {"@unstored": value}
        return escaped(value) if isinstance(value, str) else value

    def _shared_names(self) -> dict[int, str]:
        """A name for each piece that is used more than once: `system`, `user: Find A`, `user: Find A #2`.

        First words are added only where the kind is not enough, so that an edit seldom changes a name.
        """
        labels = {number: _label(*self._pieces[number]) for number, uses in self._uses.items() if uses > 1}
        kinds, seen = Counter(kind for kind, _ in labels.values()), Counter[str]()
        names = {}
        for number, (kind, words) in labels.items():
            name = (kind if kinds[kind] == 1 else f"{kind}: {words}").replace("#", "")
            seen[name] += 1
            names[number] = name if seen[name] == 1 else f"{name} #{seen[name]}"
        return names


def _common_stretches(old: Sequence[int], new: list[int]) -> list[tuple[int, int, int]]:
    """The stretches that both lists have, each as its start in `old`, its start in `new` and its length."""
    if old and new[: len(old)] == old:
        return [(0, 0, len(old))]
    return [(same.a, same.b, same.size) for same in Indel.opcodes(old, new).as_matching_blocks() if same.size]


def _label(field: str, piece: Piece) -> tuple[str, str]:
    """A piece's kind (its role, `tool NAME`, or else its field) and its first words."""
    value, kind, text = piece.value, field, text_of(piece.value)
    if SLOT_OF.get(field) == "tools" and isinstance(value, dict) and (blocks := read_tool(value)):
        kind = f"tool {blocks[0].name}"
    elif (message := as_message(value)) and (blocks := read_turn(value, "user")):
        kind, text = message["role"], blocks[0].text
    return kind, " ".join(re.findall(r"\w+", text[: 4 * _NAME_LENGTH])[:_NAME_WORDS])[:_NAME_LENGTH]

"""A baseline's distinct pieces, each written once: where it is used, or by name if that is several places."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Indel

from ctxtrace.model import Json, Piece
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.providers.read import (
    as_message,
    read_tool,
    read_turn,
)
from ctxtrace.store.baseline.notation import escaped, spelled
from ctxtrace.values.text import text_of

Held = int | list[int]
"""A field's pieces, by their numbers in the pool."""
_NAME_LENGTH = 40


@dataclass(frozen=True, slots=True)
class Use:
    """Stands in the document until it is known whether the piece is used again."""

    number: int


class Pool:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._pieces: list[tuple[str, Piece]] = []
        self._uses = Counter[int]()

    def number(self, field: str, piece: Piece) -> int:
        identity = json.dumps([piece.value, piece.missing, piece.unstored])
        if identity not in self._numbers:
            self._numbers[identity] = len(self._pieces)
            self._pieces.append((field, piece))
        return self._numbers[identity]

    def use(self, number: int) -> Use:
        self._uses[number] += 1
        return Use(number)

    def entry(self, held: Held, before: Held | None) -> Json:
        """A field in terms of the step before. A bare `@keep` stays true when an earlier step grows."""
        if held == before:
            return "@keep"
        if isinstance(held, int):
            return self.use(held)
        old: Sequence[int] = before if isinstance(before, list) else ()
        entry: list[Json] = []
        passed = written = 0
        for start, at, size in _common(old, held):
            entry += [f"@drop {start - passed}"] * (start > passed)
            entry += map(self.use, held[written:at])
            passed, written = start + size, at + size
            entry.append("@keep" if passed == len(old) else f"@keep {size}")
        return entry + list(map(self.use, held[written:]))

    def filled(self, traces: Json) -> dict[str, Json]:
        """The `shared` pieces, and the `traces` with each use written out."""
        names = self._names()

        def fill(value: Json) -> Json:
            if isinstance(value, Use):
                return f"@use {names[value.number]}" if value.number in names else self._entry(value.number)
            if isinstance(value, dict):
                return {key: fill(item) for key, item in value.items()}
            return list(map(fill, value)) if isinstance(value, list) else value

        shared = {name: self._entry(number) for number, name in names.items()}
        return ({"shared": shared} if shared else {}) | {"traces": fill(traces)}

    def _entry(self, number: int) -> Json:
        _, piece = self._pieces[number]
        if piece.missing:
            return "@missing"
        value = spelled(piece.value)
        return {"@unstored": value} if piece.unstored else escaped(value) if isinstance(value, str) else value

    def _names(self) -> dict[int, str]:
        """By kind, with opening words only where the kind is not enough: an edit seldom changes a name."""
        labels = {number: _label(*self._pieces[number]) for number, uses in self._uses.items() if uses > 1}
        kinds, seen = Counter(kind for kind, _ in labels.values()), Counter[str]()
        names = {}
        for number, (kind, words) in labels.items():
            name = (kind if kinds[kind] == 1 else f"{kind}: {words}").replace("#", "")
            seen[name] += 1
            names[number] = name if seen[name] == 1 else f"{name} #{seen[name]}"
        return names


def _common(old: Sequence[int], new: list[int]) -> list[tuple[int, int, int]]:
    if old and new[: len(old)] == old:
        return [(0, 0, len(old))]
    return [(run.a, run.b, run.size) for run in Indel.opcodes(old, new).as_matching_blocks() if run.size]


def _label(field: str, piece: Piece) -> tuple[str, str]:
    value, kind, text = piece.value, field, text_of(piece.value)
    if SLOT_OF.get(field) == "tools" and isinstance(value, dict) and (found := read_tool(value)):
        kind = f"tool {found[0].name}"
    elif (message := as_message(value)) and (found := read_turn(value, "user")):
        kind, text = message["role"], found[0].text
    return kind, " ".join(re.findall(r"\w+", text[: 4 * _NAME_LENGTH])[:5])[:_NAME_LENGTH]

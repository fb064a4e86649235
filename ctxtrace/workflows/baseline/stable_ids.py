"""Pieces without what a provider makes up anew on each run: ids, signatures and encrypted reasoning."""

import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

from ctxtrace.model import Block, Json, Media, Source
from ctxtrace.providers import keys
from ctxtrace.providers.read import (
    as_message,
    read_item,
    read_turn,
)
from ctxtrace.sections import named_parts
from ctxtrace.values import media

_LONGEST_HINT = 40


def blocks_in(part: str | None, value: Json) -> list[Block]:
    """`part` is None for a piece of a request's conversation."""
    return read_turn(value, "user") if part is None else named_parts.read_part(part, value, False)


class IdNormalizer:
    """For one trace. A call's new id spells its name and arguments, so no other call's id depends on it."""

    def __init__(self, pieces: Iterable[tuple[str | None, Json]]) -> None:
        self._ids: dict[str, str] = {}
        blocks: list[Block] = []
        for part, value in pieces:
            blocks += (own := blocks_in(part, value))
            # An id that the model reads as text stays as it is, and so must whatever refers to it.
            _swapped(value, partial(self._keep_if_shown, own))
        taken = set(self._ids)
        numbers: dict[str, count[int]] = {}
        for block in sorted(blocks, key=lambda block: block.source is not Source.TOOL_CALLS):
            while block.call_id and block.call_id not in self._ids:
                number = next(numbers.setdefault(hint := _hint(block), count(1)))
                if (name := hint if number == 1 else f"{hint} {number}") not in taken:
                    self._ids[block.call_id] = name

    def steady(self, part: str | None, value: Json) -> Json:
        blocks = blocks_in(part, value)

        def stand_in(key: str, text: str) -> str:
            if text in self._ids:
                return self._ids[text]
            return text if _is_shown(text, blocks) else "[id]" if key in keys.IDS else "[sealed]"

        def describe(text: str, found: Media) -> str:
            return text if _is_shown(text, blocks) else media.description(found)

        is_turn = part is None or as_message(value) or read_item(value)
        steady = media.swapped(_swapped(value, stand_in) if is_turn else value, describe)
        # Whatever else a section's words are worked out from has to stay too.
        is_same = [block.text for block in blocks_in(part, steady)] == [block.text for block in blocks]
        return steady if is_same else _swapped(value, lambda _, text: self._ids.get(text, text))

    def _keep_if_shown(self, blocks: list[Block], key: str, text: str) -> str:
        if key in keys.IDS and _is_shown(text, blocks):
            self._ids[text] = text
        return text


def _swapped(value: Json, swap: Callable[[str, str], str]) -> Json:
    if isinstance(value, list):
        return [_swapped(item, swap) for item in value]
    if not isinstance(value, dict):
        return value
    swapped, signatures = {}, keys.signature_keys(value)
    for key, item in value.items():
        if key in keys.MESSAGE_METADATA and as_message(value):
            continue
        if item and isinstance(item, str) and (key in keys.IDS or key in signatures):
            swapped[key] = swap(key, item)
        else:
            swapped[key] = item if key in keys.APPLICATION_DATA else _swapped(item, swap)
    return swapped


def _is_shown(text: str, blocks: list[Block]) -> bool:
    quoted = json.dumps(text, ensure_ascii=False)
    return any(quoted in block.text for block in blocks)


def _hint(block: Block) -> str:
    if block.source is not Source.TOOL_CALLS:
        return "unknown call"
    given = [block.data[key] for key in sorted(block.data)] if isinstance(block.data, dict) else block.text
    words = " ".join(re.findall(r"\w+", str(given).replace("\\n", " ")))
    half = _LONGEST_HINT // 2
    return f"{block.name}({words if len(words) <= _LONGEST_HINT else f'{words[:half]}…{words[-half:]}'})"

"""Replaces what a provider makes afresh on each run, so that a baseline does not change with it.

A tool call's id becomes its name and arguments, such as `look_up(42)`. Any other id becomes `[id]`, a
signature or encrypted reasoning `[sealed]`, and an image or a file its description. A value that appears in a
block's text stays as it is, since the model read it.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from ctxtrace.model import Block, Json, Media, Source
from ctxtrace.providers import keys, media
from ctxtrace.providers.formats.openai_responses import sealed_summaries
from ctxtrace.providers.read import as_message, read_item, read_turn
from ctxtrace.sections import named_parts

_MAX_ARGUMENTS_LENGTH = 40
"""The most characters of a call's arguments that go into its new id."""


def blocks_in(part: str | None, value: Json) -> list[Block]:
    """The blocks of a piece that stands under the name `part` or, for None, in a request's conversation."""
    return read_turn(value, "user") if part is None else named_parts.read_part(part, value, False)


def described_images(value: Json) -> Json:
    """The `images` of an Ollama request, or one of them, described. Only their field shows what they are."""
    return media.replace_images(value, lambda _, found: media.description(found))


class IdNormalizer:
    """Replaces the ids in one trace's pieces, which are given as (part, value), as for `blocks_in`.

    A call's new id comes from its name and arguments, so adding a different call changes no other id.
    """

    def __init__(self, pieces: Iterable[tuple[str | None, Json]]) -> None:
        self._ids: dict[str, str] = {}
        """The new id for each old one."""
        all_blocks: list[Block] = []
        summaries: list[str] = []
        for part, value in pieces:
            summaries += sealed_summaries([value])
            blocks = blocks_in(part, value)
            all_blocks += blocks
            # An id that the model reads as text stays as it is, and so must whatever refers to it.
            _swapped(value, partial(self._keep_if_shown, blocks))
        # Numbered, because it matters which reply brought which summary.
        for number, text in enumerate(dict.fromkeys(summaries), 1):
            self._ids.setdefault(text, f"[sealed summary {number}]")
        taken = set(self._ids)
        uses = Counter[str]()
        for block in sorted(all_blocks, key=lambda block: block.source is not Source.TOOL_CALLS):
            while block.call_id and block.call_id not in self._ids:
                label = _call_label(block)
                uses[label] += 1
                name = label if uses[label] == 1 else f"{label} {uses[label]}"
                if name not in taken:
                    self._ids[block.call_id] = name

    def normalized(self, part: str | None, value: Json) -> Json:
        """A piece's value with its ids, signatures and media replaced."""
        blocks = blocks_in(part, value)

        def stand_in(key: str, text: str) -> str:
            if text in self._ids or _is_shown(text, blocks):
                return self._ids.get(text, text)
            return "[id]" if key in keys.IDS else "[sealed]"

        def describe(text: str, found: Media) -> str:
            return text if _is_shown(text, blocks) else media.description(found)

        is_turn = part is None or as_message(value) or read_item(value)
        result = media.replace_payloads(_swapped(value, stand_in) if is_turn else value, describe)
        # If that changed any block's text, replace only the ids of calls.
        is_same = [block.text for block in blocks_in(part, result)] == [block.text for block in blocks]
        return result if is_same else _swapped(value, lambda _, text: self._ids.get(text, text))

    def _keep_if_shown(self, blocks: list[Block], key: str, text: str) -> str:
        """A `swap` that changes nothing, but notes that an id in the blocks' text must keep its value."""
        if key in keys.IDS and _is_shown(text, blocks):
            self._ids[text] = text
        return text


def _swapped(value: Json, swap: Callable[[str, str], str]) -> Json:
    """A copy with `swap(key, text)` in place of each id and signature, and without a message's metadata."""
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
    """Whether the text appears as a JSON string in the text of any of the blocks."""
    quoted = json.dumps(text, ensure_ascii=False)
    return any(quoted in block.text for block in blocks)


def _call_label(block: Block) -> str:
    """A call's name and the words of its arguments, with the middle cut out if long: `look_up(42)`."""
    if block.source is not Source.TOOL_CALLS:
        return "unknown call"
    given = [block.data[key] for key in sorted(block.data)] if isinstance(block.data, dict) else block.text
    words = " ".join(re.findall(r"\w+", str(given).replace("\\n", " ")))
    half = _MAX_ARGUMENTS_LENGTH // 2
    short = words if len(words) <= _MAX_ARGUMENTS_LENGTH else f"{words[:half]}…{words[-half:]}"
    return f"{block.name}({short})"

"""The edits of `rerun` that flags give, and the list of what any edit has changed."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rapidfuzz.distance import LCSseq

from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Block, Source
from ctxtrace.names import source_named


class Change(NamedTuple):
    """One section that an edit has changed."""

    kind: Literal["dropped", "edited", "moved"]
    source: Source
    block: Block
    text: str
    """Its new text. Empty if it was dropped."""


def sources_in(original: Original) -> dict[Block, Source]:
    """The source of each of a step's blocks. A request that was made twice goes by its later place."""
    return dict(zip(original.step.blocks, original.step.block_sources(), strict=True))


def dropped(original: Original, parts: Sequence[Part], name: str) -> list[Part]:
    """The parts without a source, the sections of one name, or the call and the result of one id.

    Raises CtxtraceError if the step has none, or none that may be left out.
    """
    named = _blocks_named(original, name)
    if not (gone := {block for block in named if original.can_send(block) and original.can_drop(block)}):
        why = "the request needs it" if any(map(original.can_send, named)) else "it is never sent"
        raise CtxtraceError(f"--drop: {name!r} cannot be dropped, since {why}.")
    return [part for part in parts if part.block not in gone]


def _blocks_named(original: Original, name: str) -> list[Block]:
    """A source's own name comes first, then a section's name or id, and then an alias such as `docs`."""
    sources, typed = sources_in(original), name.strip().casefold()
    by_source = [block for block, source in sources.items() if source is source_named(name)]
    by_name = [
        block for block in sources if typed and typed in (block.name.casefold(), block.call_id.casefold())
    ]
    is_source = any(typed == source for source in Source)
    if named := by_source if is_source else by_name or by_source:
        return named
    present = list(dict.fromkeys(map(str, sources.values())))
    advice = suggestion(name, {*present, *(block.name for block in sources)})
    advice = advice or f" It has {', '.join(present)}, and `ctxtrace show` names its sections."
    raise CtxtraceError(f"--drop: {original.ref} has no source or section {name!r}.{advice}")


def replaced(original: Original, parts: Sequence[Part], old: str, new: str) -> list[Part]:
    """The parts with `new` for each `old`, even where JSON has escaped it. Raises if nothing would change."""
    if not old or old == new:
        raise CtxtraceError("--replace needs a text to look for, and another to put in its place.")
    edited = [
        Part(block, _replaced_in(text, old, new) if original.can_edit(block) else text)
        for block, text in parts
    ]
    if edited != list(parts):
        return edited
    if holder := next((block for block, text in parts if old in text), None):
        raise CtxtraceError(
            f"--replace: {old!r} is only in {holder.source} {holder.name}, which cannot be edited."
        )
    raise CtxtraceError(f"--replace: no section that is sent holds {old!r}. Letter case counts.")


def _replaced_in(text: str, old: str, new: str) -> str:
    """In JSON, the text is looked for as a string spells it, and the new one is spelt alike."""
    if text.lstrip().startswith(("{", '["', "[{")):
        for is_ascii in (False, True):
            was, now = (json.dumps(each, ensure_ascii=is_ascii)[1:-1] for each in (old, new))
            if was in text:
                return text.replace(was, now)
    return text.replace(old, new)


def changes_in(original: Original, parts: Sequence[Part]) -> list[Change]:
    """How the parts differ from the original's: what is dropped, then what is edited or moved."""
    sources = sources_in(original)
    missing = Counter(part.block for part in original.parts) - Counter(part.block for part in parts)
    changes = [Change("dropped", sources[block], block, "") for block in missing.elements()]
    places: dict[Block, list[int]] = {}
    for at, part in reversed(list(enumerate(original.parts))):
        places.setdefault(part.block, []).append(at)
    order = [places[block].pop() if places[block] else -1 for block, _ in parts]
    runs = LCSseq.editops(order, sorted(order)).as_matching_blocks()
    steady = {at for run in runs for at in order[run.a : run.a + run.size]}
    for at, (block, text) in zip(order, parts, strict=True):
        if text != block.text:
            changes.append(Change("edited", sources[block], block, text))
        if at not in steady:
            changes.append(Change("moved", sources[block], block, text))
    return changes

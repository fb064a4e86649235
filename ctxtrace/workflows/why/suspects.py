"""The parts of a context that may be causes, and how to write the context with some of them undone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxtrace.client.variants import Original, Part
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.statements import Statement, statements

Kind = Literal["present", "missing", "edited", "moved"]


@dataclass(eq=False, frozen=True)
class Suspect:
    """A statement, or a whole section that cannot be cut. To undo it is to remove it or change it back."""

    kind: Kind
    block: Block
    source: Source
    text: str
    was: str = ""
    """For an edit, the text in the good context. For a section that moved, where it went."""
    swaps_sources: bool = False
    """It moved, and its source now stands on the other side of some other source."""


class Stretch(NamedTuple):
    """Some of a section's text, as it is and as it is when its suspect is undone."""

    text: str
    suspect: Suspect | None = None
    undone: str = ""


class Place(NamedTuple):
    """A section, at one place where it may stand."""

    part: Part
    stretches: Sequence[Stretch] = ()
    """Empty if its text never changes."""
    only_if: Sequence[tuple[Suspect, bool]] = ()
    """It stands here only if each of these suspects is undone (True) or is not (False)."""
    is_lost: bool = False
    """Only the good context has it, so it stands here only when some of it is put back."""


class Template:
    """A context with its suspects marked."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        whole = ([suspect for suspect, _ in place.only_if] for place in places)
        within = ([stretch.suspect for stretch in place.stretches if stretch.suspect] for place in places)
        self.suspects = list(
            dict.fromkeys(each for a, b in zip(whole, within, strict=True) for each in a + b)
        )
        """In the order of the context."""

    def variant(self, undone: Collection[Suspect]) -> list[Part]:
        """The context with these suspects undone."""
        parts = []
        for place in self._places:
            if any((suspect in undone) != wanted for suspect, wanted in place.only_if):
                continue
            if not any(stretch.suspect in undone for stretch in place.stretches):
                if not place.is_lost:
                    parts.append(place.part)
            elif text := _rewritten(place, undone):
                parts.append(Part(place.part.block, text))
        return parts


def _rewritten(place: Place, undone: Collection[Suspect]) -> str:
    """A section's text with some suspects undone. Empty if nothing but punctuation would be left."""
    stretches, original = place.stretches, place.part.text
    kinds = {each.suspect.kind if each.suspect in undone else "" for each in stretches if each.suspect}
    is_shared = any(each.suspect is None and each.undone for each in stretches)
    if kinds == {"present"} and not is_shared:
        return ""
    text = "".join(each.undone if each.suspect in undone else each.text for each in stretches).rstrip()
    return text + original[len(original.rstrip()) :] if text else ""


def kept(text: str) -> Stretch:
    """A statement that is no suspect, so that its section is never left out."""
    return Stretch(text, None, text)


def template_of(step: Step, original: Original, tool: str | None) -> Template:
    """A step's context, in which each statement is a suspect, and so is each section that cannot be cut.

    The question that was asked and the definition of `tool` are not. Without them the model could not act at
    all, which says nothing of why it acted as it did.
    """
    sources = dict(zip(step.blocks, step.block_sources(), strict=True))
    request = [part for part in original.parts if sources[part.block] is Source.USER]
    question = _question_in([part for part in request if can_cut(part.block, original)])
    places = []
    for part in original.parts:
        block, source = part.block, sources[part.block]
        is_the_tool = source is Source.TOOLS and block.name == tool
        if can_cut(block, original):
            stretches = [
                kept(each.text) if (block, at) == question else _stretch(each, block, source)
                for at, each in enumerate(statements(part.text))
            ]
            places.append(Place(part, stretches))
        elif original.can_drop(block) and not is_the_tool:
            places.append(Place(part, only_if=[(Suspect("present", block, source, part.text), False)]))
        else:
            places.append(Place(part))
    return Template(places)


def can_cut(block: Block, original: Original) -> bool:
    """Whether a section's statements can be undone one by one. A call's arguments belong together."""
    if not original.can_edit(block) or block.source is Source.TOOL_CALLS:
        return False
    return any(each.quote for each in statements(block.text))


def _stretch(statement: Statement, block: Block, source: Source) -> Stretch:
    suspect = Suspect("present", block, source, statement.quote) if statement.quote else None
    return Stretch(statement.text, suspect, statement.blank)


def _question_in(request: Sequence[Part]) -> tuple[Block, int] | None:
    """Where the latest request asks for something: its last question, or else its last statement."""
    found = [
        (each.quote.endswith(("?", "？")), (part.block, at))
        for part in request
        for at, each in enumerate(statements(part.text))
        if each.quote
    ]
    return max(reversed(found), key=lambda each: each[0])[1] if found else None

"""Joins a variant's sections into units, and gives each unit its JSON."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxtrace.client.places import Kind, Place, Places, value_at
from ctxtrace.model import Block, Json, JsonPath, Media, Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers import blocks
from ctxtrace.providers.media import is_stand_in, replace_payloads
from ctxtrace.providers.writing.writer import STAND_IN, Item, ToolCall, Writer

_ENCRYPTED = lazy_pattern(r'"encrypted_\w++": "[^"]*+"(?:, )?')
"""What only the provider can read in the result of one of its own tools."""


class Part(NamedTuple):
    """One section of a variant, with the text that it is to have."""

    block: Block
    text: str


@dataclass(eq=False, slots=True)
class Unit:
    """The sections that are sent as one text, call, result or image."""

    place: Place
    parts: list[Part] = field(default_factory=list)
    """Empty for a call or a result that is there only for its partner."""
    is_result: bool = False
    """With a call's place, it is the stand-in for that call's result."""
    partner: "Unit | None" = None
    call: ToolCall = ToolCall("", "")  # noqa: RUF009

    @property
    def kind(self) -> Kind:
        return Kind.RESULT if self.is_result else self.place.kind

    @property
    def role(self) -> str:
        return "tool" if self.is_result else self.place.role

    @property
    def text(self) -> str:
        """The sections' texts. A blank line is put between two that did not stand in this order."""
        texts: list[str] = []
        last: Block | None = None
        for block, text in self.parts:
            if block.opaque or not text:
                continue
            follows = (
                last and (last.piece, last.path) == (block.piece, block.path) and last.start < block.start
            )
            if last and not follows and not texts[-1].endswith("\n"):
                texts.append("\n\n")
            texts.append(text)
            last = block
        return "".join(texts)

    @property
    def is_as_recorded(self) -> bool:
        """Whether the recorded JSON says just what the unit is to say."""
        if not (self.parts and self.place.is_native):
            return False
        return "".join(part.text for part in self.parts) == "".join(self.place.texts)


def units_of(parts: Sequence[Part], places: Places, own: Collection[Block]) -> list[Unit]:
    """Joins neighbouring sections of one text, and all those of one result. Blank texts are left out.

    Sections of another step's text join the text beside them, unless they are all of theirs. `own` has the
    blocks of this step.
    """
    lengths: Counter[Place] = Counter()
    for block in {part.block for part in parts if part.block not in own}:
        lengths[places.of(block)] += len(block.text)
    loose = {place for place, length in lengths.items() if length < len(place.root.text)}
    units: list[Unit] = []
    results: dict[Place, Unit] = {}
    held: set[tuple[Unit, Block]] = set()
    for part in parts:
        place = places.of(part.block)
        unit = results.get(place) or (units[-1] if units and _joins(units[-1].place, place, loose) else None)
        if unit is None or (unit, part.block) in held:
            units.append(unit := Unit(place))
        elif unit.place in loose and place not in loose:
            unit.place = place
        unit.parts.append(part)
        held.add((unit, part.block))
        if place.kind is Kind.RESULT:
            results[place] = unit
    return [unit for unit in units if not _is_blank(unit)]


def _joins(last: Place, place: Place, loose: set[Place]) -> bool:
    if last is place:
        return True
    are_alike = (last.kind, last.role) == (place.kind, place.role) and place.kind in (Kind.TEXT, Kind.RESULT)
    is_same_tool = place.kind is not Kind.RESULT or last.root.name == place.root.name
    return are_alike and is_same_tool and (last in loose or place in loose)


def _is_blank(unit: Unit) -> bool:
    if unit.kind is Kind.REASONING:
        return not (unit.place.root.opaque or unit.text.strip())
    return unit.kind in (Kind.TEXT, Kind.DOCUMENT) and not (unit.text.strip() or _is_untouched(unit))


def _is_untouched(unit: Unit) -> bool:
    """Whether a unit is a recorded part that has more than its text, such as a document with an image."""
    return unit.is_as_recorded and len(unit.place.texts) > 1


def item_of(unit: Unit, writer: Writer, previous: Unit | None = None) -> Item:
    """A unit in the writer's format: the recorded JSON if that will do. `previous` is the unit before it."""
    place = unit.place
    if unit.kind in (Kind.CALL, Kind.RESULT):
        return _call_or_result(unit, writer)
    if not place.is_native:
        image = image_in(place.value) if unit.kind is Kind.MEDIA else None
        return writer.image(*image) if image else Item(_plain_text(unit, previous), writer.content_key)
    value, was = place.value, value_at(place.value, place.path)
    if not (unit.is_as_recorded or unit.kind is Kind.MEDIA):
        if list(place.texts) == [was]:
            value = _replaced(value, place.path, unit.text)
        elif unit.kind is not Kind.REASONING:
            value = unit.text
    is_bare_text = not place.key and (isinstance(value, str) or place.in_system_field)
    return Item(value, writer.content_key if is_bare_text else place.key)


def _call_or_result(unit: Unit, writer: Writer) -> Item:
    """A call or a result. A pair of a kind that cannot be written becomes a function's if either changes."""
    assert unit.partner
    pair = unit, unit.partner
    is_plain = all(not each.place.is_native or writer.is_function(each.place.value) for each in pair)
    if all(map(_can_stay, (unit,) if is_plain else pair)):
        return Item(unit.place.value, unit.place.key)
    can_copy_fields = is_plain and unit.place.is_native and not unit.is_result
    like = unit.place.value if can_copy_fields else {}
    if unit.kind is Kind.CALL:
        return writer.call(unit.call, unit.text, like)
    shown = {part.block.text for part in unit.parts if part.block.opaque}
    attached = list(_attachments(unit.place.value, shown)) if unit.place.is_native else []
    return writer.result(unit.call, unit.text if unit.text.strip() else STAND_IN, attached, like)


def _can_stay(unit: Unit) -> bool:
    return unit.is_as_recorded and unit.place.root.call_id in (unit.call.id, "")


def _attachments(value: Json, shown: set[str]) -> Iterator[Json]:
    """The images and files in a result whose blocks have one of these texts."""
    if not isinstance(value, dict | list):
        return
    for inner in value.values() if isinstance(value, dict) else value:
        if not (found := blocks.media("tool", inner)):
            yield from _attachments(inner, shown)
        elif found[0].text in shown:
            yield inner


def _plain_text(unit: Unit, previous: Unit | None) -> str:
    """The text of a unit that has no JSON in this format, with a label where the text alone is not clear."""
    root, text = unit.place.root, unit.text
    if root.part:
        is_said = root.source in (Source.SYSTEM, Source.USER, Source.HISTORY)
        is_first = not (previous and previous.place.root.part == root.part)
        name = f"[{root.name}] " if root.name != root.part and not is_said else ""
        return (f"## {root.part}\n" if is_first and not is_said else "") + name + text
    if root.source is Source.TOOL_CALLS:
        return f"[{root.name} was called with] {text}"
    if root.role == "tool" and (root.served or root.call or root.call_id):
        return f"[{root.name} gave] {_ENCRYPTED.sub('', text)}"
    return text


def image_in(value: Json) -> tuple[str, str] | None:
    """The media type and the base64 of the image that a part holds. None if it holds none."""
    found: list[tuple[str, str]] = []

    def note(text: str, media: Media) -> str:
        if media.type.startswith("image/") and not is_stand_in(text):
            found.append((media.type, text.rpartition(",")[2]))
        return text

    replace_payloads(value, note)
    return next(iter(found), None)


def _replaced(value: Json, path: JsonPath, text: str) -> Json:
    """A copy of the value with `text` at this path."""
    if not path:
        return text
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], text)
    return copy

"""Arranges a variant's units as a conversation that the provider will take."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ctxtrace.client.layout import Layout
from ctxtrace.client.places import Kind, Place
from ctxtrace.client.units import Unit, item_of
from ctxtrace.providers.writing.writer import STAND_IN, Draft, Item, Message


@dataclass
class _Group:
    """The units of one message. With none, it is a stand-in for a turn."""

    role: str
    units: list[Unit] = field(default_factory=list)
    is_rearranged: bool = False

    def has(self, kind: Kind) -> bool:
        return any(unit.kind is kind for unit in self.units)


def draft_of(units: list[Unit], layout: Layout) -> Draft:
    """The system prompt and the messages for units whose calls and results have been paired."""
    writer, draft = layout.writer, Draft()
    draft.documents = [item_of(unit, writer).value for unit in units if unit.kind is Kind.DOCUMENT]
    system, spoken = _split_off_system([unit for unit in units if unit.kind is not Kind.DOCUMENT], layout)
    draft.system = [_message(group, layout) for group in _by_message("system", system)]
    groups = _with_system_in_place(list(_in_order(spoken, layout)), layout)
    groups = _alternating(_with_user_at_ends(groups, layout), layout)
    draft.messages = [_message(group, layout) for group in groups]
    return draft


def _split_off_system(units: list[Unit], layout: Layout) -> tuple[list[Unit], list[Unit]]:
    """The units for the format's system field, and the rest."""
    system: list[Unit] = []
    spoken: list[Unit] = []
    for unit in units:
        is_opening = unit.role == "system" and not (spoken or unit.place.is_native)
        has_field = layout.writer.has_system_field and (unit.place.in_system_field or is_opening)
        (system if has_field else spoken).append(unit)
    return system, spoken


def _in_order(units: list[Unit], layout: Layout) -> Iterator[_Group]:
    """Yields the messages, with the results of each turn's calls straight after that turn."""
    position = {unit: at for at, unit in enumerate(units)}
    for run in _runs(units, layout):
        if run[0].role == "assistant":
            yield from _models_turn(run, layout)
            results = [unit.partner for unit in run if unit.partner]
            if all(result in position and result.call.id for result in results):
                results.sort(key=position.__getitem__)  # without ids, only the order tells them apart
            if results:
                yield _Group("tool", results)
        elif run[0].role != "tool":
            yield from _by_message(run[0].role, run)


def _runs(units: list[Unit], layout: Layout) -> list[list[Unit]]:
    """Splits the units where the speaker changes, and between two turns of the model."""
    runs: list[list[Unit]] = []
    for unit in units:
        last = runs[-1][-1] if runs else None
        if (
            last
            and last.role == unit.role
            and (unit.role != "assistant" or layout.same_turn(last.place, unit.place))
        ):
            runs[-1].append(unit)
        else:
            runs.append([unit])
    return runs


def _models_turn(units: list[Unit], layout: Layout) -> Iterator[_Group]:
    """Yields the messages of one turn. If it has changed, its reasoning comes first."""
    is_rearranged = [unit.place for unit in units] != layout.turn_of(units[0].place)
    is_rearranged |= not all(unit.place.is_native for unit in units)
    if is_rearranged:
        units = sorted(units, key=lambda unit: unit.kind is not Kind.REASONING)
    groups = _by_message("assistant", units)
    has_calls = any(unit.kind is Kind.CALL for unit in units)
    if layout.writer.merges_neighbours and (is_rearranged or has_calls):
        groups = [_Group("assistant", units)]
    for group in groups:
        group.is_rearranged = is_rearranged or layout.has_lost_reasoning(units[0].place)
    if units[-1].kind is Kind.REASONING and (is_rearranged or not layout.writer.merges_neighbours):
        groups.append(_Group("assistant"))  # reasoning must lead to something
    yield from groups


def _by_message(role: str, units: list[Unit]) -> list[_Group]:
    """Groups units by the recorded message that they come from. One that was sent twice stays two."""
    groups: list[_Group] = []
    for _, run in groupby(units, key=lambda unit: unit.place.owner):
        seen: set[tuple[Place, int]] = set()
        for unit in run:
            start = unit.place, unit.parts[0].block.start if unit.parts else 0
            if not seen or start in seen:
                groups.append(_Group(role))
                seen = set()
            seen.add(start)
            groups[-1].units.append(unit)
    return groups


def _with_system_in_place(groups: list[_Group], layout: Layout) -> list[_Group]:
    """Makes a user's message of each system message that stands where the format takes none."""
    has_begun = False
    for at, group in enumerate(groups):
        if group.role == "system":
            is_allowed = group.units[0].place.is_native or not has_begun
            if layout.writer.joins_results_and_text:  # only between the user's turn and the model's
                is_after_user = at > 0 and groups[at - 1].role in ("user", "tool")
                is_allowed &= is_after_user and all(
                    each.role == "assistant" for each in groups[at + 1 : at + 2]
                )
            group.role = "system" if is_allowed else "user"
        has_begun |= group.role != "system"
    return groups


def _with_user_at_ends(groups: list[_Group], layout: Layout) -> list[_Group]:
    """Adds a stand-in for the user where the model would speak first or last, unless it was recorded so."""
    start = next((at for at, group in enumerate(groups) if group.role != "system"), len(groups))
    opener = groups[start].units[0].place if groups[start:] and groups[start].units else None
    has_user = any(group.role == "user" and not group.units[0].place.root.withheld for group in groups)
    if not has_user or (
        groups[start].role != "user" and not (opener and opener is layout.first and opener.is_native)
    ):
        groups.insert(start, _Group("user"))
    last = groups[-1]
    if last.role == "assistant":
        is_prefill = last.units and last.units[-1].place is layout.last and last.units[-1].is_as_recorded
        if not is_prefill:
            groups.append(_Group("user"))
    return groups


def _alternating(groups: list[_Group], layout: Layout) -> list[_Group]:
    """Merges neighbours of one role that were not recorded so. Reasoning stays at the start of a message."""
    merged: list[_Group] = []
    for group in groups:
        if not (merged and _must_merge(merged[-1], group, layout)):
            merged.append(group)
        elif group.has(Kind.REASONING):
            merged += [_Group("user"), group]
        elif group.units:
            merged[-1].units = merged[-1].units + group.units
        elif merged[-1].has(Kind.REASONING):  # the stand-in goes into that message
            merged[-1].is_rearranged = True
    return merged


def _must_merge(first: _Group, second: _Group, layout: Layout) -> bool:
    writer = layout.writer
    is_after_results = (first.role, second.role) == ("tool", "user")
    if not (first.role == second.role or is_after_results):
        return False
    if not (first.units and second.units):
        return writer.merges_neighbours and (not is_after_results or writer.joins_results_and_text)
    last, following = first.units[-1].place, second.units[0].place
    if is_after_results and last.owner is following.owner and not writer.has_tool_messages:
        return True
    may_stay_apart = not (writer.needs_alternation or second.has(Kind.CALL))
    if (may_stay_apart and layout.were_neighbours(last, following)) or (
        is_after_results and not writer.joins_results_and_text
    ):
        return False
    if not (last.is_native or following.is_native):
        return True
    have_one_speaker = (last.message or {}).get("name") == (following.message or {}).get("name")
    return writer.merges_neighbours and have_one_speaker and first.role != "system"


def _message(group: _Group, layout: Layout) -> Message:
    writer, units = layout.writer, group.units
    items = [item_of(unit, writer, previous) for previous, unit in zip([None, *units], units, strict=False)]
    ends_in_reasoning = units and units[-1].kind is Kind.REASONING and writer.merges_neighbours
    if not units or (ends_in_reasoning and group.is_rearranged):
        items.append(Item(STAND_IN, writer.content_key))
    own = (unit.place.message for unit in units if unit.role == group.role and not unit.is_result)
    return Message(group.role, items, next(filter(None, own), None), group.is_rearranged)

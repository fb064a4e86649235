"""Gives every call a result and every result a call, without taking any section's text away."""

import re
from collections import Counter
from zlib import crc32

from ctxtrace.client.layout import Layout
from ctxtrace.client.places import Kind
from ctxtrace.client.units import Unit
from ctxtrace.providers.writing.writer import ToolCall

_VALID_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_LONGEST_NAME = 64


def paired(units: list[Unit], layout: Layout) -> list[Unit]:
    """The units, with a call that has no arguments for each result that lacks one.

    Each call's `partner` is its result, or a stand-in which is not in the list.
    """
    calls = [unit for unit in units if unit.kind is Kind.CALL]
    _pair_as_recorded(units, layout)
    _pair_across_steps(units, calls, layout)
    whole: list[Unit] = []
    for unit in units:
        if unit.kind is Kind.RESULT and not unit.partner:
            assert unit.place.root.call
            call = Unit(layout.places.of(unit.place.root.call))
            _link(call, unit)
            whole.insert(_position_for(call, whole, layout), call)
        whole.append(unit)
    for call in calls:
        if not call.partner:
            _link(call, Unit(call.place, is_result=True))
    _name_calls([unit for unit in whole if unit.kind is Kind.CALL], layout)
    return whole


def valid_name(name: str) -> str:
    """A tool's name in the letters that every format takes."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME] or "tool"


def _link(call: Unit, result: Unit) -> None:
    call.partner, result.partner = result, call


def _pair_as_recorded(units: list[Unit], layout: Layout) -> None:
    """Pairs each result with its own call: the nearest before it, or else the next after it."""
    calls: dict[object, list[Unit]] = {}
    early: dict[object, list[Unit]] = {}
    for unit in units:
        if unit.kind is Kind.CALL:
            calls.setdefault(unit.place, []).append(unit)
        elif unit.kind is Kind.RESULT and unit.place.root.call:
            place = layout.places.of(unit.place.root.call)
            if calls.get(place):
                _link(calls[place].pop(), unit)
            else:
                early.setdefault(place, []).append(unit)
    for asked, results in early.items():
        for call, result in zip(calls.get(asked, ()), results, strict=False):
            _link(call, result)


def _pair_across_steps(units: list[Unit], calls: list[Unit], layout: Layout) -> None:
    """Pairs a result with a call of the same tool in the other step, whose own result it has replaced."""
    order = {unit: at for at, unit in enumerate(units)}
    for result in units:
        if result.kind is not Kind.RESULT or result.partner or not (asked := result.place.root.call):
            continue
        is_own = layout.is_own(result.place)
        free = [
            call
            for call in calls
            if not call.partner and call.place.root.name == asked.name and layout.is_own(call.place) != is_own
        ]
        same = [call for call in free if call.place.root.key == asked.key]
        if candidates := same or [call for call in free if order[call] < order[result]][-1:]:
            _link(min(candidates, key=lambda call: abs(order[call] - order[result])), result)


def _position_for(call: Unit, before: list[Unit], layout: Layout) -> int:
    """Where a call that was left out goes back: into its turn if that has just ended, else at the end."""
    end = len(before)
    while end and before[end - 1].kind is Kind.RESULT:
        end -= 1
    if not (end and layout.same_turn(before[end - 1].place, call.place)):
        return len(before)
    while end and layout.same_turn(before[end - 1].place, call.place):
        if layout.rank(before[end - 1].place) <= layout.rank(call.place):
            break
        end -= 1
    return end


def _name_calls(calls: list[Unit], layout: Layout) -> None:
    """Gives each pair its id: the recorded one, unless that is taken or the format would refuse it."""
    used: Counter[str] = Counter()
    for call in calls:
        assert call.partner
        root, is_native = call.place.root, call.place.is_native
        call_id, attempt = root.call_id, 0
        is_valid = is_native or _VALID_ID.fullmatch(call_id)
        while not is_valid or (call_id and used[call_id] >= layout.most_uses(call_id)):
            attempt += 1
            digest = crc32(f"{attempt} {root.call_id} {root.name} {root.text}".encode(errors="replace"))
            call_id, is_valid = f"c{digest:08x}", True  # nine letters and digits, as Mistral demands
        used[call_id] += 1
        call.call = call.partner.call = ToolCall(call_id, root.name if is_native else valid_name(root.name))

"""Finishes cutting the requests whose context is not where `pieces/slots.py` looks for it.

Which pieces a fingerprint covers can never change. So Cohere's `documents` stay in the frame, and Titan's
request is stored as named parts. In an older trace, DashScope's `input` is one piece. Here such a call gets
the fields and pieces that its provider's `Layout` describes. It keeps its fingerprint, and still adds up to
the request that was sent.
"""

from collections.abc import Iterable
from dataclasses import replace

from ctxtrace.model import Call, Json, Piece, Prefix
from ctxtrace.names import source_named
from ctxtrace.pieces import slots
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.pieces.rebuild import fields_of, values_of
from ctxtrace.providers import PROVIDERS
from ctxtrace.providers.formats import gemini_interactions, ollama
from ctxtrace.providers.provider import Layout, Provider
from ctxtrace.providers.read import FIELDS
from ctxtrace.providers.streams import reply_body
from ctxtrace.values.encode import encode

SLOT_OF = {path: field.slot for path, field in FIELDS.items()} | slots.SLOT_OF
"""The slot of each field that a call can have once it is recut."""
_SLOT_ORDER = ("tools", "schema", "system", "documents", "messages")
_LAYOUTS = [(provider, layout) for provider in PROVIDERS for layout in provider.layouts]
_TOP_KEYS = {path.partition(".")[0] for path in FIELDS}
_USUAL_CONVERSATIONS = {path for path, slot in slots.SLOT_OF.items() if slot == "messages"}

_Pieces = dict[bytes, Piece]
"""The pieces that were cut here, by their JSON, so that the calls which repeat one share it."""


def recut(calls: Iterable[Call]) -> None:
    """Changes the calls that need it, in place. Doing so again changes nothing."""
    made: _Pieces = {}
    for call in calls:
        if isinstance(call.pieces, Prefix) or call.shape == "bare":
            continue
        if call.shape == "parts" and (layout := _layout_of_parts(call)):
            _turn_into_request(call, layout)
        if call.shape == "request":
            _cut_further(call, made)
            if (window := ollama.window_in(call.frame)) and not call.declared("window"):
                call.options = replace(call.options, window=window)


def _layout_of_parts(call: Call) -> Layout | None:
    """The layout of a request that was taken for named parts. None if they are the application's own.

    Every part must be a key of the format, and the keys or the reply must show that it is that format.
    `{"messages": ..., "documents": ...}` alone could be either, and is read well enough as named parts.
    A call that a wrapper timed was posted to a model, so it is a request whatever else it holds.
    """
    was_posted = call.outcome is not None and call.outcome.ms is not None
    given = {*call.fields, *(key for key, value in call.frame.items() if value is not None)}
    for provider, layout in _LAYOUTS:
        if layout.conversation not in call.fields:
            continue
        if was_posted:
            return layout
        others = given - layout.fields.keys() - slots.SLOT_OF.keys() - slots.PARAMETERS
        if not others.issubset(layout.parameters.split()):
            continue
        if any(given.issuperset(sign.split()) for sign in layout.signs):
            return layout
        if not all(map(source_named, given)) and _was_answered_by(provider, call):
            return layout
    return None


def _was_answered_by(provider: Provider, call: Call) -> bool:
    return bool(provider.read_output and provider.read_output(reply_body(call)))


def _turn_into_request(call: Call, layout: Layout) -> None:
    """Puts the parts that are only parameters back into the frame."""
    values = values_of(call.fields, call.pieces)
    fields = {name: own for name, own in fields_of(call) if name in layout.fields or name in slots.SLOT_OF}
    call.shape = "request"
    call.frame = call.frame | {name: value for name, value in values.items() if name not in fields}
    _set_fields(call, {name: (call.fields[name], list(own)) for name, own in fields.items()}, layout.fields)


def _cut_further(call: Call, made: _Pieces) -> None:
    """Takes what a layout describes out of the frame, or out of an object that was stored as one piece."""
    joined = [
        name
        for name, own in fields_of(call)
        if len(own) > 1 and _is_one_value(name, (piece.value for piece in own))
    ]
    has_more = (
        any(call.frame.get(key) is not None for key in _TOP_KEYS) or call.fields.get("input", 0) is None
    )
    if not (joined or has_more):
        return
    fields = {name: (call.fields[name], list(own)) for name, own in fields_of(call)}
    values = values_of(call.fields, call.pieces)
    for name in joined:
        fields[name] = None, [_piece(values[name], made)]
    frame, order = dict(call.frame), list[str]()
    for _, layout in _LAYOUTS:
        if not _has_conversation(layout, values, frame):
            continue
        order += layout.fields
        for path in layout.fields:
            outer, _, inner = path.partition(".")
            if inner and isinstance(values.get(outer), dict) and outer in fields:
                del fields[outer]
                frame[outer] = values[outer]
            if (value := _take(frame, outer, inner)) is None:
                continue
            if isinstance(value, list) and not (value and _is_one_value(path, value)):
                fields[path] = len(value), [_piece(item, made) for item in value]
            else:
                fields[path] = None, [_piece(value, made)]
    if frame.get(slots.ENVELOPE) == {}:  # all that a baseline has of it, so `diff` must not compare it
        del frame[slots.ENVELOPE]
    call.frame = frame
    _set_fields(call, fields, order)


def _is_one_value(field: str, items: Iterable[Json]) -> bool:
    """Whether a field's list is one thing: token ids, or the parts of a single message."""
    if field == "input":
        return all(map(gemini_interactions.is_content, items))
    return field in ("prompt", "context") and all(type(item) is int for item in items)


def _has_conversation(layout: Layout, values: dict[str, Json], frame: dict[str, Json]) -> bool:
    """Whether a request has its conversation where the layout says. `values` are those of its fields."""
    if layout.conversation in values:
        return True
    outer, _, inner = layout.conversation.partition(".")
    if inner:
        return isinstance(values.get(outer), dict) and values[outer].get(inner) is not None
    return frame.get(outer) is not None and _USUAL_CONVERSATIONS.isdisjoint(values)


def _take(frame: dict[str, Json], outer: str, inner: str) -> Json:
    """Takes a value out of the frame, and leaves null in its place. None if there is none."""
    value = frame.get(outer)
    if not inner and value is not None:
        frame[outer] = None
        return value
    if inner and isinstance(value, dict) and value.get(inner) is not None:
        frame[outer] = value | {inner: None}
        return value[inner]
    return None


def _piece(value: Json, made: _Pieces) -> Piece:
    data = encode(value)
    if data not in made:
        made[data] = Piece(value, unstored=bool(STUB.search(data.decode(errors="replace"))))
    return made[data]


def _set_fields(call: Call, fields: dict[str, tuple[int | None, list[Piece]]], order: Iterable[str]) -> None:
    """Gives the call these fields, each with its count, by slot. In a slot, those in `order` come first."""
    names = sorted(dict.fromkeys([*(name for name in order if name in fields), *fields]), key=_rank)
    call.fields = {name: fields[name][0] for name in names}
    call.pieces = tuple(piece for name in names for piece in fields[name][1])


def _rank(field: str) -> int:
    return _SLOT_ORDER.index(SLOT_OF.get(field, "messages"))

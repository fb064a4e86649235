"""Cutting a context into pieces, paying only for those not met lately."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from ctxtrace.model import Json, Shape
from ctxtrace.pieces.fingerprint import digest, fingerprint
from ctxtrace.pieces.privacy import Encoded, Keeper, hash_of, no_content
from ctxtrace.pieces.slots import SAMPLING, SLOT_OF, is_request
from ctxtrace.values.encode import decode, encode, is_omitted, key_text

CACHE_BYTES = 32 << 20
PLAIN_PIECES = 50_000
"""So many are remembered by hash alone, so that traffic beyond the cache is not searched again and again."""

_object_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
_list_decoder = msgspec.json.Decoder(list[msgspec.Raw])
_MARK = b'"%b"' % os.urandom(8).hex().encode()
_PATHS = [(path, slot, *path.partition(".")[::2]) for path, slot in SLOT_OF.items()]


@dataclass(frozen=True, slots=True)
class Cut:
    shape: Shape
    frame: Encoded
    fields: dict[str, int | None]
    pieces: list[Encoded]
    fingerprint: str


class _Tail(NamedTuple):
    """A list after its first item, which is often a prompt with a clock in it."""

    json: memoryview
    items: list[Encoded]

    def marked_in(self, data: bytes) -> bytes | None:
        """The data with one short item in place of these, if it holds them."""
        start = data.find(self.json[:200])
        if start < 0 or not data.startswith(self.json, start):
            return None
        return b"%b,%b%b" % (data[:start], _MARK, data[start + len(self.json) :])


class Cutter:
    """Safe to share between threads: its caches change by single assignments, and a miss only costs time."""

    def __init__(self, keeper: Keeper | None = None) -> None:
        self.keeper = keeper or Keeper()
        self._known: dict[tuple[object, bytes], Encoded] = {}
        self._tails: dict[tuple[str, str], _Tail] = {}
        self._cached_bytes = 0
        self._plain: dict[tuple[str, str], bytes] = {}

    def cut_parts(self, parts: object, trace: str = "") -> Cut:
        """Whatever an application passed to dump_context. `trace` only says which earlier call is likest."""
        if isinstance(parts, Mapping):
            members = _encoded_members(parts)
        elif (data := parts.strip() if isinstance(parts, bytes) else encode(parts)).startswith(b"{"):
            members = _members(data)
        else:
            return self._cut("bare", {"messages": data}, trace)
        return self._cut("request" if is_request(members) else "parts", members, trace)

    def cut_dropped(self, parts: object) -> Cut:
        members = _encoded_members(parts if isinstance(parts, Mapping) else {"other": parts})
        return self._cut("parts", members, "")

    def cut_body(self, body: bytes, trace: str = "") -> Cut:
        """A request as it goes over the wire."""
        return self._cut("request", self._members_after_last(body, trace) or _members(body), trace)

    def piece(self, part: str, data: bytes) -> Encoded:
        if (known := self._known.get((part, data))) is None:
            known = self._new_piece(part, decode(data))
            self._remember(part, data, known)
        return known

    def options(self, options: Json) -> Encoded:
        return self._beside(no_content.of_options, encode(options))

    def _new_piece(self, part: str, value: Json) -> Encoded:
        data = encode(value)
        hash = hash_of(data)
        if (own := self._plain.get((part, hash))) is not None:
            return Encoded(hash, data, own)
        piece = self.keeper.encoded(value, no_content.of_piece, part or "other", digest(part, value))
        if piece.json == data and piece.content:
            if len(self._plain) >= PLAIN_PIECES:
                self._plain = {}
            self._plain[part, hash] = piece.digest
        return piece

    def _beside(self, outlined: Callable[[Json], Json], data: bytes) -> Encoded:
        """What is stored as a piece, but is no part of the context."""
        if (known := self._known.get((outlined, data))) is None:
            known = self.keeper.encoded(decode(data), outlined)
            self._remember(outlined, data, known)
        return known

    def _remember(self, place: object, data: bytes, piece: Encoded) -> None:
        self._spend(2 * len(data) + 400)
        self._known[place, data] = piece

    def _spend(self, size: int) -> None:
        self._cached_bytes += size
        if self._cached_bytes > CACHE_BYTES:
            self._known, self._tails, self._cached_bytes = {}, {}, 0

    def _cut(self, shape: Shape, members: dict[str, bytes], trace: str) -> Cut:
        fields: dict[str, int | None] = {}
        pieces: list[Encoded] = []
        for field, part, data in _take_slots(members) if shape == "request" else _take_parts(members):
            if shape == "parts":
                field = self._part_name(field, fields)
            if data.startswith(b"["):
                items = self._items(part, data, trace)
                fields[field] = len(items)
                pieces += items
            else:
                fields[field] = None
                pieces.append(self.piece(part, data))
        frame = self._beside(no_content.of_frame, _join(members))
        return Cut(shape, frame, fields, pieces, fingerprint([piece.digest for piece in pieces]))

    def _members_after_last(self, body: bytes, trace: str) -> dict[str, bytes] | None:
        """If the body holds the last conversation, parse it without."""
        tail = self._tails.get((trace, "messages"))
        if not (tail and (short := tail.marked_in(body))):
            return None
        try:
            members = _object_decoder.decode(short)
        except msgspec.DecodeError:
            return None
        return {key: bytes(raw).replace(b"," + _MARK, tail.json) for key, raw in members.items()}

    def _part_name(self, name: str, taken: Mapping[str, object]) -> str:
        shown = self.keeper.label(name)
        return shown + str(len(taken)) if shown in taken else shown

    def _items(self, part: str, data: bytes, trace: str) -> list[Encoded]:
        """A list is mostly the trace's last one with more on the end, which one comparison shows."""
        tail = self._tails.get((trace, part))
        raws: list[bytes] = []
        if tail and (short := tail.marked_in(data)):
            with suppress(msgspec.DecodeError):
                raws = list(map(bytes, _list_decoder.decode(short)))
        if _MARK not in raws:
            raws = _split(data)
        items: list[Encoded] = []
        for raw in raws:
            items += tail.items if tail and raw == _MARK else [self.piece(part, raw)]
        if len(items) > 1 and data.startswith(raws[0], 1):
            self._spend(len(data) - len(tail.json) if tail else len(data) + 400)
            self._tails[trace, part] = _Tail(memoryview(data)[1 + len(raws[0]) : -1], items[1:])
        return items


def _take_slots(members: dict[str, bytes]) -> list[tuple[str, str, bytes]]:
    """Take a request's context out of its members, leaving null in each place."""
    taken = []
    for path, slot, outer, inner in _PATHS:
        if (data := members.get(outer, b"null")) == b"null":
            continue
        if not inner:
            taken.append((path, slot, data))
            members[outer] = b"null"
        elif data.startswith(b"{") and (nested := _members(data)).get(inner, b"null") != b"null":
            taken.append((path, slot, nested[inner]))
            members[outer] = _join(nested | {inner: b"null"})
    return taken


def _take_parts(members: dict[str, bytes]) -> list[tuple[str, str, bytes]]:
    names = [name for name, data in members.items() if data != b"null" and name not in SAMPLING]
    taken = [(name, name, members[name]) for name in names]
    members.update(dict.fromkeys(names, b"null"))
    return taken


def _members(data: bytes) -> dict[str, bytes]:
    try:
        return {key: bytes(raw) for key, raw in _object_decoder.decode(data).items()}
    except msgspec.DecodeError:
        return _encoded_members(decode(data))


def _encoded_members(parts: Mapping[Any, object]) -> dict[str, bytes]:
    return {key_text(key): encode(value) for key, value in parts.items() if not is_omitted(value)}


def _split(data: bytes) -> list[bytes]:
    try:
        return list(map(bytes, _list_decoder.decode(data)))
    except msgspec.DecodeError:
        return list(map(encode, decode(data)))


def _join(members: dict[str, bytes]) -> bytes:
    return b"{%b}" % b",".join(b"%b:%b" % (encode(key), data) for key, data in members.items())

"""Cuts a context into pieces that are ready to be stored.

This runs on every recorded call, and most of a call repeats the one before. So it works on raw JSON bytes,
and parses, masks and hashes only the pieces that are not in its caches.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from ctxtrace.model import Json, Shape
from ctxtrace.pieces import slots
from ctxtrace.pieces.fingerprint import digest, fingerprint
from ctxtrace.pieces.privacy import EncodedPiece, PrivacyFilter, hash_of, no_content
from ctxtrace.values.encode import decode, encode, is_omitted, key_text

CACHE_BYTES = 32 << 20
"""Roughly how much memory a cutter's pieces and tails may take before it drops them all."""
PLAIN_PIECES = 50_000
"""How many pieces with nothing to mask are remembered by hash, so that a cache miss does not search again."""
_ENTRY_BYTES = 400
"""The estimated size of a cache entry, apart from its JSON."""

_object_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
_list_decoder = msgspec.json.Decoder(list[msgspec.Raw])
_TAIL_MARK = b'"%b"' % os.urandom(8).hex().encode()
"""A random JSON string that stands in for a `_Tail` while the rest is parsed."""
_Paths = list[tuple[str, str, str, str]]
"""Context fields, each as its path, its slot, its top-level key, and its nested key or ""."""
_PATHS, _IN_ENVELOPE, _BESIDE_ENVELOPE = (
    [(path, slot, *path.partition(".")[::2]) for path, slot in table.items()]
    for table in (slots.SLOT_OF, slots.IN_ENVELOPE, slots.BESIDE_ENVELOPE)
)
_Context = list[tuple[str, str, bytes]]
"""The fields that were taken out of a request, each as its name, its slot or part, and its JSON."""


@dataclass(frozen=True, slots=True)
class Cut:
    """A context cut into pieces. The attributes mean what those of `Call` do."""

    shape: Shape
    frame: EncodedPiece
    fields: dict[str, int | None]
    pieces: list[EncodedPiece]
    fingerprint: str


class _Tail(NamedTuple):
    """All but the first item of the list that a field last held. The next call's list usually repeats them.

    The first item is left out because it is often a prompt with a clock in it.
    """

    json: memoryview
    """The items as they were written, from the comma before the first of them."""
    items: list[EncodedPiece]

    def replaced_in(self, data: bytes) -> bytes | None:
        """The data with `_TAIL_MARK` in place of these items, or None if it does not hold them."""
        start = data.find(self.json[:200])
        if start < 0 or not data.startswith(self.json, start):
            return None
        return b"%b,%b%b" % (data[:start], _TAIL_MARK, data[start + len(self.json) :])


class Cutter:
    """Cuts contexts into pieces under one privacy filter, and caches the pieces.

    Threads may share one: its caches change by single assignments, and a miss only costs time.
    """

    def __init__(self, privacy: PrivacyFilter | None = None) -> None:
        self.privacy = privacy or PrivacyFilter()
        self._cache: dict[tuple[object, bytes], EncodedPiece] = {}
        """Pieces by their part (or, for a side piece, their `no_content` function) and their JSON as sent."""
        self._tails: dict[tuple[str, str], _Tail] = {}
        """The latest tail for each trace id and part."""
        self._cached_bytes = 0
        self._plain: dict[tuple[str, str], bytes] = {}
        """The digests of the pieces that the privacy filter left unchanged, by part and hash."""

    def cut_parts(self, parts: object, trace: str = "") -> Cut:
        """Cuts what an application passed to `dump_context`: a request, named parts, a list or a string.

        `trace` is the trace id, which only helps to find the earlier call that this one repeats.
        """
        if isinstance(parts, Mapping):
            members = _encoded_members(parts)
        else:
            data = parts.strip() if isinstance(parts, bytes) else encode(parts)
            if not data.startswith(b"{"):
                return self._cut("bare", {"messages": data}, trace)
            members = _members(data)
        return self._cut("request" if slots.is_request(members) else "parts", members, trace)

    def cut_dropped(self, parts: object) -> Cut:
        """Cuts what the application left out of a context. Anything but a mapping is the part `other`."""
        members = _encoded_members(parts if isinstance(parts, Mapping) else {"other": parts})
        return self._cut("parts", members, "")

    def cut_body(self, body: bytes, trace: str = "", path: str = "") -> Cut:
        """Cuts the body of an HTTP request that was posted to this path of a provider."""
        members = self._members_by_tail(body, trace) or _members(body)
        return self._cut(
            "request" if slots.is_posted_request(members, body, path) else "parts", members, trace
        )

    def piece(self, part: str, data: bytes) -> EncodedPiece:
        """The piece for one value's JSON. `part` is its slot or its part's name, or "" if it has none."""
        if (piece := self._cache.get((part, data))) is None:
            piece = self._new_piece(part, decode(data))
            self._remember(part, data, piece)
        return piece

    def options(self, options: Json) -> EncodedPiece:
        """The piece that stores the options of a call or a wrapper."""
        return self._side_piece(no_content.of_options, encode(options))

    def _new_piece(self, part: str, value: Json) -> EncodedPiece:
        """Masks and hashes a value that is not in the cache, unless it is known to need no masking."""
        data = encode(value)
        hash = hash_of(data)
        if (plain_digest := self._plain.get((part, hash))) is not None:
            return EncodedPiece(hash, data, plain_digest)
        piece = self.privacy.encoded(value, no_content.of_piece, part or "other", digest(part, value))
        if piece.json == data and piece.content:
            if len(self._plain) >= PLAIN_PIECES:
                self._plain = {}
            self._plain[part, hash] = piece.digest
        return piece

    def _side_piece(self, strip_text: Callable[[Json], Json], data: bytes) -> EncodedPiece:
        """The piece for a frame or for options, which are stored like the context but are not part of it."""
        if (piece := self._cache.get((strip_text, data))) is None:
            piece = self.privacy.encoded(decode(data), strip_text)
            self._remember(strip_text, data, piece)
        return piece

    def _remember(self, owner: object, data: bytes, piece: EncodedPiece) -> None:
        """Caches a piece. Its JSON is held twice: in the key, and in the piece."""
        self._spend(2 * len(data) + _ENTRY_BYTES)
        self._cache[owner, data] = piece

    def _spend(self, size: int) -> None:
        """Counts bytes against `CACHE_BYTES`, and empties the caches when they pass it."""
        self._cached_bytes += size
        if self._cached_bytes > CACHE_BYTES:
            self._cache, self._tails, self._cached_bytes = {}, {}, 0

    def _cut(self, shape: Shape, members: dict[str, bytes], trace: str) -> Cut:
        """Takes the context out of `members` and cuts it into pieces. What remains is the frame."""
        fields: dict[str, int | None] = {}
        pieces: list[EncodedPiece] = []
        has_envelope = shape == "request" and members.get(slots.ENVELOPE, b"").startswith(b"{")
        context = _take_slots(members, _PATHS) if shape == "request" else _take_parts(members)
        digests = None
        if has_envelope:
            digests, context = _digests(context), _open_envelope(context, members)
        for field, part, data in context:
            if shape == "parts":
                field = self._part_name(field, fields)
            if data.startswith(b"["):
                items = self._items(part, data, trace)
                fields[field] = len(items)
                pieces += items
            else:
                fields[field] = None
                pieces.append(self.piece(part, data))
        frame = self._side_piece(no_content.of_frame, _join(members))
        return Cut(shape, frame, fields, pieces, fingerprint(digests or [piece.digest for piece in pieces]))

    def _members_by_tail(self, body: bytes, trace: str) -> dict[str, bytes] | None:
        """Like `_members`, but does not parse the last call's messages again. None if the body lacks them."""
        tail = self._tails.get((trace, "messages"))
        if not (tail and (short := tail.replaced_in(body))):
            return None
        try:
            members = _object_decoder.decode(short)
        except msgspec.DecodeError:
            return None
        return {key: bytes(raw).replace(b"," + _TAIL_MARK, tail.json) for key, raw in members.items()}

    def _part_name(self, name: str, taken: Mapping[str, object]) -> str:
        """A part's masked name, with a number added if masking made it the same as an earlier one."""
        shown = self.privacy.masked_name(name)
        return shown + str(len(taken)) if shown in taken else shown

    def _items(self, part: str, data: bytes, trace: str) -> list[EncodedPiece]:
        """Cuts a JSON list into one piece for each item, and remembers its tail for the trace's next call."""
        tail = self._tails.get((trace, part))
        raws: list[bytes] = []
        if tail and (short := tail.replaced_in(data)):
            with suppress(msgspec.DecodeError):
                raws = list(map(bytes, _list_decoder.decode(short)))
        if _TAIL_MARK not in raws:
            raws = _list_items(data)
        items: list[EncodedPiece] = []
        for raw in raws:
            items += tail.items if tail and raw == _TAIL_MARK else [self.piece(part, raw)]
        if len(items) > 1 and data.startswith(raws[0], 1):
            self._spend(len(data) - len(tail.json) if tail else len(data) + _ENTRY_BYTES)
            self._tails[trace, part] = _Tail(memoryview(data)[1 + len(raws[0]) : -1], items[1:])
        return items


def _take_slots(members: dict[str, bytes], paths: _Paths) -> _Context:
    """Takes these fields out of a request's members, and leaves null in each place."""
    taken = []
    for path, slot, outer, inner in paths:
        if (data := members.get(outer, b"null")) == b"null":
            continue
        if not inner:
            taken.append((path, slot, data))
            members[outer] = b"null"
        elif data.startswith(b"{") and (nested := _members(data)).get(inner, b"null") != b"null":
            taken.append((path, slot, nested[inner]))
            members[outer] = _join(nested | {inner: b"null"})
    return taken


def _open_envelope(context: _Context, members: dict[str, bytes]) -> _Context:
    """The context with DashScope's messages and tools as fields. The rest of `input` goes back to `members`.

    As one piece, `input` would be stored again at every step, with all the messages so far.
    """
    envelope = {field: data for field, _, data in context if field == slots.ENVELOPE}
    if not (inside := _take_slots(envelope, _IN_ENVELOPE)):
        return context
    members.update(envelope)
    others = [taken for taken in context if taken[0] != slots.ENVELOPE]
    return _take_slots(members, _BESIDE_ENVELOPE) + others + inside


def _digests(context: _Context) -> list[bytes]:
    """The digests of the pieces that these fields would be cut into."""
    digests = []
    for _, part, data in context:
        value = decode(data)
        digests += [digest(part, item) for item in (value if isinstance(value, list) else [value])]
    return digests


def _take_parts(members: dict[str, bytes]) -> _Context:
    """Like `_take_slots`, for named parts: every member but the sampling parameters is a part."""
    names = [name for name, data in members.items() if data != b"null" and name not in slots.SAMPLING]
    taken = [(name, name, members[name]) for name in names]
    members.update(dict.fromkeys(names, b"null"))
    return taken


def _members(data: bytes) -> dict[str, bytes]:
    """The members of a JSON object, with each value left as JSON."""
    try:
        return {key: bytes(raw) for key, raw in _object_decoder.decode(data).items()}
    except msgspec.DecodeError:  # msgspec refuses lone surrogates
        return _encoded_members(decode(data))


def _encoded_members(parts: Mapping[Any, object]) -> dict[str, bytes]:
    """The members of a mapping with each value as JSON, without those that an SDK marks as not given."""
    return {key_text(key): encode(value) for key, value in parts.items() if not is_omitted(value)}


def _list_items(data: bytes) -> list[bytes]:
    """The items of a JSON list, each left as JSON."""
    try:
        return list(map(bytes, _list_decoder.decode(data)))
    except msgspec.DecodeError:
        return list(map(encode, decode(data)))


def _join(members: dict[str, bytes]) -> bytes:
    """The JSON object that has these members: the inverse of `_members`."""
    return b"{%b}" % b",".join(b"%b:%b" % (encode(key), data) for key, data in members.items())

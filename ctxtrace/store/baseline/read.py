"""Reads a baseline into runs like those that a trace file gives."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import msgspec

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Call, Json, Options, Origin, Outcome, Piece, Run, Shape, Tag
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.fingerprint import digest, fingerprint
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.providers.keys import PREVIOUS_REPLY
from ctxtrace.store.baseline import schema
from ctxtrace.store.baseline.notation import from_notation, unescaped

_CONFLICT = lazy_pattern(r"(?m)^(?:<{7}|={7}|>{7})")
"""A line that starts with a merge conflict's marker, such as `<<<<<<<`."""
_KEEP_OR_DROP = lazy_pattern(r"@(keep|drop) (\d{1,9})")
"""`@keep 3` or `@drop 3`."""

_Field = Piece | tuple[Piece, ...]
"""What one field holds: a single piece, or a list of pieces."""
_Holders = dict[str, dict[str, _Field]]
"""A step's fields by name, under each of `context`, `dropped` and `reply`."""


class TooNew(CtxtraceError):
    """The baseline is in a later release's format, so this release must neither read nor overwrite it."""


def read_baseline(text: str, name: str, unnamed: str = "baseline") -> list[Run]:
    """The runs in a baseline's text. `name` is for messages, and `unnamed` starts the id of a run with none.

    Any damage is an error, even for a file in a folder: a gate must not pass on part of its baseline.
    """
    advice = "Restore it, or write it again with `ctxtrace snapshot` or `pytest --ctxtrace-update`."
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise CtxtraceError(f"{name} has the markers of a merge conflict at line {line}. {advice}")
    try:
        match document := json.loads(text):
            case {schema.KEY: int(version)} if version > schema.VERSION:
                raise TooNew(
                    f"{name} is in baseline format {version}, and this ctxtrace reads format "
                    f"{schema.VERSION}. Upgrade ctxtrace to open it."
                )
        return list(_Reader(msgspec.convert(document, schema.Document)).runs(unnamed))
    except (ValueError, RecursionError) as error:
        raise CtxtraceError(f"{name} is a damaged baseline: {error}. {advice}") from None


class _Reader:
    """Builds the runs of one baseline, and resolves its references to shared pieces and earlier steps."""

    def __init__(self, document: schema.Document) -> None:
        self._traces = document.traces
        self._shared = {name: _piece(value) for name, value in document.shared.items()}
        self._steps: dict[tuple[int, str, int], _Holders] = {}
        """The steps read so far, by their trace's position, their lane and their number."""
        self._digest = cache(lambda part, piece: digest(part, piece.value))

    def runs(self, unnamed: str) -> Iterator[Run]:
        """One run for each trace. A repeated id gets `-2`, `-3` and so on."""
        uses = Counter[str]()
        for position, entry in enumerate(self._traces, 1):
            calls = [call for lane in entry.lanes for call in self._calls(position, lane)]
            # Traces are paired by id, so one that has none is named by its content and not by its place.
            id = entry.id or f"{unnamed}-{fingerprint(call.fingerprint.encode() for call in calls)[:8]}"
            uses[id] += 1
            origin = Origin(schema.FORMAT, entry.exact, entry.lacks)
            run = Run(id if uses[id] == 1 else f"{id}-{uses[id]}", calls, origin=origin)
            for tag in entry.tags:
                text = msgspec.convert(self._piece_for(tag.text).value, str)
                if tag.whole:
                    run.message_sources[text] = tag.source, tag.name
                else:
                    run.tags.append(Tag(tag.source, tag.name, text))
            yield run

    def _calls(self, trace: int, lane: schema.LaneEntry) -> Iterator[Call]:
        """The calls of one lane. `trace` is the position of its trace in the file."""
        holders = self._steps.get(msgspec.structs.astuple(lane.start)) if lane.start else {}
        if holders is None:
            raise ValueError(f"lane {lane.lane!r} starts from a step that does not stand before it")
        shape: Shape = "request"
        declared, parameters = schema.Declared(), dict[str, Json]()
        for number, step in enumerate(lane.steps, 1):
            shape = step.shape or shape
            if step.declared is not None:
                declared = msgspec.convert(from_notation(step.declared), schema.Declared)
            if step.parameters is not None:
                parameters = from_notation(step.parameters)
            holders = self._steps[trace, lane.lane, number] = {
                holder: {
                    field: self._field(entry, holders.get(holder, {}).get(field))
                    for field, entry in getattr(step, holder).items()
                }
                for holder in schema.HOLDERS
            }
            options = Options(**msgspec.structs.asdict(declared), agent=lane.lane)
            call = self._call(shape, holders, parameters, options)
            call.incomplete = step.incomplete
            if parameters.get(PREVIOUS_REPLY) == schema.PREVIOUS:
                call.frame[PREVIOUS_REPLY] = schema.reply_id(lane.lane, number - 1)
            if reply := values_of(*_flat(holders["reply"])):
                body = {"output": [], **reply, "id": schema.reply_id(lane.lane, number)}
                call.outcome = Outcome(body, partial=reply.get(schema.PARTIAL) is True)
            yield call

    def _call(self, shape: Shape, holders: _Holders, parameters: dict[str, Json], options: Options) -> Call:
        """One step's call, without its reply. The fingerprint is computed from the baseline's pieces."""
        fields, pieces = _flat(holders["context"])
        frame = dict(parameters)
        digests: list[bytes] = []
        for field, content in holders["context"].items():
            part = field if shape == "parts" else SLOT_OF.get(field, field)
            digests += (self._digest(part, piece) for piece in _listed(content))
            if shape == "request" and "." in field:
                frame.setdefault(field.partition(".")[0], {})
        dropped = values_of(*_flat(holders["dropped"])) or None
        return Call(0, fingerprint(digests), shape, frame, fields, pieces, options, {}, dropped=dropped)

    def _field(self, entry: Json, before: _Field | None) -> _Field:
        """A field's pieces. `@keep` and `@drop` read through `before`, the same field of the step before."""
        if entry == "@keep" and before is not None:
            return before
        if not isinstance(entry, list):
            return self._piece_for(entry)
        old, position = _listed(before or ()), 0
        pieces: list[Piece] = []
        for item in entry:
            if item == "@keep" and position < len(old):
                pieces += old[position:]
                position = len(old)
            elif isinstance(item, str) and (match := _KEEP_OR_DROP.fullmatch(item)):
                start, position = position, position + int(match[2])
                if position > len(old):
                    raise ValueError(f"{item!r} takes more pieces than the step before has")
                if match[1] == "keep":
                    pieces += old[start:position]
            else:
                pieces.append(self._piece_for(item))
        return tuple(pieces)

    def _piece_for(self, entry: Json) -> Piece:
        """The shared piece that `@use NAME` names, or else the piece that the entry itself holds."""
        if not (isinstance(entry, str) and entry.startswith("@use ")):
            return _piece(entry)
        if (name := entry.removeprefix("@use ")) not in self._shared:
            raise ValueError(f"there is no shared piece {name[:80]!r}")
        return self._shared[name]


def _piece(entry: Json) -> Piece:
    """The piece for an entry that is written in place: a value, `@missing` or `{"@unstored": ...}`."""
    match entry:
        case "@missing":
            return Piece(None, missing=True)
        case str():
            return Piece(unescaped(entry))
        case {"@unstored": value}:
            return Piece(from_notation(value), unstored=True)
    return Piece(from_notation(entry))


def _listed(field: _Field) -> Sequence[Piece]:
    """A field's pieces as a sequence, even if it holds a single one."""
    return field if isinstance(field, tuple) else (field,)


def _flat(fields: dict[str, _Field]) -> tuple[dict[str, int | None], Sequence[Piece]]:
    """The fields as a `Call` holds them: each field's count, and all their pieces in order."""
    counts = {name: len(field) if isinstance(field, tuple) else None for name, field in fields.items()}
    return counts, tuple(chain.from_iterable(map(_listed, fields.values())))

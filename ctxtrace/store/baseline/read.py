"""Reading a baseline into the calls that the store would give."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import msgspec

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Call, Json, Options, Origin, Outcome, Piece, Run, Shape, Tag
from ctxtrace.pieces.fingerprint import digest, fingerprint
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.store.baseline import schema
from ctxtrace.store.baseline.notation import meant, unescaped

_CONFLICT = re.compile(r"(?m)^(?:<{7}|={7}|>{7})")
_RUN = re.compile(r"@(keep|drop) (\d{1,9})")

_Held = Piece | tuple[Piece, ...]
_Holders = dict[str, dict[str, _Held]]


class TooNew(CtxtraceError):
    """A later release wrote it, so it is not this one's to replace."""


def read_baseline(text: str, name: str, unnamed: str = "baseline") -> list[Run]:
    """Any fault is an error, in a folder too: a gate must not pass on part of its baseline."""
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
    def __init__(self, document: schema.Document) -> None:
        self._traces = document.traces
        self._shared = {name: _piece(value) for name, value in document.shared.items()}
        self._steps: dict[tuple[int, str, int], _Holders] = {}
        self._digest = cache(lambda part, piece: digest(part, piece.value))

    def runs(self, unnamed: str) -> Iterator[Run]:
        uses = Counter[str]()
        for position, entry in enumerate(self._traces, 1):
            calls = [call for lane in entry.lanes for call in self._calls(position, lane)]
            # Traces are paired by id, so one that has none is named by its content and not by its place.
            id = entry.id or f"{unnamed}-{fingerprint(call.fingerprint.encode() for call in calls)[:8]}"
            uses[id] += 1
            origin = Origin(schema.FORMAT, entry.exact, entry.lacks)
            run = Run(id if uses[id] == 1 else f"{id}-{uses[id]}", calls, origin=origin)
            for tag in entry.tags:
                text = msgspec.convert(self._one(tag.text).value, str)
                if tag.whole:
                    run.message_sources[text] = tag.source, tag.name
                else:
                    run.tags.append(Tag(tag.source, tag.name, text))
            yield run

    def _calls(self, trace: int, lane: schema.LaneEntry) -> Iterator[Call]:
        start = lane.start and (lane.start.trace, lane.start.lane, lane.start.step)
        if start and start not in self._steps:
            raise ValueError(f"lane {lane.lane!r} starts from a step that does not stand before it")
        held = self._steps[start] if start else {}
        shape: Shape = "request"
        declared, parameters = schema.Declared(), dict[str, Json]()
        for number, step in enumerate(lane.steps, 1):
            shape = step.shape or shape
            if step.declared is not None:
                declared = msgspec.convert(meant(step.declared), schema.Declared)
            if step.parameters is not None:
                parameters = meant(step.parameters)
            held = self._steps[trace, lane.lane, number] = {
                holder: {
                    field: self._field(entry, held.get(holder, {}).get(field))
                    for field, entry in getattr(step, holder).items()
                }
                for holder in schema.HOLDERS
            }
            options = Options(**msgspec.structs.asdict(declared), agent=lane.lane)
            call = self._call(shape, held, parameters, options)
            if parameters.get("previous_response_id") == schema.PREVIOUS:
                call.frame["previous_response_id"] = schema.reply_id(lane.lane, number - 1)
            if reply := values_of(*_flat(held["reply"])):
                call.outcome = Outcome(reply | {"id": schema.reply_id(lane.lane, number)})
            yield call

    def _call(self, shape: Shape, held: _Holders, parameters: dict[str, Json], options: Options) -> Call:
        fields, pieces = _flat(held["context"])
        frame = dict(parameters)
        digests: list[bytes] = []
        for field, own in held["context"].items():
            part = field if shape == "parts" else SLOT_OF.get(field, field)
            digests += (self._digest(part, piece) for piece in _listed(own))
            if shape == "request" and "." in field:
                frame.setdefault(field.partition(".")[0], {})
        dropped = values_of(*_flat(held["dropped"])) or None
        return Call(0, fingerprint(digests), shape, frame, fields, pieces, options, {}, dropped=dropped)

    def _field(self, entry: Json, before: _Held | None) -> _Held:
        if entry == "@keep" and before is not None:
            return before
        if not isinstance(entry, list):
            return self._one(entry)
        old, at = _listed(before or ()), 0
        pieces: list[Piece] = []
        for item in entry:
            if item == "@keep" and at < len(old):
                pieces += old[at:]
                at = len(old)
            elif isinstance(item, str) and (run := _RUN.fullmatch(item)):
                start, at = at, at + int(run[2])
                if at > len(old):
                    raise ValueError(f"{item!r} takes more pieces than the step before has")
                pieces += old[start:at] if run[1] == "keep" else ()
            else:
                pieces.append(self._one(item))
        return tuple(pieces)

    def _one(self, entry: Json) -> Piece:
        if not (isinstance(entry, str) and entry.startswith("@use ")):
            return _piece(entry)
        if (name := entry.removeprefix("@use ")) not in self._shared:
            raise ValueError(f"there is no shared piece {name[:80]!r}")
        return self._shared[name]


def _piece(entry: Json) -> Piece:
    match entry:
        case "@missing":
            return Piece(None, missing=True)
        case str():
            return Piece(unescaped(entry))
        case {"@unstored": value}:
            return Piece(meant(value), unstored=True)
    return Piece(meant(entry))


def _listed(held: _Held) -> Sequence[Piece]:
    return held if isinstance(held, tuple) else (held,)


def _flat(fields: dict[str, _Held]) -> tuple[dict[str, int | None], Sequence[Piece]]:
    counts = {field: len(own) if isinstance(own, tuple) else None for field, own in fields.items()}
    return counts, tuple(chain.from_iterable(map(_listed, fields.values())))

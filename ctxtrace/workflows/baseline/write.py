"""Traces as the text of a baseline."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from ctxtrace.model import Json, Piece, Step, Trace
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.keys import CONVERSATIONS
from ctxtrace.store.baseline import schema
from ctxtrace.store.baseline.notation import printed, spelled
from ctxtrace.workflows.baseline.order import Lanes, lanes_of, wording
from ctxtrace.workflows.baseline.pool import Held, Pool
from ctxtrace.workflows.baseline.server_state import Server
from ctxtrace.workflows.baseline.stable_ids import IdNormalizer

_GENERATED = re.compile(
    r"(?i)\d{6}|\d\d:\d\d|(?=[a-f]{0,7}\d)[0-9a-f]{8}|[0-9a-f]{8}-[0-9a-f]{4}-|^baseline-[a-f]{8}"
)
_WORTH_A_START = 8
"""Pieces. With fewer in common, naming each reads better than starting from another lane's step."""

_Fields = dict[tuple[str, str], Piece | Sequence[Piece]]
"""By holder and field."""
_Numbered = dict[tuple[str, str], Held]


def baseline_text(traces: Sequence[Trace]) -> str:
    laid = [("" if _GENERATED.search(trace.id) else trace.id, lanes_of(trace), trace) for trace in traces]
    laid.sort(key=lambda each: (each[0], list(map(wording, each[1].values()))))
    writer = _Writer()
    entries = [writer.trace(position, *each) for position, each in enumerate(laid, 1)]
    return printed({schema.KEY: schema.VERSION} | writer.pool.filled(entries))


class _Writer:
    def __init__(self) -> None:
        self.pool = Pool()
        self._written: list[tuple[dict[str, Json], _Numbered]] = []
        self._first_in: dict[int, int] = {}
        """For each piece, the first of the written steps that held it."""

    def trace(self, position: int, id: str, lanes: Lanes, trace: Trace) -> dict[str, Json]:
        server, origin = Server(lanes), trace.run.origin
        numbered = self._numbered([step for steps in lanes.values() for step in steps], server)
        entry: dict[str, Json] = {"id": id} if id else {}
        entry |= {} if origin.exact else {"exact": False}
        entry |= {"lacks": list(origin.lacks)} if origin.lacks else {}
        entry["lanes"] = [self._lane(position, *lane, numbered, server) for lane in lanes.items()]
        return entry | ({"tags": tags} if (tags := list(self._tags(trace))) else {})

    def _numbered(self, steps: list[Step], server: Server) -> dict[Step, _Numbered]:
        wrapped: dict[int, Piece] = {}
        fields = {step: _fields(step, server.reply(step), wrapped) for step in steps}
        places: dict[Piece, tuple[str, str | None]] = {}
        for step in steps:
            for (holder, field), own in fields[step].items():
                is_turn = step.call.shape != "parts" and field in CONVERSATIONS
                place = field, None if holder == "reply" or (holder == "context" and is_turn) else field
                places.update(dict.fromkeys([own] if isinstance(own, Piece) else own, place))
        steadier = IdNormalizer((part, piece.value) for piece, (_, part) in places.items())

        @cache
        def number(piece: Piece) -> int:
            field, part = places[piece]
            return self.pool.number(
                field, Piece(steadier.steady(part, piece.value), piece.missing, piece.unstored)
            )

        return {
            step: {
                key: number(own) if isinstance(own, Piece) else [*map(number, own)]
                for key, own in held.items()
            }
            for step, held in fields.items()
        }

    def _lane(
        self, trace: int, name: str, steps: list[Step], numbered: dict[Step, _Numbered], server: Server
    ) -> dict[str, Json]:
        start, before = self._start(numbered[steps[0]])
        standing: dict[str, Json] = {"shape": "request", "declared": {}, "parameters": {}}
        entries = []
        for number, step in enumerate(steps, 1):
            declared = {key: getattr(step.declared, key) for key in schema.Declared.__struct_fields__}
            declared = {
                key: value for key, value in (declared | {"model": step.model}).items() if value is not None
            }
            parameters = server.parameters(step, name, number)
            now = {"shape": step.call.shape, "declared": declared, "parameters": parameters}
            entry = {key: spelled(value) for key, value in now.items() if value != standing[key]}
            entry["context"] = {}
            for (holder, field), held in numbered[step].items():
                entry.setdefault(holder, {})[field] = self.pool.entry(held, before.get((holder, field)))
            entries.append(entry)
            standing, before = now, numbered[step]
            self._first_in |= dict.fromkeys(
                set(_numbers(before)).difference(self._first_in), len(self._written)
            )
            self._written.append(({"trace": trace, "lane": name, "step": number}, before))
        return {"lane": name} | ({"from": start} if start else {}) | {"steps": entries}

    def _start(self, first: _Numbered) -> tuple[Json, _Numbered]:
        """An earlier step that holds many of these pieces, as for a branch of a long conversation."""
        own = set(_numbers(first))
        sources = Counter(self._first_in[number] for number in own if number in self._first_in)
        likely = sorted({*sorted(sources)[-2:], *sorted(sources, key=lambda at: (-sources[at], at))[:1]})
        common = {at: len(own.intersection(_numbers(self._written[at][1]))) for at in likely}
        best = max(common, key=common.__getitem__, default=None)
        return self._written[best] if best is not None and common[best] >= _WORTH_A_START else (None, {})

    def _tags(self, trace: Trace) -> Iterator[dict[str, Json]]:
        """Only those that were found: the rest is text that no model was shown."""
        unfound = set(trace.unfound_tags)
        sources = {tag.text: tag.source for tag in trace.run.tags}
        tags = {
            tag.text: (tag.source, tag.name, tag.text, False)
            for tag in sorted(trace.run.tags, key=lambda tag: tag.name)
            if tag.source is sources[tag.text]
        }
        for tag in unfound:
            tags.pop(tag.text, None)
        marks = [(source, name, text, True) for text, (source, name) in trace.run.message_sources.items()]
        for source, name, text, whole in sorted([*tags.values(), *marks]):
            entry: dict[str, Json] = {"source": source.value} | ({"name": name} if name else {})
            entry |= {"whole": True} if whole else {}
            yield entry | {"text": self.pool.use(self.pool.number(source.value, Piece(text)))}


def _fields(step: Step, reply: list[Json] | None, wrapped: dict[int, Piece]) -> _Fields:
    """`wrapped` gives steps that share a value the same piece for it."""

    def piece(value: Json) -> Piece:
        return wrapped.setdefault(id(value), Piece(value))

    fields: _Fields = {
        ("context", field): own[0] if step.call.fields[field] is None else own
        for field, own in fields_of(step.call)
    }
    for field, value in (step.call.dropped or {}).items():
        fields["dropped", field] = list(map(piece, value)) if isinstance(value, list) else piece(value)
    if reply is not None:
        fields["reply", "output"] = list(map(piece, reply))
    return fields


def _numbers(held: _Numbered) -> Iterator[int]:
    for own in held.values():
        yield from [own] if isinstance(own, int) else own

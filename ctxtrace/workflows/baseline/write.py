"""Turns traces into the text of a baseline. docs/trace-format.md describes the format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from ctxtrace.model import Json, Piece, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.keys import CONVERSATIONS
from ctxtrace.providers.media import IMAGES
from ctxtrace.store.baseline import schema
from ctxtrace.store.baseline.notation import file_text, to_notation
from ctxtrace.workflows.baseline.order import Lanes, stable_lanes, text_order
from ctxtrace.workflows.baseline.pool import PieceNumbers, PiecePool
from ctxtrace.workflows.baseline.server_state import ServerState
from ctxtrace.workflows.baseline.stable_ids import IdNormalizer, described_images

_GENERATED_ID = lazy_pattern(
    r"(?i)\d{6}|\d\d:\d\d|(?=[a-f]{0,7}\d)[0-9a-f]{8}|[0-9a-f]{8}-[0-9a-f]{4}-|^baseline-[a-f]{8}"
)
"""A sign that a trace's id was made for one run: `091502`, `09:15`, `3fa85f64`, the start of a UUID."""
_MIN_SHARED_PIECES = 8
"""With fewer pieces in common, naming each one reads better than starting from another lane's step."""

_Fields = dict[tuple[str, str], Piece | Sequence[Piece]]
"""A step's pieces, by their key in the step's entry (`context`, `dropped` or `reply`) and their field."""
_Numbered = dict[tuple[str, str], PieceNumbers]
"""Like `_Fields`, with each piece's number in the pool."""


def baseline_text(traces: Sequence[Trace]) -> str:
    """The baseline of these traces, sorted by id and then by text. An id that looks generated is left out."""
    rows = [
        ("" if _GENERATED_ID.search(trace.id) else trace.id, stable_lanes(trace), trace) for trace in traces
    ]
    rows.sort(key=lambda row: (row[0], list(map(text_order, row[1].values()))))
    writer = _Writer()
    entries = [writer.trace_entry(position, *row) for position, row in enumerate(rows, 1)]
    return file_text({schema.KEY: schema.VERSION} | writer.pool.document(entries))


class _Writer:
    """Builds the entries of a baseline's traces, in order. Their pieces go into one pool."""

    def __init__(self) -> None:
        self.pool = PiecePool()
        self._written: list[tuple[dict[str, Json], _Numbered]] = []
        """The steps so far: each one's place, as a lane's `from` gives it, and its pieces."""
        self._first_step_with: dict[int, int] = {}
        """For each piece's number, the index in `_written` of the first step that held it."""

    def trace_entry(self, position: int, id: str, lanes: Lanes, trace: Trace) -> dict[str, Json]:
        """The entry of one trace. `position` is its place in the file, from 1."""
        server, origin = ServerState(lanes), trace.run.origin
        numbered = self._number_pieces([step for steps in lanes.values() for step in steps], server)
        entry: dict[str, Json] = {"id": id} if id else {}
        if not origin.exact:
            entry["exact"] = False
        if origin.lacks:
            entry["lacks"] = list(origin.lacks)
        entry["lanes"] = [self._lane_entry(position, *lane, numbered, server) for lane in lanes.items()]
        if tags := list(self._tag_entries(trace)):
            entry["tags"] = tags
        return entry

    def _number_pieces(self, steps: list[Step], server: ServerState) -> dict[Step, _Numbered]:
        """Puts the pieces of a trace's steps into the pool, with stable ids, and returns their numbers."""
        wrapped: dict[int, Piece] = {}
        fields = {step: _fields(step, server.reply(step), wrapped) for step in steps}
        places: dict[Piece, tuple[str, str | None]] = {}  # the field, and the part as `blocks_in` takes it
        for step in steps:
            for (key, field), pieces in fields[step].items():
                in_request = key == "context" and step.call.shape != "parts"
                is_turn = in_request and field in (*CONVERSATIONS, IMAGES)
                place = field, None if is_turn or key == "reply" else field
                places.update(dict.fromkeys([pieces] if isinstance(pieces, Piece) else pieces, place))
        ids = IdNormalizer((part, piece.value) for piece, (_, part) in places.items())

        @cache
        def number(piece: Piece) -> int:
            field, part = places[piece]
            is_image = field == IMAGES and part is None
            value = described_images(piece.value) if is_image else ids.normalized(part, piece.value)
            return self.pool.add(field, Piece(value, piece.missing, piece.unstored))

        def numbers(pieces: Piece | Sequence[Piece]) -> PieceNumbers:
            return number(pieces) if isinstance(pieces, Piece) else list(map(number, pieces))

        return {step: {key: numbers(pieces) for key, pieces in fields[step].items()} for step in steps}

    def _lane_entry(
        self, trace: int, name: str, steps: list[Step], numbered: dict[Step, _Numbered], server: ServerState
    ) -> dict[str, Json]:
        """The entry of one lane, in which each step is written as its changes from the step before."""
        start, before = self._starting_step(numbered[steps[0]])
        in_force: dict[str, Json] = {"shape": "request", "declared": {}, "parameters": {}}
        entries = []
        for number, step in enumerate(steps, 1):
            parameters = server.parameters(step, name, number)
            current = {"shape": step.call.shape, "declared": _declared(step), "parameters": parameters}
            entry = {key: to_notation(value) for key, value in current.items() if value != in_force[key]}
            if step.call.incomplete:
                entry["incomplete"] = True
            entry["context"] = {}
            for (key, field), pieces in numbered[step].items():
                entry.setdefault(key, {})[field] = self.pool.field_entry(pieces, before.get((key, field)))
            entries.append(entry)
            in_force, before = current, numbered[step]
            new_pieces = _all_numbers(before).difference(self._first_step_with)
            self._first_step_with |= dict.fromkeys(new_pieces, len(self._written))
            self._written.append(({"trace": trace, "lane": name, "step": number}, before))
        return {"lane": name, "from": start, "steps": entries} if start else {"lane": name, "steps": entries}

    def _starting_step(self, first: _Numbered) -> tuple[Json, _Numbered]:
        """The place and pieces of a written step that shares many pieces with a lane's first, or (None, {}).

        A branch of a long conversation has one. Of the steps that first held any of these pieces, only three
        are tried: the one that brought most of them, and the last two.
        """
        pieces = _all_numbers(first)
        brought = Counter(self._first_step_with[n] for n in pieces if n in self._first_step_with)
        if not brought:
            return None, {}
        candidates = sorted({max(sorted(brought), key=brought.__getitem__), *sorted(brought)[-2:]})
        shared = {index: len(pieces & _all_numbers(self._written[index][1])) for index in candidates}
        best = max(shared, key=shared.__getitem__)
        return self._written[best] if shared[best] >= _MIN_SHARED_PIECES else (None, {})

    def _tag_entries(self, trace: Trace) -> Iterator[dict[str, Json]]:
        """Yields the trace's tags and message sources. A tag that was not found is left out: no model saw it.

        Of several tags with one text, the last one's source counts, and the name that sorts last.
        """
        unfound = {tag.text for tag in trace.unfound_tags}
        sources = {tag.text: tag.source for tag in trace.run.tags}
        tags = {
            tag.text: (tag.source, tag.name, tag.text, False)
            for tag in sorted(trace.run.tags, key=lambda tag: tag.name)
            if tag.source is sources[tag.text] and tag.text not in unfound
        }
        messages = [(source, name, text, True) for text, (source, name) in trace.run.message_sources.items()]
        for source, name, text, whole in sorted([*tags.values(), *messages]):
            optional = {"name": name, "whole": whole}
            entry = {"source": source.value} | {key: value for key, value in optional.items() if value}
            yield entry | {"text": self.pool.use(self.pool.add(source.value, Piece(text)))}


def _declared(step: Step) -> dict[str, Json]:
    """The declarations that apply at a step, with the model that it went to."""
    values = {key: getattr(step.declared, key) for key in schema.Declared.__struct_fields__}
    return {key: value for key, value in (values | {"model": step.model}).items() if value is not None}


def _fields(step: Step, reply: dict[str, Json], wrapped: dict[int, Piece]) -> _Fields:
    """The pieces of a step's context, of its dropped parts, and of what is written of its reply.

    `wrapped` holds the piece made for each value by its `id()`, so that steps that share one share its piece.
    """

    def piece(value: Json) -> Piece:
        return wrapped.setdefault(id(value), Piece(value))

    fields: _Fields = {}
    for field, pieces in fields_of(step.call):
        fields["context", field] = pieces[0] if step.call.fields[field] is None else pieces
    for key, values in (("dropped", step.call.dropped or {}), ("reply", reply)):
        for field, value in values.items():
            fields[key, field] = list(map(piece, value)) if isinstance(value, list) else piece(value)
    return fields


def _all_numbers(fields: _Numbered) -> set[int]:
    return set().union(*([numbers] if isinstance(numbers, int) else numbers for numbers in fields.values()))

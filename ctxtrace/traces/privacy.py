"""Applies the current privacy settings to a run that has been read from a file.

A file may be older than a `redact` pattern or a credential pattern. Its run goes through the same filter
as a call that is being recorded, so that it equals the run that would be recorded today.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache, partial

from ctxtrace import settings
from ctxtrace.model import Call, Json, Options, Outcome, Piece, Prefix, Run, Source, Tag
from ctxtrace.pieces.privacy import PrivacyFilter, no_content
from ctxtrace.pieces.privacy.masking import MARKER
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.providers.keys import PREVIOUS_REPLY
from ctxtrace.providers.streams import folded_stream
from ctxtrace.store import find
from ctxtrace.traces.join import split_age
from ctxtrace.values.encode import encode

_BASELINE = "baseline"
_STORED_FORMATS = ("ctxtrace", _BASELINE)
"""The other formats are foreign logs, which are masked as they are imported."""
_OPTIONS = [field.name for field in fields(Options)]


def masked_run(run: Run) -> Run:
    """A copy with credentials and matches of `redact` masked, or the run itself if it holds none."""
    if run.origin.format not in _STORED_FORMATS:
        return run
    return _Filter(run, PrivacyFilter(redact=settings.current().redact)).kept_run()


def without_content(run: Run) -> Run:
    """The run as `content = false` would have recorded it: sizes and hashes in place of its text."""
    return _Filter(run, PrivacyFilter(False, settings.current().redact)).kept_run()


def masked_id(id: str) -> str:
    """A run's id as it is shown: masked, with any `~1` kept."""
    name, age = split_age(id)
    return PrivacyFilter(redact=settings.current().redact).trace_id(name) + age


def masked_name(name: str) -> str:
    """A name that many runs share, such as a model's, masked. The result is cached."""
    return PrivacyFilter(redact=settings.current().redact).masked_name(name)


def recorded_id(name: str) -> str:
    """The inverse of `masked_id`: the id in the trace folder that is shown as `name`, else `name` itself."""
    if not MARKER.search(name):
        return name
    privacy = PrivacyFilter(redact=settings.current().redact)
    shown, age = split_age(name)
    ids = find.trace_index()
    return name if shown in ids else next((id + age for id in ids if privacy.trace_id(id) == shown), name)


class _Filter:
    """Filters each distinct value of one run once. What calls shared, they still share.

    Each private method returns what the privacy filter keeps of the thing that the method is named after.
    """

    def __init__(self, run: Run, privacy: PrivacyFilter) -> None:
        self._run, self._privacy = run, privacy
        self._changed = False
        self._values: dict[tuple[object, str, int], tuple[Json, Json]] = {}
        """Each value and what is kept of it, by how it was filtered and its `id()`."""
        self._options: dict[bytes, Options] = {}
        self._piece_filter = cache(lambda part: cache(partial(self._piece, part)))
        """Gives a cached `_piece` for the pieces of one part."""
        self._last_field: dict[str, tuple[Sequence[Piece], tuple[Piece, ...]]] = {}
        """For each part, its pieces in the last call and what was kept of them."""
        self._shared_lists: dict[int, list[Piece]] = {}
        """What is kept so far of each list of pieces that calls share, by the list's `id()`."""

    def kept_run(self) -> Run:
        """A filtered copy of the run, or the run itself if filtering changes nothing."""
        run = self._run
        kept = replace(
            run,
            id=masked_id(run.id),
            calls=list(map(self._call, run.calls)),
            tags=self._tags(),
            message_sources=self._message_sources(),
        )
        return kept if self._changed or kept.id != run.id or not self._privacy.content else run

    def _tags(self) -> list[Tag]:
        if not self._privacy.content:  # there is no text to find them in
            return []
        return [Tag(tag.source, self._label(tag.name), self._text(tag.text)) for tag in self._run.tags]

    def _message_sources(self) -> dict[str, tuple[Source, str]]:
        """Filters the log's labels. Without content, a name is dropped, since it may quote the text."""
        return {
            self._text(text): (source, self._label(name) if self._privacy.content else source.value)
            for text, (source, name) in self._run.message_sources.items()
        }

    def _call(self, call: Call) -> Call:
        return replace(
            call,
            frame=self._body(call.frame, no_content.of_frame, PREVIOUS_REPLY),
            fields=self._renamed(call.fields) if call.shape == "parts" else call.fields,
            pieces=self._pieces(call),
            options=self._declared(call.options),
            wrappers={id: self._declared(options) for id, options in call.wrappers.items()},
            model=self._label(call.model) if call.model else call.model,
            dropped=self._dropped(call.dropped) if call.dropped else call.dropped,
            outcome=self._outcome(call.outcome) if call.outcome else None,
        )

    def _pieces(self, call: Call) -> Sequence[Piece]:
        if isinstance(call.pieces, Prefix):
            return self._shared_pieces(call, self._shared_lists.setdefault(id(call.pieces.items), []))
        kept: tuple[Piece, ...] = ()
        for field, pieces in fields_of(call):
            kept += self._field(field if call.shape == "parts" else SLOT_OF.get(field, field), pieces)
        return kept if self._changed else call.pieces

    def _field(self, part: str, pieces: Sequence[Piece]) -> tuple[Piece, ...]:
        """Filters a field's pieces. If they start with the last call's, only the rest are looked at."""
        last, kept = self._last_field.get(part, ((), ()))
        done = len(last) if pieces[: len(last)] == last else 0
        kept = kept[:done] + tuple(map(self._piece_filter(part), pieces[done:]))
        self._last_field[part] = pieces, kept
        return kept

    def _shared_pieces(self, call: Call, kept: list[Piece]) -> Prefix[Piece]:
        """Filters a list of pieces that calls share, by adding this call's new ones to the shared `kept`."""
        new_fields = [("messages", call.pieces[len(kept) :])] if kept else fields_of(call)
        for part, pieces in new_fields:
            kept += map(self._piece_filter(part), pieces)
        return Prefix(kept)

    def _piece(self, part: str, piece: Piece) -> Piece:
        if piece.missing:
            return piece
        value = self._value(piece.value, no_content.of_piece, part or "other")
        if value is piece.value and self._privacy.content:
            return piece
        self._changed = True
        return Piece(value, unstored=piece.unstored or not self._privacy.content)

    def _outcome(self, outcome: Outcome) -> Outcome:
        # A stream's chunks are joined first, since a value to mask may be split between two of them.
        response, is_partial = folded_stream(outcome.response) or (outcome.response, False)
        kept = self._body(response, no_content.of_response, "id")
        error = self._privacy.error(outcome.error) if outcome.error else outcome.error
        self._changed |= error != outcome.error
        if kept is response:
            return replace(outcome, error=error)
        return replace(outcome, response=kept, error=error, partial=outcome.partial or is_partial)

    def _body(self, body: Json, strip_text: Callable[[Json], Json], id_key: str) -> Json:
        """Filters a frame or a response. In a baseline, the id that links a step to a reply is left alone."""
        if self._run.origin.format != _BASELINE or id_key not in body:
            return self._value(body, strip_text)
        rest = {name: value for name, value in body.items() if name != id_key}
        return self._value(rest, strip_text) | {id_key: body[id_key]}

    def _declared(self, options: Options) -> Options:
        given = {name: value for name in _OPTIONS if (value := getattr(options, name)) is not None}
        if (key := encode(given)) not in self._options:
            self._options[key] = Options(**self._value(given, no_content.of_options))
        return self._options[key]

    def _dropped(self, parts: dict[str, Json]) -> dict[str, Json]:
        kept = {}
        for part, value in parts.items():
            keep = partial(self._value, strip_text=no_content.of_piece, part=part)
            kept[part] = list(map(keep, value)) if isinstance(value, list) else keep(value)
        return self._renamed(kept)

    def _renamed(self, parts: dict[str, Json]) -> dict[str, Json]:
        """Masks the names of parts. Names that become equal are numbered, as they are at recording."""
        renamed: dict[str, Json] = {}
        for name, value in parts.items():
            shown = self._label(name)
            renamed[shown + str(len(renamed)) if shown in renamed else shown] = value
        return renamed

    def _text(self, text: str) -> str:
        return str(self._value(text, no_content.of_piece, "other"))

    def _label(self, name: str) -> str:
        shown = self._privacy.masked_name(name)
        self._changed |= shown != name
        return shown

    def _value(self, value: Json, strip_text: Callable[[Json], Json], part: str = "") -> Json:
        """A cached `PrivacyFilter.filtered`, which notes whether the value changed."""
        if (key := (strip_text, part, id(value))) not in self._values:
            kept = self._privacy.filtered(value, strip_text, part)
            self._changed |= kept is not value
            self._values[key] = value, kept  # holding the value keeps its id from being used again
        return self._values[key][1]

"""Puts a call's pieces back together, into fields or into the whole request."""

from collections.abc import Iterator, Sequence

from ctxtrace.model import Call, Json, Piece

_Counts = dict[str, int | None]
"""How many pieces each field takes, as in `Call.fields`."""


def fields_of(call: Call) -> Iterator[tuple[str, Sequence[Piece]]]:
    """Each field of a call, such as `tools` or `messages`, with its pieces."""
    return _by_field(call.fields, call.pieces)


def values_of(counts: _Counts, pieces: Sequence[Piece]) -> dict[str, Json]:
    """Each field's value as it was sent: a list of its pieces' values, or one value if its count is None."""
    return {
        field: taken[0].value if counts[field] is None else [piece.value for piece in taken]
        for field, taken in _by_field(counts, pieces)
    }


def request_of(call: Call) -> Json:
    """The request as it was sent, in its own key order."""
    request = dict(call.frame)
    for field, value in values_of(call.fields, call.pieces).items():
        outer, _, inner = field.partition(".")
        if call.shape == "request" and inner and isinstance(request.get(outer), dict):
            request[outer] = request[outer] | {inner: value}
        else:
            request[field] = value
    return request.get("messages") if call.shape == "bare" else request


def _by_field(counts: _Counts, pieces: Sequence[Piece]) -> Iterator[tuple[str, Sequence[Piece]]]:
    """Deals the pieces out to the fields, in order."""
    start = 0
    for field, count in counts.items():
        end = start + (1 if count is None else count)
        yield field, pieces[start:end]
        start = end

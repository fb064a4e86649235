"""A log's pool of messages, of which each call names some ranges instead of holding its own copy."""

from collections.abc import Hashable, Sequence
from hashlib import sha256

from ctxtrace.model import Call, Piece, Prefix

Ranges = Sequence[Sequence[int]]
"""The start and the end of each stretch of the pool that a call holds."""
Stored = tuple[Piece, bytes]
"""A piece, and its digest for a fingerprint."""

FEWEST_SHARED = 32
"""Calls share a list only from this many messages on. Shorter ones may be different people's, and alike."""


class Pool:
    """Gives calls their messages. Calls of one agent that only add messages share one list of them.

    So a long conversation costs only what each call adds, here and when its lanes are worked out.
    """

    def __init__(self, messages: Sequence[Stored]) -> None:
        self._messages = messages
        self._latest: dict[Hashable, _Context] = {}
        """By agent and setup, the context of the latest call."""

    def fill(self, call: Call, digests: Sequence[bytes], ranges: Ranges, agent: Hashable) -> None:
        """Adds these ranges to a request that has no messages yet. `digests` are those of its pieces."""
        key = agent, *call.pieces
        context = self._latest.get(key)
        added = _added(context.ranges, ranges) if context else None
        if context is None or added is None:
            if context:
                context.release_last_call()
            context = self._latest[key] = _Context(list(zip(call.pieces, digests, strict=True)))
        context.extend([each for start, end in added or ranges for each in self._messages[start:end]])
        count = len(context.pieces) - len(call.pieces)
        call.fields["messages"], call.fingerprint = count, context.digests.hexdigest()
        # An output schema is read only from a call that has its own list.
        is_shared = count >= FEWEST_SHARED and "response_format" not in call.frame
        call.pieces = Prefix(context.pieces) if is_shared else tuple(context.pieces)
        context.ranges, context.last_call = ranges, call


class _Context:
    """A growing list of pieces, with their running fingerprint."""

    def __init__(self, setup: Sequence[Stored]) -> None:
        self.pieces: list[Piece] = []
        self.digests = sha256()
        self.ranges: Ranges = ()
        self.last_call: Call | None = None
        self.extend(setup)

    def extend(self, stored: Sequence[Stored]) -> None:
        for piece, digest in stored:
            self.pieces.append(piece)
            self.digests.update(digest)

    def release_last_call(self) -> None:
        """Gives the last call its own list. Nothing went on from it, so it may have been a side question."""
        if self.last_call:
            self.last_call.pieces = tuple(self.last_call.pieces)


def _added(before: Ranges, after: Ranges) -> Ranges | None:
    """The ranges that `after` adds to the end of `before`. None if it adds nothing, or starts otherwise."""
    last = len(before) - 1
    if len(after) <= last or after[:last] != before[:last] or after == before:
        return None
    (start, end), (new_start, new_end) = before[last], after[last]
    return [(end, new_end), *after[last + 1 :]] if start == new_start and start <= end <= new_end else None

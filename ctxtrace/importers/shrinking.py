"""A conversation from which an agent may have dropped old turns without saying so in its log."""

from ctxtrace.importers.amend import add_lacks
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.usage import (
    UNREADABLE,
)
from ctxtrace.model import Json, Options, Usage

_STEEP_FALL = 0.8
"""A bill below this share of the one before suggests that turns were dropped."""
_BYTES_PER_TOKEN = 4
_FEWEST_BYTES_PER_TOKEN = 2.7
"""A bill with more tokens than this allows was partly for text that the log lacks, which may be what fell."""
_NOT_TEXT = frozenset({"data", "signature", "thoughtSignature"})
"""The keys of images and signatures, whose length says nothing about their tokens."""
_LACK = "which old turns were dropped"


class ShrinkingHistory:
    """A context that grows until it is replaced, or until a bill shows that it has shrunk.

    If 100,000 input tokens are followed by 40,000, the newest turns that fit in 40,000 are kept. A
    placeholder stands for the rest, so a check that needs them says `unknown`. `kept_first` is how many
    opening messages the agent never drops.
    """

    def __init__(self, builder: RunBuilder, system: Json = None, kept_first: int = 0) -> None:
        self._builder, self._system, self._kept_first = builder, system, kept_first
        self._unseen: float | None = None
        """The tokens that the first bill had beyond its messages: the system prompt and the tools."""
        self.replace([])

    def replace(self, messages: list[Json]) -> None:
        """Go on from another context, which the log states."""
        self._thread = Thread(self._builder, self._system)
        self._messages: list[Json] = []
        self._bytes = 0
        self._last_bill: tuple[Json, int, int] | None = None
        """The model, the input tokens and the context's bytes at the latest billed call."""
        self.add(*messages)

    def add(self, *messages: Json) -> None:
        """Append messages to the context."""
        self._thread.add(*messages)
        self._note(*messages)

    def add_reply(self, message: Json, usage: Usage | None, time: Json, options: Options) -> None:
        """Add a call on the context so far. Its reply then joins the context."""
        if usage and usage is not UNREADABLE:
            if self._unseen is None or usage.input <= self._unseen:  # a lower bill disproves the estimate
                self._unseen = max(0, usage.input - self._bytes / _BYTES_PER_TOKEN)
            self._fit_to(usage.input, self._unseen, options.model)
            self._last_bill = options.model, usage.input, self._bytes
        self._thread.add_reply(message, usage=usage, time=time, options=options)
        self._note(message)

    def _note(self, *messages: Json) -> None:
        self._messages += messages
        self._bytes += sum(map(_bytes_in, messages))

    def _fit_to(self, billed: int, unseen: float, model: Json) -> None:
        """Drop the oldest turns if this bill is far below the last, which was mostly for logged text."""
        if self._last_bill is None:
            return
        last_model, last_billed, last_bytes = self._last_bill
        room = billed - unseen
        fell = model == last_model and billed < _STEEP_FALL * last_billed
        for_messages = last_billed - unseen
        was_explained = for_messages > unseen and last_bytes >= _FEWEST_BYTES_PER_TOKEN * for_messages
        if not (fell and was_explained):
            return
        opening, rest = self._messages[: self._kept_first], self._messages[self._kept_first :]
        size = room * last_bytes / for_messages - sum(map(_bytes_in, opening))
        kept = _newest_turns(rest, size)
        if len(kept) < len(rest):
            self.replace(opening)
            self._thread.add_missing()
            self.add(*kept)
            add_lacks(self._builder.run, _LACK)


def _newest_turns(messages: list[Json], size: float) -> list[Json]:
    """The last messages that fit in so many bytes. They start at a reply, so no result loses its call.

    The last reply and what follows it are always kept.
    """
    start = None
    for index in reversed(range(len(messages))):
        size -= _bytes_in(messages[index])
        if size < 0 and start is not None:
            break
        if messages[index]["role"] != "user":
            start = index
    return messages[start:]


def _bytes_in(value: Json) -> int:
    """The size of a JSON value's text in UTF-8, which follows its tokens in any language."""
    if isinstance(value, dict):
        return sum(_bytes_in(item) for key, item in value.items() if key not in _NOT_TEXT)
    if isinstance(value, list):
        return sum(map(_bytes_in, value))
    return len(value.encode(errors="replace")) if isinstance(value, str) else 0

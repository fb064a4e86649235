"""Builds a run from what a format reads in a log, with each distinct piece held once."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

from ctxtrace import settings
from ctxtrace.importers.messages import unknown_role
from ctxtrace.importers.pool import Pool, Ranges
from ctxtrace.importers.usage import (
    NO_NUMBER,
    UNREADABLE,
    has_spoilt_usage,
)
from ctxtrace.model import Call, Json, Lack, Options, Origin, Outcome, Piece, Prefix, Run, Source, Usage
from ctxtrace.pieces.cut import Cutter
from ctxtrace.pieces.privacy import EncodedPiece, PrivacyFilter
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.blocks import listed
from ctxtrace.providers.counts import as_count
from ctxtrace.providers.streams import Folded
from ctxtrace.values.encode import decode, encode

_LATEST_TIME = 1e11
"""In seconds since 1970: about the year 5100. A larger number must be in a finer unit."""
_LONGEST_ROLE = 40
"""How many characters of a role a warning quotes."""


class RunBuilder:
    """Collects the calls of one run. Credentials are masked here, as at recording.

    Use `add_call` where the log holds whole requests, and a `Thread` where it holds a growing conversation.
    `exact` and `lacks` become the run's `Origin`. Runs with the same id and the same `group` are joined
    later, for a run that is spread over several files.
    """

    def __init__(
        self, id: object, format: str, *, exact: bool, lacks: Sequence[Lack | str] = (), group: str = ""
    ) -> None:
        self._privacy = PrivacyFilter(redact=settings.current().redact)
        self._cutter = Cutter(self._privacy)
        self._pieces: dict[str, Piece] = {}
        self._warned_of: set[str] = set()
        self.run = Run(self._privacy.trace_id(str(id)), origin=Origin(format, exact, tuple(lacks)))
        if group:
            self.run.processes.add(f"{format} {group}")

    def pool_of(self, messages: Sequence[Json]) -> Pool:
        """Store the messages that many calls share, so that no call has to encode and hash them again."""
        return Pool([self._store("messages", message) for message in messages])

    def add_call(
        self,
        body: Json,
        response: Json = None,
        *,
        time: Json = None,
        status: int | None = None,
        error: str | None = None,
        options: Options | None = None,
        incomplete: bool = False,
        pooled: tuple[Pool, Ranges] | None = None,
    ) -> None:
        """Add a call that the log holds with its own context, in any shape that `dump_context` takes.

        With `pooled`, the body must be a request with empty `messages`, and gets those ranges of the pool.
        """
        cut = self._cutter.cut_parts(body)
        pieces = tuple(map(self._piece, cut.pieces))
        frame = self._piece(cut.frame).value
        call = Call(
            0, cut.fingerprint, cut.shape, frame, cut.fields, pieces, Options(), {}, incomplete=incomplete
        )
        if pooled:
            pool, ranges = pooled
            pool.fill(call, [piece.digest for piece in cut.pieces], ranges, str(options and options.agent))
        if response is not None or status or error:
            reply, partial = response if isinstance(response, Folded) else (response, False)
            piece, _ = self._store("", reply)
            call.outcome = Outcome(piece.value, status, self._error(error), partial=partial)
            self._check_usage(reply)  # as it was logged, since storing turns NaN into null
        self._append(call, time, options)

    def tag(self, text: str, source: Source | str, name: str | None = None) -> None:
        """Give a source and a name to each message, or text part of one, that is exactly this text."""
        stored = decode(self._cutter.piece("", encode(text)).json)
        label = self._privacy.masked_name(name) if name else Source(source).value
        self.run.message_sources[stored.strip()] = Source(source), label

    def sort_by_time(self) -> None:
        """Put the run's calls in order of time. Calls with equal times keep their order."""
        self.run.calls.sort(key=lambda call: call.time)

    def _warn(self, topic: str, problem: str) -> None:
        """Give the run a warning, unless it has one on this topic already."""
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            self.run.problems.append(f"{self.run.id}: {problem}")

    def _check_usage(self, response: Json) -> None:
        if has_spoilt_usage(response):
            self._warn(
                "usage", "a call's usage holds a count that is no number, so its tokens are estimated."
            )

    def _store(self, part: str, value: Json) -> tuple[Piece, bytes]:
        """The shared piece for a value in this part of a request, and its digest for the fingerprint."""
        encoded = self._cutter.piece(part, encode(value))
        return self._piece(encoded), encoded.digest

    def _piece(self, encoded: EncodedPiece) -> Piece:
        """The run's one `Piece` with this content, made on first use."""
        if encoded.hash not in self._pieces:
            self._pieces[encoded.hash] = Piece(encoded.value())
        return self._pieces[encoded.hash]

    def _error(self, error: Json) -> str | None:
        """An error's text as it may be stored, or None if there is no error."""
        return self._privacy.error(str(error)) if error else None

    def _append(self, call: Call, time: Json, options: Options | None) -> None:
        """Set a call's time and options, and add it. A call with no time takes the previous call's."""
        call.time = seconds(time) or (self.run.calls[-1].time if self.run.calls else 0)
        call.options = _checked(options or Options(), self._privacy)
        self.run.calls.append(call)


class Thread:
    """A context that only grows, and the calls that were made on it.

    The calls share one list of pieces, so each costs only what it adds. Start another thread where the
    context shrinks.
    """

    def __init__(self, builder: RunBuilder, system: Json = None, tools: Sequence[Json] = ()) -> None:
        self._builder = builder
        self._pieces: list[Piece] = []
        self._digests = sha256()
        self._fields: dict[str, int | None] = {}
        self._add("tools", tools)
        if tools:
            self._fields["tools"] = len(tools)
        if system:
            self._add("system", [system])
            self._fields["system"] = None
        self._setup_count = len(self._pieces)
        """How many pieces stand before the messages."""

    def add(self, *messages: Json) -> None:
        """Append messages or items, in any request format, to the context."""
        self._add("messages", messages)
        if role := next(filter(None, map(unknown_role, messages)), None):
            name = self._builder._privacy.masked_name(role)[:_LONGEST_ROLE]
            self._builder._warn("role", f"a message with the unknown role {name!r} was not taken as a reply.")

    def add_missing(self) -> None:
        """Append a placeholder for messages that the log lacks, as in a file that starts mid-run."""
        self._pieces.append(Piece(None, missing=True))

    def add_reply(
        self,
        *messages: Json,
        usage: Usage | dict[str, Json] | None = None,
        model: Json = None,
        time: Json = None,
        error: str | None = None,
        options: Options | None = None,
        incomplete: bool = False,
    ) -> None:
        """Add a call on the context so far. The messages are its reply, and then join the context.

        `model` is the one that the reply names, where `options` has the one that was asked for.
        """
        fields = self._fields | {"messages": len(self._pieces) - self._setup_count}
        fingerprint, pieces = self._digests.hexdigest(), Prefix(self._pieces)
        self.add(*messages)
        response = response_of([piece.value for piece in self._pieces[len(pieces) :]], usage)
        if isinstance(model, str):
            response["model"] = self._builder._privacy.masked_name(model)
        self._builder._check_usage(response)
        outcome = Outcome(response, error=self._builder._error(error))
        frame = dict.fromkeys(fields)
        call = Call(0, fingerprint, "request", frame, fields, pieces, Options(), {}, outcome=outcome)
        call.incomplete = incomplete
        self._builder._append(call, time, options)

    def _add(self, part: str, values: Sequence[Json]) -> None:
        """Append values to the context as pieces of this part of the request, and update the fingerprint."""
        for value in values:
            piece, digest = self._builder._store(part, value)
            self._pieces.append(piece)
            self._digests.update(digest)


def response_of(messages: Sequence[Json], usage: Usage | dict[str, Json] | None = None) -> Json:
    """A response body in the Responses format, for a log that keeps replies in a form of its own.

    A dict as `usage` is Anthropic's own counts, which say more about the bill. The body is then Anthropic's.
    """
    if isinstance(usage, dict):
        parts = [part for message in messages for part in listed(message.get("content"))]
        return {"type": "message", "content": parts, "usage": usage}
    if usage is None:
        return {"output": list(messages), "usage": None}
    if usage is UNREADABLE:
        return {"output": list(messages), "usage": {"input_tokens": NO_NUMBER}}
    cache = {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written}
    if "cache_write_1h" in usage.special:
        cache["cache_write_1h_tokens"] = usage.special["cache_write_1h"]
    counts = {"input_tokens": usage.input, "input_tokens_details": cache, "output_tokens": usage.output}
    return {"output": list(messages), "usage": counts}


def seconds(time: Json) -> float:
    """Seconds since 1970, from ISO 8601 or from a count of s, ms, µs or ns. 0 if the value is neither."""
    try:
        count = float(time)
    except (TypeError, ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(time)
            count = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (TypeError, ValueError):
            return 0
    return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= count / unit < _LATEST_TIME), 0)


def _checked(options: Options, privacy: PrivacyFilter) -> Options:
    """The options with secrets masked and invalid values dropped, since a log's fields may hold anything.

    Logs declare no goal and no constraints.
    """
    task, agent, model = (
        privacy.masked_name(name) if isinstance(name, str) and name else None
        for name in (options.task, options.agent, options.model)
    )
    window = as_count(options.window) or None
    meta = masked(options.meta, privacy.redact) if options.meta and isinstance(options.meta, dict) else None
    return Options(task=task, agent=agent, model=model, window=window, meta=meta)

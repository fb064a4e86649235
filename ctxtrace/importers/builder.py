"""Building the calls that the store would give, with each piece held once."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

from ctxtrace import settings
from ctxtrace.model import Call, Json, Options, Origin, Outcome, Piece, Prefix, Run, Source, Usage
from ctxtrace.pieces.cut import Cutter
from ctxtrace.pieces.privacy import Encoded, Keeper
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.streams import Folded
from ctxtrace.values.encode import decode, encode


class Calls:
    """One run of a log. Credentials are masked here, as at recording.

    `lacks` names what the format cannot hold, such as "system prompt" or "tool definitions". Runs with the
    same id and the same `group` are joined, for a run that is spread over several files.
    """

    def __init__(
        self, id: object, format: str, *, exact: bool, lacks: Sequence[str] = (), group: str = ""
    ) -> None:
        origin = Origin(format, exact, tuple(lacks))
        self._keeper = keeper = Keeper(redact=settings.current().redact)
        self.run = Run(
            keeper.trace_id(str(id)), origin=origin, processes={f"{format} {group}"} if group else set()
        )
        self._cutter = Cutter(keeper)
        self._pieces: dict[str, Piece] = {}

    def request(
        self,
        body: Json,
        response: Json = None,
        *,
        time: Json = None,
        status: int | None = None,
        error: str | None = None,
        options: Options | None = None,
    ) -> None:
        """A call whose whole context the log holds, in any shape that dump_context takes."""
        cut = self._cutter.cut_parts(body)
        pieces = tuple(map(self._piece, cut.pieces))
        call = Call(
            0, cut.fingerprint, cut.shape, self._piece(cut.frame).value, cut.fields, pieces, Options(), {}
        )
        if response is not None or status or error:
            body, partial = response if isinstance(response, Folded) else (response, False)
            call.outcome = Outcome(self._held("", body)[0].value, status, self._error(error), partial=partial)
        self._append(call, time, options)

    def tag(self, text: str, source: Source | str, name: str | None = None) -> None:
        """Give a source to each message, or text part of one, that is exactly this text."""
        stored = decode(self._cutter.piece("", encode(text)).json)
        label = self._keeper.label(name) if name else Source(source).value
        self.run.message_sources[stored.strip()] = Source(source), label

    def thread(self, system: Json = None, tools: Sequence[Json] = ()) -> "Thread":
        return Thread(self, system, tools)

    def _held(self, part: str, value: Json) -> tuple[Piece, bytes]:
        encoded = self._cutter.piece(part, encode(value))
        return self._piece(encoded), encoded.digest

    def _piece(self, encoded: Encoded) -> Piece:
        if encoded.hash not in self._pieces:
            self._pieces[encoded.hash] = Piece(encoded.value())
        return self._pieces[encoded.hash]

    def _error(self, error: Json) -> str | None:
        return self._keeper.error(str(error)) if error else None

    def _append(self, call: Call, time: Json, options: Options | None) -> None:
        call.time = seconds(time) or (self.run.calls[-1].time if self.run.calls else 0)
        call.options = _checked(options or Options(), self._keeper)
        self.run.calls.append(call)


class Thread:
    """A context that only grows, so that a call costs only what it adds. Start another where it shrinks."""

    def __init__(self, calls: Calls, system: Json, tools: Sequence[Json]) -> None:
        self._calls = calls
        self._pieces: list[Piece] = []
        self._digests = sha256()
        self._add("tools", tools)
        self._add("system", [system] if system else [])
        self._fields: dict[str, int | None] = {"tools": len(tools)} if tools else {}
        self._fields |= {"system": None} if system else {}
        self._setup = len(self._pieces)

    def add(self, *messages: Json) -> None:
        """Messages or items in any request format."""
        self._add("messages", messages)

    def gap(self) -> None:
        """Messages that were sent and that the log does not hold, as in a file that starts mid-run."""
        self._pieces.append(Piece(None, missing=True))

    def reply(
        self,
        *messages: Json,
        usage: Usage | None = None,
        time: Json = None,
        error: str | None = None,
        options: Options | None = None,
    ) -> None:
        """A call on the context so far, whose reply then joins the context."""
        fields = self._fields | {"messages": len(self._pieces) - self._setup}
        fingerprint, pieces = self._digests.hexdigest(), Prefix(self._pieces)
        self.add(*messages)
        response = response_of([piece.value for piece in self._pieces[len(pieces) :]], usage)
        outcome = Outcome(response, error=self._calls._error(error))
        call = Call(
            0, fingerprint, "request", dict.fromkeys(fields), fields, pieces, Options(), {}, outcome=outcome
        )
        self._calls._append(call, time, options)

    def _add(self, part: str, values: Sequence[Json]) -> None:
        for value in values:
            piece, digest = self._calls._held(part, value)
            self._pieces.append(piece)
            self._digests.update(digest)


def response_of(messages: Sequence[Json], usage: Usage | None = None) -> Json:
    """A response body, for a log that keeps the reply's messages and its usage in a form of its own."""
    counts = usage and {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written},
        "output_tokens": usage.output,
    }
    return {"output": list(messages), "usage": counts}


def seconds(time: Json) -> float:
    """Since 1970, from ISO 8601 or from a count of seconds or of any finer unit. 0 if it is neither."""
    try:
        count = float(time)
    except (TypeError, ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(time)
            count = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (TypeError, ValueError):
            return 0
    return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= count / unit < 1e11), 0)


def _checked(options: Options, keeper: Keeper) -> Options:
    """A log's fields may hold anything. Logs declare no goal and no constraints."""
    task, agent, model = (
        keeper.label(name) if isinstance(name, str) and name else None
        for name in (options.task, options.agent, options.model)
    )
    window = options.window if isinstance(options.window, int) and options.window > 0 else None
    meta = masked(options.meta, keeper.redact) if options.meta and isinstance(options.meta, dict) else None
    return Options(task=task, agent=agent, model=model, window=window, meta=meta)

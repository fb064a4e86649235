"""Reading a trace file into calls that share their pieces."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from ctxtrace.model import Call, Json, Options, Outcome, Piece, Run, Shape, Source, Tag
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.store import FORMAT
from ctxtrace.store.opening import Unreadable
from ctxtrace.values.media import REFERENCE, restored
from ctxtrace.values.text import text_of

MAX_PIECES = 200_000
"""In one step. Runs can double a context with each line, so a small file could otherwise fill the memory."""

_Count = Annotated[int, msgspec.Meta(ge=0)]
_MISSING = Piece(None, missing=True)


class NotATrace(Unreadable):
    """The file is not in the format that was tried."""


class Unusable(Unreadable):
    """The file is certainly a trace or a log, and cannot be read."""


class _Header(msgspec.Struct):
    trace: str
    process: str
    ancestors: list[str] = []
    lost: int = 0


class _PieceLine(msgspec.Struct, tag="piece"):
    hash: str
    value: Json = msgspec.UNSET
    media: list[str] = []
    content: bool = True


class _StepLine(msgspec.Struct, tag="step"):
    call: int
    time: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    fingerprint: str
    shape: Shape
    frame: str
    fields: list[tuple[str, _Count | None]]
    base: int
    pieces: list[str | tuple[_Count, _Count]]
    options: str = ""
    wrappers: list[tuple[str, str]] = []
    model: str | None = None
    dropped: list[tuple[str, _Count | None]] = []


class _OutcomeLine(msgspec.Struct, tag="outcome"):
    call: int
    media: list[str] = []


class _TagLine(msgspec.Struct, tag="tag"):
    source: Source
    name: str | None
    pieces: list[str]


class _StoppedLine(msgspec.Struct, tag="stopped"):
    max_bytes: int


_Line = _PieceLine | _StepLine | _OutcomeLine | _TagLine | _StoppedLine
_TYPES = ("piece", "step", "outcome", "tag", "stopped")


def read_runs(lines: Iterable[str], name: str) -> Iterator[Run]:
    """One run for each header: several when files were joined with `cat`."""
    reader = None
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        value = _parse(line)
        if reader is None or _is_header(value):
            if reader:
                yield reader.finish()
            reader = _Reader(_header(value, name), name)
            if value["ctxtrace"] != FORMAT:
                raise Unusable(
                    f"{name} is in trace format {value['ctxtrace']}, and this ctxtrace reads format "
                    f"{FORMAT}. Upgrade ctxtrace to open it."
                )
        else:
            reader.take(value, number)
    if reader is None:
        raise NotATrace(f"{name} is empty.")
    yield reader.finish()


def trace_id_in(lines: Iterable[str], name: str) -> str:
    """Reads the header alone, in any format, so that one newer file does not close a whole folder."""
    first = next((line for line in lines if not line.isspace()), "")
    return _header(_parse(first), name).trace


def _parse(line: str) -> Json:
    try:
        return json.loads(line)  # not msgspec, which refuses lone surrogates
    except (ValueError, RecursionError):
        return None


def _is_header(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("ctxtrace"), int)


def _header(value: Json, name: str) -> _Header:
    if not _is_header(value):
        raise NotATrace(f"{name} is not a ctxtrace trace: its first line is not a trace header.")
    if value["ctxtrace"] != FORMAT:  # another format's other keys may mean anything
        return _Header(str(value.get("trace")), "")
    try:
        return msgspec.convert(value, _Header)
    except ValueError as error:
        raise NotATrace(f"{name} has a damaged header: {error}.") from None


class _Reader:
    def __init__(self, header: _Header, name: str) -> None:
        self._name = name
        self._run = Run(header.trace, processes={header.process}, ancestors=set(header.ancestors))
        self._pieces: dict[str, Piece] = {}
        self._contexts: dict[int, tuple[Piece, ...]] = {}
        self._calls: dict[int, Call] = {}
        self._damaged: list[int] = []
        self._lacks_steps = False
        self._steps_lacking_text = 0
        if header.lost:
            self._note("a call or a reply could not be recorded, as on a full disk, and is missing.")

    def take(self, value: Json, number: int) -> None:
        match value:
            case {"type": str(kind)} if kind not in _TYPES:  # added by a later release
                return
        try:
            match line := msgspec.convert(value, _Line):
                case _PieceLine() if line.value is not msgspec.UNSET:
                    piece = Piece(self._with_media(line.value, line.media), unstored=not line.content)
                    self._pieces.setdefault(line.hash, piece)
                case _StepLine():
                    self._step(line, number)
                case _OutcomeLine() if line.call in self._calls:
                    outcome = self._calls[line.call].outcome = msgspec.convert(value, Outcome)
                    outcome.response = self._with_media(outcome.response, line.media)
                case _StoppedLine():
                    self._note(
                        f"recording stopped at max_bytes = {line.max_bytes:,}; later calls are missing."
                    )
                case _OutcomeLine():
                    self._lacks_steps = True
                case _TagLine():
                    values = [self._pieces[hash].value for hash in line.pieces if hash in self._pieces]
                    self._run.tags += [Tag(line.source, line.name or "", text_of(item)) for item in values]
        except (ValueError, RecursionError):
            self._damaged.append(number)

    def finish(self) -> Run:
        if self._damaged:
            more = f" and {len(self._damaged) - 1} more" if len(self._damaged) > 1 else ""
            self._note(f"skipped line {self._damaged[0]}{more}, cut short or damaged.")
        elif self._lacks_steps and not self._run.gaps:
            self._note("the file holds the reply to a call that it lacks.")
        if self._steps_lacking_text:
            self._note(f"the file lacks some of the text of {self._steps_lacking_text} of its steps.")
        return self._run

    def _step(self, line: _StepLine, number: int) -> None:
        length = sum(1 if isinstance(run, str) else max(0, run[1] - run[0]) for run in line.pieces)
        shown, dropped = (sum(1 if n is None else n for _, n in of) for of in (line.fields, line.dropped))
        if length != shown + dropped:
            raise ValueError
        if length > MAX_PIECES:
            self._note(f"skipped line {number}, a step of {length:,} pieces. The limit is {MAX_PIECES:,}.")
            return
        pieces = self._contexts[line.call] = tuple(self._expanded(line))
        frame = self._pieces.get(line.frame, _MISSING).value
        self._calls[line.call] = call = Call(
            time=line.time,
            fingerprint=line.fingerprint,
            shape=line.shape,
            frame=frame if isinstance(frame, dict) else {},
            fields=dict(line.fields),
            pieces=pieces[:shown],
            options=self._options(line.options),
            wrappers={id: self._options(hash) for id, hash in line.wrappers},
            model=line.model,
            dropped=values_of(dict(line.dropped), pieces[shown:]) or None,
        )
        self._run.calls.append(call)
        named = [line.frame, line.options, *(hash for _, hash in line.wrappers)]
        if _MISSING in pieces or any(hash and hash not in self._pieces for hash in named):
            self._steps_lacking_text += 1

    def _expanded(self, line: _StepLine) -> list[Piece]:
        base = self._contexts.get(line.base, ())
        pieces: list[Piece] = []
        for run in line.pieces:
            if isinstance(run, str):
                pieces.append(self._pieces.get(run, _MISSING))
            else:
                shared = base[run[0] : run[1]]
                pieces += [*shared, *[_MISSING] * (run[1] - run[0] - len(shared))]
        return pieces

    def _with_media(self, value: Json, hashes: list[str]) -> Json:
        payloads = {REFERENCE + hash: self._pieces[hash].value for hash in hashes if hash in self._pieces}
        return restored(value, payloads) if payloads else value

    def _options(self, hash: str) -> Options:
        return msgspec.convert(self._pieces.get(hash, _MISSING).value or {}, Options)

    def _note(self, gap: str) -> None:
        self._run.gaps.append(f"{self._name}: {gap}")

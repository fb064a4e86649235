"""Reads a trace file into calls that share their pieces."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from ctxtrace.model import Call, Json, Options, Outcome, Piece, Run, Shape, Source, Tag
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.providers.media import REFERENCE, restore_payloads
from ctxtrace.store import FORMAT
from ctxtrace.store.opening import Unreadable
from ctxtrace.values.text import text_of

MAX_PIECES = 200_000
"""The limit for one step. Ranges can double a context with each line, so a small file could fill memory."""

_Count = Annotated[int, msgspec.Meta(ge=0)]
_MISSING = Piece(None, missing=True)


class NotATrace(Unreadable):
    """The file is not in the format that was tried."""


class UnreadableTrace(Unreadable):
    """The file is certainly a trace or a log, and cannot be read."""


class _Header(msgspec.Struct):
    """A trace's first line. docs/trace-format.md explains the keys of this line and of those below."""

    ctxtrace: int
    trace: str
    process: str
    ancestors: list[str] = []
    lost: int = 0


class _PieceLine(msgspec.Struct, tag="piece"):
    """A JSON value that later lines refer to by its hash."""

    hash: str
    value: Json = msgspec.UNSET
    media: list[str] = []
    content: bool = True


class _StepLine(msgspec.Struct, tag="step"):
    """One model call, written before its request was sent."""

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
    """What came back for a call: the fields of an `Outcome`."""

    call: int
    media: list[str] = []
    response: Json = None
    status: int | None = None
    error: str | None = None
    ms: float | None = None
    partial: bool = False


class _TagLine(msgspec.Struct, tag="tag"):
    """The values that the application passed to `tag()`."""

    source: Source
    name: str | None
    pieces: list[str]


class _StoppedLine(msgspec.Struct, tag="stopped"):
    """Says that the file reached `max_bytes`, so that later calls are missing."""

    max_bytes: int


_Line = _PieceLine | _StepLine | _OutcomeLine | _TagLine | _StoppedLine
_TYPES = ("piece", "step", "outcome", "tag", "stopped")
_decoder = msgspec.json.Decoder(_Line)
_header_decoder = msgspec.json.Decoder(_Header)


def read_runs(lines: Iterable[str], name: str) -> Iterator[Run]:
    """The runs in a trace file's lines: one for each header, so several if files were joined with `cat`.

    A damaged line becomes a gap of its run. `name` is what messages call the file.
    """
    reader = None
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        if reader and (usual := _parse_usual(line)):
            reader.add(usual, number)
            continue
        value = _parse(line)
        if reader is None or _is_header(value):
            if reader:
                yield reader.finish()
            reader = _Reader(_header(value, name), name)
            if value["ctxtrace"] != FORMAT:
                raise UnreadableTrace(
                    f"{name} is in trace format {value['ctxtrace']}, and this ctxtrace reads format "
                    f"{FORMAT}. Upgrade ctxtrace to open it."
                )
        else:
            reader.take(value, number)
    if reader is None:
        raise NotATrace(f"{name} is empty.")
    yield reader.finish()


def read_sound_run(data: bytes, name: str) -> Run | None:
    """The run in a file that is just as the recorder wrote it. None for any other, which needs `read_runs`.

    Parsing the bytes takes half the time, which counts in a folder of thousands of small files. It must
    accept nothing that `read_runs` would call damaged, or a file would pass a gate that it fails on a pipe.
    """
    if not data.startswith(b'{"ctxtrace":'):
        return None
    first, *rest = data.splitlines()  # `decode_lines` would take a record that is spread over several
    try:
        data.decode()  # msgspec does not check the text of keys that it skips
        header = _header_decoder.decode(first)
        lines = [_decoder.decode(line) for line in rest if line] if header.ctxtrace == FORMAT else []
    except (ValueError, RecursionError):
        return None
    reader = _Reader(header, name)
    for line in lines:
        reader.add(line, 0)
    run = reader.finish()
    return run if run.calls and not run.gaps else None


def trace_id_in(lines: Iterable[str], name: str) -> str:
    """The id in a trace's header. Any version will do, so that one newer file does not block its folder."""
    first = next((line for line in lines if not line.isspace()), "")
    return _header(_parse(first), name).trace


def _parse_usual(line: str) -> _Line | None:
    """Parses and checks a line in one quick pass. None for one that needs `_parse`, such as a header."""
    try:
        return _decoder.decode(line)  # type: ignore[no-any-return, unused-ignore]
    except (ValueError, RecursionError):
        return None


def _parse(line: str) -> Json:
    """The line's JSON value, or None if it is damaged."""
    try:
        return json.loads(line)  # not msgspec, which refuses lone surrogates
    except (ValueError, RecursionError):
        return None


def _is_header(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("ctxtrace"), int)


def _header(value: Json, name: str) -> _Header:
    """Checks a parsed line as a header, and raises `NotATrace` if it is none."""
    if not _is_header(value):
        raise NotATrace(f"{name} is not a ctxtrace trace: its first line is not a trace header.")
    if value["ctxtrace"] != FORMAT:  # another format's other keys may mean anything
        return _Header(value["ctxtrace"], str(value.get("trace")), "")
    try:
        return msgspec.convert(value, _Header)
    except ValueError as error:
        raise NotATrace(f"{name} has a damaged header: {error}.") from None


class _Reader:
    """Builds one run from the lines that follow one header."""

    def __init__(self, header: _Header, name: str) -> None:
        self._name = name
        self._run = Run(header.trace, processes={header.process}, ancestors=set(header.ancestors))
        self._pieces: dict[str, Piece] = {}
        self._contexts: dict[int, tuple[Piece, ...]] = {}
        """Each call's pieces, dropped ones included, for later steps' ranges to refer to."""
        self._calls: dict[int, Call] = {}
        self._damaged: list[int] = []
        """The numbers of the lines that were skipped."""
        self._has_stray_outcome = False
        self._steps_lacking_text = 0
        if header.lost:
            self._gap("a call or a reply could not be recorded. A warning gave the cause at the time.")

    def take(self, value: Json, number: int) -> None:
        """Adds one parsed line to the run, or notes its line number as damaged."""
        match value:
            case {"type": str(kind)} if kind not in _TYPES:  # added by a later release
                return
        try:
            self.add(msgspec.convert(value, _Line), number)
        except (ValueError, RecursionError):
            self._damaged.append(number)

    def add(self, line: _Line, number: int) -> None:
        """Adds a line of a known type to the run, or notes its line number as damaged."""
        try:
            if isinstance(line, _PieceLine):
                if line.value is not msgspec.UNSET and line.hash not in self._pieces:
                    value = self._with_media(line.value, line.media)
                    self._pieces[line.hash] = Piece(value, unstored=not line.content)
            elif isinstance(line, _StepLine):
                self._step(line, number)
            elif isinstance(line, _OutcomeLine):
                self._outcome(line)
            elif isinstance(line, _TagLine):
                values = [self._pieces[hash].value for hash in line.pieces if hash in self._pieces]
                self._run.tags += [Tag(line.source, line.name or "", text_of(item)) for item in values]
            else:
                self._gap(f"recording stopped at max_bytes = {line.max_bytes:,}; later calls are missing.")
        except (ValueError, RecursionError):
            self._damaged.append(number)

    def finish(self) -> Run:
        """The run, with a gap for each sort of damage that was met."""
        if self._damaged:
            more = f" and {len(self._damaged) - 1} more" if len(self._damaged) > 1 else ""
            self._gap(f"skipped line {self._damaged[0]}{more}, cut short or damaged.")
        elif self._has_stray_outcome and not self._run.gaps:
            self._gap("the file holds the reply to a call that it lacks.")
        if self._steps_lacking_text:
            self._gap(f"the file lacks some of the text of {self._steps_lacking_text} of its steps.")
        return self._run

    def _step(self, line: _StepLine, number: int) -> None:
        """Adds a step's call to the run. Raises ValueError if its fields and its pieces do not add up."""
        length, shown = _length_of(line.pieces), _piece_count(line.fields)
        if length != shown + _piece_count(line.dropped):
            raise ValueError
        if length > MAX_PIECES:
            self._gap(f"skipped line {number}, a step of {length:,} pieces. The limit is {MAX_PIECES:,}.")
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
            dropped=values_of(dict(line.dropped), pieces[shown:]) if line.dropped else None,
        )
        self._run.calls.append(call)
        named = {line.frame, line.options, *dict(line.wrappers).values()} - {""}
        if _MISSING in pieces or named.difference(self._pieces):
            self._steps_lacking_text += 1

    def _outcome(self, line: _OutcomeLine) -> None:
        """Gives a call its outcome, or notes that the file lacks the call."""
        if call := self._calls.get(line.call):
            response = self._with_media(line.response, line.media)
            call.outcome = Outcome(response, line.status, line.error, line.ms, line.partial)
        else:
            self._has_stray_outcome = True

    def _expanded(self, line: _StepLine) -> list[Piece]:
        """A step's pieces with its ranges written out. `_MISSING` stands for each that the file lacks."""
        base = self._contexts.get(line.base, ())
        pieces: list[Piece] = []
        for entry in line.pieces:
            if isinstance(entry, str):
                pieces.append(self._pieces.get(entry, _MISSING))
            else:
                shared = base[entry[0] : entry[1]]
                pieces += shared + (_MISSING,) * (entry[1] - entry[0] - len(shared))
        return pieces

    def _with_media(self, value: Json, hashes: list[str]) -> Json:
        """The value with the images and files of these hashes back in place of their references."""
        if not hashes:
            return value
        payloads = {REFERENCE + hash: self._pieces[hash].value for hash in hashes if hash in self._pieces}
        return restore_payloads(value, payloads) if payloads else value

    def _options(self, hash: str) -> Options:
        """The options stored under a hash. They are empty if there is no such piece."""
        value = self._pieces.get(hash, _MISSING).value
        return msgspec.convert(value, Options) if value else Options()

    def _gap(self, gap: str) -> None:
        self._run.gaps.append(f"{self._name}: {gap}")


def _piece_count(fields: list[tuple[str, int | None]]) -> int:
    """How many pieces these fields take together."""
    total = 0
    for _, count in fields:
        total += 1 if count is None else count
    return total


def _length_of(entries: list[str | tuple[int, int]]) -> int:
    """How many pieces these hashes and ranges stand for."""
    total = 0
    for entry in entries:
        total += 1 if isinstance(entry, str) else max(0, entry[1] - entry[0])
    return total

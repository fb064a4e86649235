"""Writes a trace: appends pieces, steps, outcomes and tags to this process's file for it."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Raw

from ctxtrace.model import Json
from ctxtrace.pieces.cut import Cut
from ctxtrace.pieces.privacy import EncodedPiece
from ctxtrace.store import FORMAT
from ctxtrace.store.liveness import writer_mark
from ctxtrace.store.names import LOST_SUFFIX, stem_for
from ctxtrace.store.ranges import Bases, Ranges
from ctxtrace.values.encode import encode

_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_STOPPED = b'{"type":"stopped","max_bytes":%d}'

MAX_HASHES = 50_000
"""How many stored pieces a writer remembers beyond a step's own. Past that, it stores them afresh."""


class FileFull(Exception):
    """The file has reached `max_bytes`, and takes nothing more but the outcomes of its steps."""


class Writer:
    """Appends to one process's file for one trace, and stores each piece only once.

    A writer holds no open handle and no buffer: each event is on its way to disk when its method returns.
    It is not thread-safe, so the caller holds a lock.
    """

    def __init__(self, folder: Path, trace_id: str, lineage: Sequence[str]) -> None:
        """`lineage` is the tokens of the process's ancestors, oldest first, and then its own."""
        self.max_bytes: int | None = None
        self._stopped: bool | None = None
        """Whether the file has reached `max_bytes`. None until that has been checked."""
        *ancestors, process = lineage
        self._header = {"ctxtrace": FORMAT, "trace": trace_id, "process": process, "ancestors": ancestors}
        self._header["writer"] = writer_mark()
        self.path = folder / f"{stem_for(trace_id)}.{process}.jsonl"
        self._is_mark_pending = False
        self._forget()

    def write_step(
        self, call: int, cut: Cut, dropped: Cut | None, details: dict[str, Json], named: list[EncodedPiece]
    ) -> None:
        """Appends a step, and those of its pieces that are not stored yet. Raises `FileFull` at `max_bytes`.

        `details` are further keys for the step's line, and `named` the pieces whose hashes they give.
        """
        pieces = cut.pieces + dropped.pieces if dropped else cut.pieces
        if len(self._stored) > MAX_HASHES + len(pieces):
            self._forget()
        with self._appending(self.max_bytes) as lines:
            base, ranges = self._bases.abridge(call, [piece.hash for piece in pieces])
            lines += self._piece_lines([*named, cut.frame, *_outside_ranges(pieces, ranges)])
            line = {"type": "step", "call": call, "time": time.time(), "fingerprint": cut.fingerprint}
            line |= {"shape": cut.shape, "frame": cut.frame.hash, "fields": list(cut.fields.items())}
            if dropped:
                line["dropped"] = list(dropped.fields.items())
            lines.append(encode(line | {"base": base, "pieces": ranges} | details))

    def write_outcome(self, call: int, response: EncodedPiece | None, details: dict[str, Json]) -> None:
        """Appends what came back for a call, even past `max_bytes`. `details` are more keys for its line."""
        with self._appending(None) as lines:
            if response:
                lines += self._piece_lines(response.media)
                details = details | _media_of(response)
            line = encode({"type": "outcome", "call": call} | details)
            lines.append(b'%b,"response":%b}' % (line[:-1], response.json) if response else line)

    def write_tags(self, source: str, name: str | None, pieces: list[EncodedPiece]) -> None:
        """Appends a tag that gives these pieces a source and a name. Raises `FileFull` at `max_bytes`."""
        with self._appending(self.max_bytes) as lines:
            lines += self._piece_lines(pieces)
            hashes = [piece.hash for piece in pieces]
            lines.append(encode({"type": "tag", "source": source, "name": name, "pieces": hashes}))

    def mark_loss(self) -> None:
        """Marks the trace as having lost a call, a reply or a tag, so that no gate takes it for complete."""
        self._is_mark_pending = True
        self.retry_mark()

    def retry_mark(self) -> None:
        """Writes the mark of `mark_loss` if it is still pending, as when file handles had run out."""
        if not self._is_mark_pending:
            return
        with suppress(OSError):
            if not self._mark_header():
                os.close(_create(self.path.with_suffix(LOST_SUFFIX)))
            self._is_mark_pending = False

    def _mark_header(self) -> bool:
        """Overwrites the header's `"lost":0` with 1, which needs no extra space on most disks.

        That tells readers that a call could not be written, as on a full disk. Returns whether it worked.
        """
        os.close(_create(self.path))  # in case not even the header was written
        whole, marked = self._header_line(lost=False), self._header_line(lost=True)
        with suppress(OSError), self.path.open("r+b", buffering=0) as file:
            start = file.read(len(whole))
            if start == whole:
                file.seek(0)
                return file.write(marked) == len(marked)
            return start in (marked, b"")  # readers take an empty file for a loss too
        return False

    def _header_line(self, lost: bool) -> bytes:
        return encode(self._header | {"lost": int(lost)})

    def _piece_lines(self, pieces: Iterable[EncodedPiece]) -> Iterator[bytes]:
        """A line for each piece that is not stored yet, after its media's lines. Notes them as stored."""
        for piece in pieces:
            if piece.hash not in self._stored:
                self._stored.add(piece.hash)
                yield from self._piece_lines(piece.media)
                line = {"type": "piece", "hash": piece.hash, "value": Raw(piece.json)} | _media_of(piece)
                yield encode(line if piece.content else line | {"content": False})

    @contextmanager
    def _appending(self, limit: int | None) -> Iterator[list[bytes]]:
        """Gives a list to fill with lines, and then appends them all together or not at all.

        If the file would reach `limit` bytes, this appends a `stopped` line instead and raises `FileFull`.
        """
        if limit and self._has_stopped():
            raise FileFull
        self.retry_mark()
        try:
            file, is_new = os.open(self.path, _APPEND), False
        except FileNotFoundError:
            file, is_new = _create(self.path), True
        try:
            size = os.fstat(file).st_size
            if not size:  # new, or deleted under us
                self._forget()
            # A file that was there and is empty has lost its first write.
            header = [] if size else [self._header_line(lost=not is_new)]
            lines: list[bytes] = []
            try:
                yield lines
                data = b"\n".join([*header, *lines, b""])
                if limit and size + len(data) + len(_STOPPED % limit) >= limit:
                    self._forget()
                    _write(file, b"\n".join([*header, _STOPPED % limit, b""]))
                    self._stopped = True
                else:
                    _write(file, data)
            except BaseException:
                self._forget()
                os.ftruncate(file, size)
                raise
        finally:
            os.close(file)
        if limit and self._stopped:
            raise FileFull

    def _has_stopped(self) -> bool:
        """Whether the file has a `stopped` line."""
        if self._stopped is None:  # an earlier writer, since forgotten, may have stopped the file
            try:
                with self.path.open("rb") as file:
                    self._stopped = any(line.startswith(b'{"type":"stopped"') for line in file)
            except FileNotFoundError:
                self._stopped = False
        return self._stopped

    def _forget(self) -> None:
        """Forgets what the file holds, so that the next step stores all its pieces again."""
        self._stored: set[str] = set()
        self._bases = Bases()


def _outside_ranges(pieces: list[EncodedPiece], ranges: Ranges) -> Iterator[EncodedPiece]:
    """The pieces that are listed by hash. Those within a range were stored with an earlier step."""
    index = 0
    for entry in ranges:
        if isinstance(entry, str):
            yield pieces[index]
        index += 1 if isinstance(entry, str) else entry[1] - entry[0]


def _media_of(piece: EncodedPiece) -> dict[str, Json]:
    """The `media` key for a piece's line, or nothing if it refers to no image or file."""
    return {"media": [payload.hash for payload in piece.media]} if piece.media else {}


def _write(file: int, data: bytes) -> None:
    """Writes all of the data, since one `os.write` may take only part."""
    left = memoryview(data)
    while left:
        left = left[os.write(file, left) :]


def _create(path: Path) -> int:
    """Opens a file to append to, and creates it if need be. A new folder gets a `.gitignore`."""
    try:
        return os.open(path, _APPEND | os.O_CREAT, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
        return os.open(path, _APPEND | os.O_CREAT, 0o600)

"""Opens a file or standard input as lines of text. Every trace, log and baseline is read through here."""

import codecs
import gzip
import io
import json
import logging
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.values.compression import ZSTANDARD_START, zstd

MAX_BYTES = 2 << 30
"""The largest file that is read. The same limit applies to its text, in characters, once it is unzipped."""
_SMALL_BYTES = 1 << 20
_PROGRESS_EVERY = 4 << 20
"""How many characters are read between two reports of progress."""
_PEEK = 256
"""How many bytes are looked at to detect the encoding, and how many characters `start_of` reads at once."""

_UNDECODED = "\x1a"
"""Stands for bytes that cannot be decoded. JSON forbids it, so a record that holds it is never accepted."""
_ERROR_HANDLER = "ctxtrace.undecoded"
codecs.register_error(_ERROR_HANDLER, lambda error: (_UNDECODED, error.end))


class Unreadable(CtxtraceError):
    """No run can be read from a file. In a folder, that matters only if it looks like a trace or a log."""


class Lines:
    """An iterator over a file's lines, which notes in `gaps` what it could not read."""

    def __init__(self, text: io.TextIOWrapper, name: str, size: int, limit: int) -> None:
        self.is_packed = isinstance(text.buffer, gzip.GzipFile | zstd.ZstdFile)
        self.gaps: list[str] = []
        """What was lost so far: the first line that could not be decoded, and a packed file's missing end."""
        self._name = name
        self._lines = self._read(text, 0 if self.is_packed else size, limit)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def __next__(self) -> str:
        return next(self._lines)

    def _read(self, text: io.TextIOWrapper, size: int, limit: int) -> Iterator[str]:
        """Yields the lines, up to `limit` characters. `size` is only for progress, and is 0 if unknown."""
        number, length_read, report_at = 0, 0, _PROGRESS_EVERY
        try:
            while line := text.readline(limit + 1 - length_read):
                number += 1
                length_read += len(line)
                if length_read > limit:
                    raise _too_large(self._name)
                if length_read >= report_at:
                    report_at = length_read + _PROGRESS_EVERY
                    progress = f"{length_read / size:.0%}" if size else f"{length_read >> 20} MB"
                    logging.getLogger("ctxtrace").info("reading: %s", progress)
                # A file that ends in the middle of a character is torn, and its encoding is not at fault.
                if not self.gaps and line.find(_UNDECODED, 0, -1) >= 0:
                    encoding = text.encoding.removesuffix("-sig").upper()
                    fault = f"line {number} is not valid {encoding}. Save the file as UTF-8."
                    self.gaps.append(f"{self._name}: {fault}")
                yield line.removeprefix("\ufeff")  # files joined with `cat` each bring a byte-order mark
        except EOFError:
            if not length_read:
                raise
            packing = "gzip" if isinstance(text.buffer, gzip.GzipFile) else "Zstandard"
            self.gaps.append(f"{self._name}: its {packing} stream is cut short.")


@contextmanager
def lines_at(path: Path | None, any_size: bool = False) -> Iterator[Lines]:
    """The lines of a file, or of standard input for None. It may be compressed, and UTF-8 or UTF-16.

    Raises `Unreadable` if it is none of these, or if it is larger than `MAX_BYTES` and `any_size` is false.
    """
    name = str(path or "standard input")
    limit = sys.maxsize - 1 if any_size else MAX_BYTES
    with _text_at(path) as text:
        size = path.stat().st_size if path else 0
        if size > limit:
            raise _too_large(name)
        yield Lines(text, name, size, limit)


def first_bytes(path: Path, length: int) -> bytes:
    """The start of a file as it is on disk. Empty if it is unreadable, or a pipe, which reads only once."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(length)
    return b""


def small_file(path: Path) -> bytes:
    """All the bytes of a small file. Empty for a large one or a pipe, and if it cannot be read."""
    with suppress(OSError):
        if 0 < path.stat().st_size <= _SMALL_BYTES:
            with path.open("rb", buffering=0) as file:
                return file.readall()
    return b""


def start_of(path: Path, length: int) -> str | None:
    """Up to `length` characters from the start of a file, or None if no text can be read from it."""
    chunks: list[str] = []
    with suppress(Unreadable), _text_at(path) as text:
        while length > 0 and (chunk := text.read(min(length, _PEEK))):  # damage costs only the last chunk
            chunks.append(chunk)
            length -= len(chunk)
        return "".join(chunks)
    return "".join(chunks) or None


@contextmanager
def _text_at(path: Path | None) -> Iterator[io.TextIOWrapper]:
    """Opens a file as text, whatever its compression and encoding. Errors in reading become `Unreadable`."""
    name, packing = str(path or "standard input"), "gzip"
    try:
        with open(path or sys.stdin.fileno(), "rb", closefd=bool(path)) as file:
            data: gzip.GzipFile | zstd.ZstdFile | io.BufferedReader = file
            if file.peek(2).startswith(b"\x1f\x8b"):
                data = gzip.GzipFile(fileobj=file)
            elif file.peek(4).startswith(ZSTANDARD_START):  # as Codex packs its older rollouts
                data, packing = zstd.ZstdFile(file), "Zstandard"
            start = data.peek(_PEEK)[:_PEEK]
            encoding = json.detect_encoding(start)
            first_line = start.decode(encoding, _ERROR_HANDLER).partition("\n")[0]
            if "\0" in first_line or (b"\0" in start and _UNDECODED in first_line[:-1]):
                cause = "it is not text in UTF-8 or UTF-16"
                raise Unreadable(f"{name} is not a ctxtrace trace or a log: {cause}.")
            yield io.TextIOWrapper(data, encoding, _ERROR_HANDLER)
    except EOFError:
        raise Unreadable(f"{name} is damaged {packing}: it ends before its first line.") from None
    except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise Unreadable(f"{name} is damaged {packing}: {error}.") from None
    except OSError as error:
        raise Unreadable(f"{name} cannot be read: {error.strerror}.") from None


def _too_large(name: str) -> Unreadable:
    return Unreadable(f"{name} is larger than the limit of {MAX_BYTES >> 30} GB.")
